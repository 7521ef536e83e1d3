"""The named families of priors, in symbols."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import sympy
from sympy import Expr, S, exp, gamma, log, oo, pi, sqrt

from raiffa import distributions
from raiffa.symbolic.expressions.antiderivatives import ClosedForm
from raiffa.symbolic.expressions.simplification import shortest
from raiffa.text.sets import POSITIVE, REAL, UNIT, Set

Exprs: TypeAlias = tuple[Expr, ...]


class Summary(NamedTuple):
    """Of one variable's distribution. Each is None if it has no closed form."""

    mean: ClosedForm | None
    mode: ClosedForm | None
    variance: ClosedForm | None


class Family(NamedTuple):
    """The densities exp(Σ exponent × basis) / normaliser, which a kernel of that form updates.

    Attributes:
        keywords, letters: the range of each parameter by its keyword, and its usual symbol.
        ranges: where each variable lies. None allows any range.
        flat: the parameters of the constant density.
        basis: from the variables, the functions of them that the exponents multiply.
        log_kernel: from the variables and the parameters, the log density without its normaliser.
        update: from the parameters and a kernel's exponents, the parameters of their product.
        maximum: from a kernel's exponents, where it is highest.
        summaries: from the parameters, the mean, mode and variance of each variable.
        weight: from the arguments of `update`, the prior's share in the first posterior mean.
        truncated: from two ends and the parameters, the normaliser between those ends.
    """

    name: str
    keywords: dict[str, Set]
    letters: tuple[str, ...]
    ranges: tuple[Set | None, ...]
    flat: Exprs
    basis: Callable[..., Exprs]
    log_kernel: Callable[..., Expr]
    normaliser: Callable[..., Expr]
    update: Callable[..., Exprs]
    maximum: Callable[..., Exprs]
    summaries: Callable[..., tuple[Summary, ...]] | None = None
    weight: Callable[..., Expr] | None = None
    truncated: Callable[..., ClosedForm] | None = None

    def normalised(self, exponents: Sequence[Expr]) -> Exprs:
        """The parameters of the member that is proportional to a kernel."""
        return self.update(*self.flat, *exponents)

    def positive(self, parameters: Exprs) -> list[Expr]:
        """Those of a member's parameters that must be positive for it to be proper."""
        pairs = zip(self.keywords.values(), parameters, strict=True)
        return [value for where, value in pairs if where == POSITIVE]

    @property
    def distribution(self) -> type[distributions.Distribution]:
        return getattr(distributions, self.name)

    def written(self, parameters: Sequence[Expr]) -> Expr:
        """A member as an expression, such as Gamma(alpha, beta)."""
        return named(self.name, *parameters)


def named(name: str, *parameters: Expr | int) -> Expr:
    """A distribution as an expression that only prints, such as StudentT(n - 1)."""
    return sympy.Function(name)(*parameters)


def _updated_mean(mean: Expr, strength: Expr, total: Expr, weight: Expr) -> Expr:
    """A normal mean once updated. It is NaN for exp(total × μ), which is no normal kernel."""
    if strength + weight:
        return (strength * mean + total) / (strength + weight)
    return S.NaN if total else mean


def _added_scale(m: Expr, k: Expr, total: Expr, weight: Expr, squares: Expr) -> Expr:
    """What the data add to a variance's scale: their spread, and their conflict with the prior."""
    if not weight:
        return squares
    conflict = k * weight * (total / weight - m) ** 2 / (2 * (k + weight))
    return shortest(squares - total**2 / (2 * weight)) + conflict


def _polar(horizontal: Expr, vertical: Expr) -> Exprs:
    """The direction and the length of a vector."""
    direction = (
        sympy.atan2(vertical, horizontal, evaluate=False) if horizontal or vertical else S.Zero
    )
    return direction, sqrt(horizontal**2 + vertical**2)


def _summary(*formulas: Expr | Exprs | None) -> Summary:
    """From the mean, the mode and the variance, each perhaps followed by what must be positive."""
    mean, mode, variance = (
        ClosedForm(f[0], f[1:]) if isinstance(f, tuple) else None if f is None else ClosedForm(f)
        for f in formulas
    )
    return Summary(mean, mode, variance)


def _inverse_gamma_summary(a: Expr, b: Expr) -> Summary:
    return _summary((b / (a - 1), a - 1), b / (a + 1), (b**2 / (a - 1) ** 2 / (a - 2), a - 2))


def _truncated_beta(lower: Expr, upper: Expr, a: Expr, b: Expr) -> ClosedForm:
    if upper == 1:
        return ClosedForm(sympy.betainc(b, a, 0, 1 - lower), (b,))
    return ClosedForm(sympy.betainc(a, b, lower, upper), (a,) if lower == 0 else ())


def _truncated_gamma(lower: Expr, upper: Expr, a: Expr, b: Expr) -> ClosedForm:
    if lower == 0:
        return ClosedForm(sympy.lowergamma(a, b * upper, evaluate=False) * b**-a, (a, b))
    first, last = (
        0 if e == oo else sympy.uppergamma(a, b * e, evaluate=False) for e in (lower, upper)
    )
    return ClosedForm((first - last) * b**-a, (b,))


def _truncated_inverse_gamma(lower: Expr, upper: Expr, a: Expr, b: Expr) -> ClosedForm:
    return _truncated_gamma(1 / upper, 1 / lower if lower != 0 else oo, a, b)


def _truncated_normal(lower: Expr, upper: Expr, m: Expr, v: Expr) -> ClosedForm:
    first, last = (
        sympy.sign(end) if end.is_infinite else sympy.erf((end - m) / sqrt(2 * v))
        for end in (lower, upper)
    )
    return ClosedForm(NORMAL.normaliser(m, v) * (last - first) / 2, (v,))


# Below, a and b (or m and v) are a member's parameters, and i and j are a kernel's exponents.
BETA = Family(
    "Beta",
    {"alpha": POSITIVE, "beta": POSITIVE},
    ("alpha", "beta"),
    (UNIT,),
    flat=(S.One, S.One),
    basis=lambda p: (log(p), log(1 - p)),
    log_kernel=lambda p, a, b: (a - 1) * log(p) + (b - 1) * log(1 - p),
    normaliser=lambda a, b: sympy.beta(a, b, evaluate=False),
    update=lambda a, b, i, j: (a + i, b + j),
    maximum=lambda i, j: (i / (i + j),),
    summaries=lambda a, b: (
        _summary(
            a / (a + b), ((a - 1) / (a + b - 2), a - 1, b - 1), a * b / (a + b) ** 2 / (a + b + 1)
        ),
    ),
    weight=lambda a, b, i, j: (a + b) / (a + b + i + j),
    truncated=_truncated_beta,
)
GAMMA = Family(
    "Gamma",
    {"shape": POSITIVE, "rate": POSITIVE},
    ("alpha", "beta"),
    (POSITIVE,),
    flat=(S.One, S.Zero),
    basis=lambda r: (log(r), -r),
    log_kernel=lambda r, a, b: (a - 1) * log(r) - b * r,
    normaliser=lambda a, b: gamma(a) * b**-a,
    update=lambda a, b, i, j: (a + i, b + j),
    maximum=lambda i, j: (i / j,),
    summaries=lambda a, b: (_summary(a / b, ((a - 1) / b, a - 1), a / b**2),),
    weight=lambda a, b, i, j: b / (b + j),
    truncated=_truncated_gamma,
)
INVERSE_GAMMA = Family(
    "InverseGamma",
    {"shape": POSITIVE, "scale": POSITIVE},
    ("alpha", "beta"),
    (POSITIVE,),
    flat=(-S.One, S.Zero),
    basis=lambda s: (-log(s), -1 / s),
    log_kernel=lambda s, a, b: -(a + 1) * log(s) - b / s,
    normaliser=GAMMA.normaliser,
    update=GAMMA.update,
    maximum=lambda i, j: (j / i,),
    summaries=lambda a, b: (_inverse_gamma_summary(a, b),),
    weight=lambda a, b, i, j: (a - 1) / (a - 1 + i),
    truncated=_truncated_inverse_gamma,
)
NORMAL = Family(
    "Normal",
    {"mean": REAL, "variance": POSITIVE},
    ("m", "v"),
    (REAL,),
    flat=(S.Zero, oo),
    basis=lambda mu: (mu, -(mu**2) / 2),
    log_kernel=lambda mu, m, v: m * mu / v - mu**2 / (2 * v),
    normaliser=lambda m, v: sqrt(2 * pi * v) * exp(m**2 / (2 * v)),
    update=lambda m, v, i, j: (_updated_mean(m, 1 / v, i, j), 1 / (1 / v + j) if j else v),
    maximum=lambda i, j: (i / j,),
    summaries=lambda m, v: (_summary(m, m, v),),
    weight=lambda m, v, i, j: sympy.together(1 / (1 + v * j)),
    truncated=_truncated_normal,
)
VON_MISES = Family(
    "VonMises",
    {"direction": REAL, "concentration": POSITIVE},
    ("m", "c"),
    (Set(-pi, pi),),
    flat=(S.Zero, S.Zero),
    basis=lambda mu: (sympy.cos(mu), sympy.sin(mu)),
    log_kernel=lambda mu, m, c: c * sympy.cos(mu - m),
    normaliser=lambda m, c: 2 * pi * sympy.besseli(0, c),
    update=lambda m, c, i, j: _polar(c * sympy.cos(m) + i, c * sympy.sin(m) + j),
    maximum=lambda i, j: _polar(i, j)[:1],
    summaries=lambda m, c: (_summary(None, m, None),),
)
# Its second exponent is no coefficient: it is the least value that the kernel allows.
PARETO = Family(
    "Pareto",
    {"shape": POSITIVE, "minimum": POSITIVE},
    ("alpha", "beta"),
    (POSITIVE,),
    flat=(-S.One, S.Zero),
    basis=lambda s: (-log(s),),
    log_kernel=lambda s, a, b: -(a + 1) * log(s),
    normaliser=lambda a, b: b**-a / a,
    update=lambda a, b, i, least: (a + i, sympy.Max(b, least, evaluate=False) if b else least),
    maximum=lambda i, least: (least,),
    summaries=lambda a, b: (
        _summary((a * b / (a - 1), a - 1), b, (a * b**2 / (a - 1) ** 2 / (a - 2), a - 2)),
    ),
)
# Its kernel has two more exponents: t is a weighted total of the observations, and w the weight.
NORMAL_INVERSE_GAMMA = Family(
    "NormalInverseGamma",
    {"mean": REAL, "strength": POSITIVE, "shape": POSITIVE, "scale": POSITIVE},
    ("m", "k", "alpha", "beta"),
    (REAL, POSITIVE),
    flat=(S.Zero, S.Zero, -3 * S.Half, S.Zero),
    basis=lambda mu, v: (mu / v, -(mu**2) / (2 * v), -log(v), -1 / v),
    log_kernel=lambda mu, v, m, k, a, b: (
        -(a + 3 * S.Half) * log(v) - (2 * b + k * (mu - m) ** 2) / (2 * v)
    ),
    normaliser=lambda m, k, a, b: sqrt(2 * pi / k) * GAMMA.normaliser(a, b),
    update=lambda m, k, a, b, t, w, i, j: (
        _updated_mean(m, k, t, w),
        k + w,
        a + i,
        b + _added_scale(m, k, t, w, j),
    ),
    maximum=lambda t, w, i, j: (t / w, (j - t**2 / (2 * w)) / i),
    summaries=lambda m, k, a, b: (
        _summary((m, a - S.Half), m, (b / k / (a - 1), a - 1)),
        _inverse_gamma_summary(a, b),
    ),
    weight=lambda m, k, a, b, t, w, i, j: k / (k + w),
)
BETA_PRIME = Family(
    "BetaPrime",
    {"alpha": POSITIVE, "beta": POSITIVE},
    ("alpha", "beta"),
    (POSITIVE,),
    flat=(S.One, -S.One),
    basis=lambda r: (log(r), -log(1 + r)),
    log_kernel=lambda r, a, b: (a - 1) * log(r) - (a + b) * log(1 + r),
    normaliser=BETA.normaliser,
    update=lambda a, b, i, j: (a + i, b + j - i),
    maximum=lambda i, j: (i / (j - i),),
)

CONJUGATE = (BETA, GAMMA, INVERSE_GAMMA, NORMAL, VON_MISES, NORMAL_INVERSE_GAMMA)
# The Gaussian kernels for a mean of any range, which a fit can still keep in centred moments.
RESTRICTED_GAUSSIAN = (
    NORMAL._replace(ranges=(None,)),
    NORMAL_INVERSE_GAMMA._replace(ranges=(None, POSITIVE)),
)
SCALAR = (BETA, GAMMA, INVERSE_GAMMA, NORMAL, BETA_PRIME)

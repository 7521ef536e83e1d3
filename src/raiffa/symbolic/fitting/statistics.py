"""What to keep of each row, and the fields of the kernel that those statistics make."""

from collections.abc import Callable, Mapping, Sequence
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from sympy import Expr

from raiffa._typing import Floats
from raiffa.distributions import NormalInverseGamma
from raiffa.kernels import (
    BetaKernel,
    GammaKernel,
    InverseGammaKernel,
    Kernel,
    NormalInverseGammaKernel,
    NormalKernel,
    ParetoKernel,
)
from raiffa.kernels.circular import VonMisesKernel
from raiffa.sufficient import (
    Centred,
    Count,
    Maximum,
    Products,
    RoughCentred,
    Statistic,
    Statistics,
    Sum,
)
from raiffa.sufficient.terms import Term
from raiffa.symbolic.conjugacy import families
from raiffa.symbolic.conjugacy.analysis import Analysis
from raiffa.symbolic.conjugacy.conjugate import ConjugateAnalysis
from raiffa.symbolic.conjugacy.families import Exprs
from raiffa.symbolic.conjugacy.model import X
from raiffa.symbolic.conjugacy.recognition import Match
from raiffa.symbolic.fitting.threshold import threshold

# The dispersion needs a sum for each pair of a row's terms, so with more than this it is left out.
_MOST_SCORE_TERMS = 8


class Reduction(NamedTuple):
    """`statistics` has, for each one, its kind and the row terms that the kind takes."""

    statistics: Mapping[str, tuple[Callable[..., Statistic], Exprs]]
    log_base: Expr
    fields: Callable[[Statistics], tuple[Floats, ...]]


def reduction(analysis: Analysis) -> Reduction:
    """A named kernel's fields are its exponents. Any other's are the sums, then the extremes."""
    if analysis.gaussian is not None:
        return _centred(analysis, analysis.gaussian)
    return _named(analysis) if isinstance(analysis, ConjugateAnalysis) else _unnamed(analysis)


def _unnamed(analysis: Analysis) -> Reduction:
    """A sum of each statistic and a maximum for each bound, with a minimum as that of −term."""
    form = analysis.form
    kinds = [_summing(analysis, term) for term in form.statistics]
    kinds += [(Maximum, (term if above else -term,)) for _, above, term in form.bounds]
    names = [name.name for name in analysis.sufficient]
    statistics = dict(zip(names, kinds, strict=True))
    is_smooth = not (form.bounds or analysis.model.space.sets[analysis.parameters[0]].is_discrete)
    if is_smooth and not analysis.has_several_parameters and len(names) <= _MOST_SCORE_TERMS:
        statistics["scores"] = Products.of, form.statistics
    return Reduction(statistics, form.log_base, lambda totals: tuple(totals[n] for n in names))


def _named(analysis: ConjugateAnalysis) -> Reduction:
    """The two exponents of a named kernel. A Pareto kernel's second is a maximum."""
    family, _, _, (first, second), rest = analysis.match
    if bound := threshold(analysis):
        second = bound.least
    statistics = {"a": _summing(analysis, first)}
    if family is families.PARETO:
        statistics["b"] = Maximum, (second,)
    else:
        statistics["b"] = _summing(analysis, second)
        # A row that is one success or one failure cannot be overdispersed.
        if not (family is families.BETA and (first, second) == (X, 1 - X)):
            statistics["scores"] = Products.of, (first, second)
    return Reduction(statistics, rest, itemgetter("a", "b"))


def _summing(analysis: Analysis, term: Expr) -> tuple[Callable[..., Statistic], Exprs]:
    is_count = analysis.model.support.is_discrete and analysis.model.space.is_whole(term)
    return Count if is_count else Sum, (term,)


def _centred(analysis: Analysis, match: Match) -> Reduction:
    """Complete the square in each row, so that no raw sum of squares is ever formed.

    The fields are a weight, a mean and centred squares, then the power of any learned variance.
    """
    y, (_, weight, *of_variance), rest = match.centre, *match[3:]
    square = weight * y**2 / 2

    def fields(totals: Statistics) -> tuple[Floats, ...]:
        x = totals["x"]
        if not of_variance:
            return x.weight, x.mean, x.squares
        return x.weight, x.mean, x.squares + 2 * totals["b"], totals["a"]

    if not of_variance:
        scores = {} if weight.is_number else {"scores": (_under_squared_weight, (y, weight))}
        statistics = {"x": (_moments, (y, weight)), **scores}
        return Reduction(statistics, analysis.in_x.simplified(rest + square), fields)
    power, scale = of_variance[0], analysis.in_x.simplified(of_variance[1] - square)
    sums = {"a": (Sum, (power,)), "b": (Sum, (scale,))}
    return Reduction({"x": (_moments, (y, weight)), **sums}, rest, fields)


def _moments(value: Term, weight: Term) -> Centred:
    return Centred(value, weight=weight)


def _under_squared_weight(value: Term, weight: Term) -> Centred:
    return RoughCentred(value, weight=weight * weight)


class _GaussianKernel(NormalInverseGammaKernel):
    """variance^(−power) exp(−(n (θ − mean)² + squares) / (2 variance)), where n is any weight."""

    __slots__ = ("mean", "n", "power", "squares")

    def __init__(self, n: Floats, mean: Floats, squares: Floats, power: Floats) -> None:
        super().__init__(n, mean, squares)
        self.power = power

    def joint_log_likelihood(self, theta: Sequence[Floats]) -> Floats:
        return super().joint_log_likelihood(theta) + (self.n / 2 - self.power) * np.log(theta[1])

    def maximum(self) -> tuple[Floats, Floats]:
        return super().maximum()[0], np.divide(self.squares, 2 * self.power)

    def of_variance(self, prior: NormalInverseGamma) -> InverseGammaKernel:
        return InverseGammaKernel(self.power, super().of_variance(prior).b)


KERNELS: dict[str, Callable[..., Kernel]] = {
    "Beta": BetaKernel,
    "Gamma": GammaKernel,
    "InverseGamma": InverseGammaKernel,
    "Normal": NormalKernel,
    "NormalInverseGamma": _GaussianKernel,
    "Pareto": ParetoKernel,
    "VonMises": VonMisesKernel,
}

"""The steps that need no prior: the model, its form, its likelihood and what that estimates."""

from collections.abc import Iterator

import sympy
from sympy import Add, Expr, Symbol

from raiffa.symbolic.conjugacy.integrals import diverges
from raiffa.symbolic.conjugacy.model import X
from raiffa.symbolic.conjugacy.moments import Moments, sampling_moments
from raiffa.symbolic.conjugacy.update import split_base
from raiffa.symbolic.conjugacy.verification import fewest_statistics
from raiffa.symbolic.expressions.simplification import antilog, shortest
from raiffa.symbolic.solutions.estimates import estimate_step, information_step
from raiffa.symbolic.solutions.setting import XI, Setting, all_of, as_power, is_short, over_rows
from raiffa.symbolic.typesetting.steps import Math, Raised, Step, equations, listed, side_by_side

# A density is said to be no exponential family only if it needs more statistics than this.
MOST_STATISTICS = 4


def sampling_model(s: Setting) -> Iterator[Step]:
    yield model(s)
    yield _moments(s)
    if s.a.form.bounds:
        yield _moving_support(s)
    elif s.a.form.mixed:
        yield _no_form(s)
    else:
        yield _form(s)
    yield likelihood(s)
    yield estimate_step(s)
    yield information_step(s)


def model(s: Setting) -> Step:
    """The density, as it was read."""
    m = s.a.model
    ranges = (
        Math("{} ∈ {}", name, m.space.sets[name]) for name in (X, *m.parameters, *m.constants)
    )
    noun, verb = ("probability", "sums") if m.support.is_discrete else ("density", "integrates")
    step = Step("The model").saying(
        f"One observation has this {noun}, which {verb} to 1 (checked numerically)."
    )
    if m.observation != X:
        step = step.saying("From here on, {} is written {}.", m.observation, X)
    if m.constants:
        is_are = "are" if m.constants[1:] else "is"
        step = step.saying(
            f"Here {{}} {is_are} known, and the same for every observation.", all_of(m.constants)
        )
    return step.showing(Math("f({} | {}) = {}", X, s.theta, m.density), *side_by_side(ranges))


def _moments(s: Setting) -> Step:
    step, formulas, missing = Step("Mean and variance"), list[Math](), list[str]()
    for noun, operator, found in zip(
        ("mean", "variance"), ("E", "Var"), sampling_moments(s.a) or Moments(), strict=True
    ):
        if found is None or not is_short(found.value):
            missing.append(noun)
        elif diverges(found, s.a.model.space):
            return step.saying(f"The {noun} does not exist: its integral diverges.").showing(
                *formulas
            )
        else:
            formulas.append(
                Math(
                    f"{operator}(X | {{}}) = {{}}{{}}",
                    s.theta,
                    found.value,
                    s.provided(found.positive),
                )
            )
    if missing:
        step = step.saying(f"No short closed form was found for the {' or the '.join(missing)}.")
    step = step.saying("For one observation:") if formulas else step
    return step.showing(*side_by_side(formulas))


def has_finite_support(s: Setting) -> bool:
    """Whether x takes a fixed, finite number of values."""
    support = s.a.model.support
    return support.is_discrete and not (s.a.form.bounds or any(e.is_infinite for e in support.ends))


def _moving_support(s: Setting) -> Step:
    a = s.a
    moving = [name for name in a.model.parameters if any(b.end.has(name) for b in a.form.bounds)]
    bounds = (
        Math("{} ≥ {}" if above else "{} ≤ {}", end, term) for end, above, term in a.form.bounds
    )
    return (
        Step("The support")
        .saying("The support depends on {}, so this is not an exponential family.", all_of(moving))
        .saying("An observation rules out all values but those with:")
        .showing(*side_by_side(bounds))
    )


def _no_form(s: Setting) -> Step:
    if has_finite_support(s):
        return _form_in_counts(s)
    step = Step("Exponential family").saying(
        "No way was found to write this part of the log density as a sum of functions of {} times "
        "functions of {}.", s.theta, X,
    )  # fmt: skip
    if fewest_statistics(s.a.model) > MOST_STATISTICS:
        step = step.saying(
            "The rank of a table of its values shows that this is not an exponential family with "
            f"{MOST_STATISTICS} statistics or fewer."
        )
    return step.showing(Math("{}", s.a.form.mixed))


def _form_in_counts(s: Setting) -> Step:
    return (
        Step("Exponential family")
        .saying("The support is finite, so this is an exponential family whose statistics say")
        .saying("which value {} takes.", X)
        .showing(Math("log f({} | {}) = ∑ₖ I({} = k) log f(k | {})", X, s.theta, X, s.theta))
    )


def _form(s: Setting) -> Step:
    a, form = s.a, s.a.form
    rank, count = len(form.natural), len(a.model.parameters)
    if len(form.categories) > 2:
        return _form_in_counts(s)
    indices = [f"_{i + 1}" * (rank > 1) for i in range(rank)]
    phis = [Math("{}({})", Symbol(f"phi{index}"), s.theta) for index in indices]
    us = [Math("{}({})", Symbol(f"u{index}"), X) for index in indices]
    plural = "s" * (rank > 1)
    step = Step("Exponential family").saying(
        "Take logs and separate {} from {}. This is an exponential family, with natural "
        f"parameter{plural} {{}}, statistic{plural} {{}} and log normaliser {{}}.",
        X, s.theta, Math("φ"), Math("u"), Math("A"),
    )  # fmt: skip
    if rank > count:
        step = step.saying("It is curved: there are more statistics than parameters.")
    elif rank < count:
        step = step.saying(
            "With fewer statistics than parameters, data cannot tell them all apart."
        )
    products = listed((Math("{} {}", phi, u) for phi, u in zip(phis, us, strict=True)), " + ")
    pairs = zip(
        equations(phis, map(_as_log_odds, form.natural)),
        equations(us, form.statistics),
        strict=True,
    )
    constant, power = as_power(a, split_base(form.log_base)[0])
    base = sympy.expand_mul(form.log_base).as_independent(X, as_Add=True)[1]
    base = shortest(base) if base.is_polynomial(X) else sympy.collect(base, sympy.log(X))
    base += power * sympy.log(constant, evaluate=constant == 1 or isinstance(constant, sympy.exp))
    return step.showing(
        Math("log f({} | {}) = {} − A({}) + h({})", X, s.theta, products, s.theta, X),
        *(listed(pair, ",  ") for pair in pairs),
        *side_by_side(
            [Math("A({}) = {}", s.theta, form.log_normaliser), Math("h({}) = {}", X, base)]
        ),
    )


def _as_log_odds(expr: Expr) -> Expr:
    """log a − log b as log(a/b)."""
    terms = [term.as_coeff_Mul() for term in Add.make_args(expr)]
    if sorted(c for c, term in terms if isinstance(term, sympy.log)) == [-1, 1] and len(terms) == 2:
        return sympy.log(antilog(expr), evaluate=False)
    return expr


def likelihood(s: Setting) -> Step:
    """The likelihood, and the statistics that are sufficient by the factorisation theorem."""
    a, product = s.a, Math("L({}) = ∏ f({} | {})", s.theta, XI, s.theta)
    step = Step("The likelihood").saying(
        "Multiply the densities of {} independent observations.", a.n
    )
    n_k = Symbol("n_k")
    if a.form.mixed and not has_finite_support(s):
        if is_short(a.model.density, a.model.density) and not (
            a.form.bounds or a.model.is_piecewise
        ):
            product = Math("{} = {}", product, over_rows("∏", a.model.density))
        return step.saying(
            "No sufficient statistic was found that is shorter than the ordered sample."
        ).showing(product)
    if a.form.mixed or (a.form.categories and not is_short(s.likelihood)):
        return step.saying(
            "The data enter only through the count {} of each value, so the counts are sufficient.",
            n_k,
        ).showing(Math("{} = ∏ₖ {}", product, Raised(Math("f(k | {})", s.theta), n_k)))
    names = [name for name in s.statistics if name != Symbol("y_i")]
    through = Math("{}", n_k) if names == [n_k] else all_of([a.n, *names])
    step = step.saying(
        f"The data enter only through {'the counts ' * (names == [n_k])}{{}},", through
    )
    return step.saying("which are therefore sufficient.").showing(
        Math("{} ∝ {}{}", product, s.likelihood, s.bounds()),
        *side_by_side(equations(s.statistics, s.statistics.values())),
    )

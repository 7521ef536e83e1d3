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
from raiffa.symbolic.solutions.phrases import XI, all_of, as_power, indexed, is_short, over_rows
from raiffa.symbolic.solutions.setting import Setting
from raiffa.symbolic.time_limit import stopped_search
from raiffa.symbolic.typesetting.steps import Math, Raised, Step, equations, listed, side_by_side

# A density is said to be no exponential family only if it needs more statistics than this.
_MOST_STATISTICS = 4


def sampling_model(setting: Setting) -> Iterator[Step]:
    """The steps that every full derivation begins with."""
    yield model(setting)
    yield _moments(setting)
    if setting.analysis.form.bounds:
        yield _moving_support(setting)
    elif setting.analysis.form.mixed:
        yield _no_form(setting)
    else:
        yield _form(setting)
    yield likelihood(setting)
    yield estimate_step(setting)
    yield information_step(setting)


def model(setting: Setting) -> Step:
    """The density, as it was read."""
    m = setting.analysis.model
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
        verb = "are" if len(m.constants) > 1 else "is"
        step = step.saying(f"Here {{}} {verb} known,", all_of(m.constants))
        step = step.saying("and the same for every observation.")
    return step.showing(Math("f({} | {}) = {}", X, setting.theta, m.density), *side_by_side(ranges))


def _moments(setting: Setting) -> Step:
    """The step for the mean and the variance of one observation."""
    step, formulas, missing = Step("Mean and variance"), list[Math](), list[str]()
    mean, variance = sampling_moments(setting.analysis) or Moments()
    for noun, operator, found in (("mean", "E", mean), ("variance", "Var", variance)):
        if found is None or not is_short(found.value):
            missing.append(noun)
        elif diverges(found, setting.analysis.model.space):
            step = step.saying(f"The {noun} does not exist: its integral diverges.")
            return step.showing(*formulas)
        else:
            name = Math(operator + "(X | {})", setting.theta)
            formulas.append(Math("{} = {}{}", name, found.value, setting.provided(found.positive)))
    if missing:
        step = step.saying(f"No short closed form was found for the {' or the '.join(missing)}.")
    if sampling_moments.was_stopped(setting.analysis):
        step = step.saying(stopped_search())
    step = step.saying("For one observation:") if formulas else step
    return step.showing(*side_by_side(formulas))


def _moving_support(setting: Setting) -> Step:
    """The step that says which values of the parameters an observation rules out."""
    analysis = setting.analysis
    ends = sympy.Tuple(*(bound.end for bound in analysis.form.bounds))
    moving = [name for name in analysis.parameters if ends.has(name)]
    bounds = (
        Math("{} ≥ {}" if above else "{} ≤ {}", end, term)
        for end, above, term in analysis.form.bounds
    )
    return (
        Step("The support")
        .saying("The support depends on {}, so this is not an exponential family.", all_of(moving))
        .saying("An observation rules out all values but those with:")
        .showing(*side_by_side(bounds))
    )


def _no_form(setting: Setting) -> Step:
    """The step for a log density that could not be separated into x and the parameters."""
    if setting.analysis.model.has_finite_support:
        return _form_in_counts(setting)
    step = Step("Exponential family").saying(
        "No way was found to write this part of the log density as a sum of functions of {} times "
        "functions of {}.", setting.theta, X,
    )  # fmt: skip
    if fewest_statistics(setting.analysis.model) > _MOST_STATISTICS:
        step = step.saying(
            "The rank of a table of its values shows that this is not an exponential family with "
            f"{_MOST_STATISTICS} statistics or fewer."
        )
    return step.showing(Math("{}", setting.analysis.form.mixed))


def _form_in_counts(setting: Setting) -> Step:
    return (
        Step("Exponential family")
        .saying("The support is finite, so this is an exponential family whose statistics say")
        .saying("which value {} takes.", X)
        .showing(
            Math("log f({} | {}) = ∑ₖ I({} = k) log f(k | {})", X, setting.theta, X, setting.theta)
        )
    )


def _form(setting: Setting) -> Step:
    """The step that writes log f as φ(θ) u(x) − A(θ) + h(x)."""
    analysis, form = setting.analysis, setting.analysis.form
    rank, count = len(form.natural), len(analysis.parameters)
    if len(form.categories) > 2:
        return _form_in_counts(setting)
    phis = [Math("{}({})", phi, setting.theta) for phi in indexed(setting.phi.name, rank)]
    us = [Math("{}({})", u, X) for u in indexed("u", rank)]
    plural = "s" if rank > 1 else ""
    step = Step("Exponential family").saying(
        "Take logs and separate {} from {}. This is an exponential family, with natural "
        f"parameter{plural} {{}}, statistic{plural} $u$ and log normaliser $A$.",
        X, setting.theta, setting.phi,
    )  # fmt: skip
    if rank > count:
        step = step.saying("It is curved: there are more statistics than parameters.")
    elif rank < count:
        step = step.saying(
            "With fewer statistics than parameters, data cannot tell them all apart."
        )
    products = listed((Math("{} {}", phi, u) for phi, u in zip(phis, us, strict=True)), " + ")
    natural = equations(phis, map(_as_log_odds, form.natural))
    pairs = zip(natural, equations(us, form.statistics), strict=True)
    constant, power = as_power(analysis, split_base(form.log_base)[0])
    base = sympy.expand_mul(form.log_base).as_independent(X, as_Add=True)[1]
    base = shortest(base) if base.is_polynomial(X) else sympy.collect(base, sympy.log(X))
    base += power * sympy.log(constant, evaluate=constant == 1 or isinstance(constant, sympy.exp))
    theta = setting.theta
    rest = [Math("A({}) = {}", theta, form.log_normaliser), Math("h({}) = {}", X, base)]
    step = step.showing(Math("log f({} | {}) = {} − A({}) + h({})", X, theta, products, theta, X))
    return step.showing(*(listed(pair, ",  ") for pair in pairs), *side_by_side(rest))


def _as_log_odds(expr: Expr) -> Expr:
    """log a − log b as log(a/b)."""
    terms = [term.as_coeff_Mul() for term in Add.make_args(expr)]
    if sorted(c for c, term in terms if isinstance(term, sympy.log)) == [-1, 1] and len(terms) == 2:
        return sympy.log(antilog(expr), evaluate=False)
    return expr


def likelihood(setting: Setting) -> Step:
    """The likelihood, and the statistics that are sufficient by the factorisation theorem."""
    analysis = setting.analysis
    product = Math("L({}) = ∏ f({} | {})", setting.theta, XI, setting.theta)
    step = Step("The likelihood")
    step = step.saying("Multiply the densities of {} independent observations.", analysis.n)
    n_k = Symbol("n_k")
    if analysis.form.mixed and not setting.analysis.model.has_finite_support:
        density = analysis.model.density
        has_cases = analysis.form.bounds or analysis.model.is_piecewise
        if is_short(density, density) and not has_cases:
            product = Math("{} = {}", product, over_rows("∏", density))
        return step.saying(
            "No sufficient statistic was found that is shorter than the ordered sample."
        ).showing(product)
    if analysis.form.mixed or (analysis.form.categories and not is_short(setting.likelihood)):
        return step.saying(
            "The data enter only through the count {} of each value, so the counts are sufficient.",
            n_k,
        ).showing(Math("{} = ∏ₖ {}", product, Raised(Math("f(k | {})", setting.theta), n_k)))
    names = [name for name in setting.statistics if name != Symbol("y_i")]
    if names == [n_k]:
        step = step.saying("The data enter only through the counts {},", n_k)
    else:
        step = step.saying("The data enter only through {},", all_of([analysis.n, *names]))
    return step.saying("which are therefore sufficient.").showing(
        Math("{} ∝ {}{}", product, setting.likelihood, setting.bounds()),
        *side_by_side(equations(setting.statistics, setting.statistics.values())),
    )

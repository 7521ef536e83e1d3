"""The steps for the evidence and for the predictive."""

import sympy
from sympy import Expr, Symbol

from raiffa.symbolic.conjugacy.families import named
from raiffa.symbolic.conjugacy.model import X
from raiffa.symbolic.conjugacy.observation import named_statistic
from raiffa.symbolic.solutions.phrases import as_power, given_data, over_rows
from raiffa.symbolic.solutions.setting import ConjugateSetting, Setting
from raiffa.symbolic.typesetting.steps import Math, Step


def evidence(setting: Setting, ratio: Expr, base: tuple[Expr, Expr]) -> Step:
    """From the ratio of normalisers, and the constant and the factor in x of one observation."""
    constant, power = as_power(setting.analysis, base[0])
    repeated = sympy.Pow(constant, power * setting.analysis.n, evaluate=constant == 1)
    rows = Math(" × {}", over_rows("∏", base[1])) if base[1] != 1 else Math("")
    step = Step("The evidence").saying(
        "The integral of likelihood times prior is the posterior's normalising constant over the "
        "prior's"
    )
    if base != (1, 1):
        step = step.saying(", times the factors that were dropped from the likelihood")
    return step.saying(".").showing(Math("p(data) = {}{}", ratio * repeated, rows))


def predictive_density(density: Expr) -> Step:
    """The step that gives the density of the next observation."""
    step = Step("The predictive", "Average the density of the next observation over the posterior.")
    return step.showing(Math("p({}) = {}", given_data(X), density))


def predictive(setting: ConjugateSetting) -> Step:
    """That step in a named family, with the name of the predictive if it has one."""
    step = predictive_density(setting.update.predictive)
    if (found := _named_predictive(setting)) is None:
        return step
    term, distribution, description = found
    return step.saying(f"It is {description}.").showing(
        Math("{} ∼ {}", given_data(term.xreplace({X: Symbol("X")})), distribution)
    )


def _named_predictive(setting: ConjugateSetting) -> tuple[Expr, Expr, str] | None:
    """A function of the next observation, its distribution, and that in words."""
    if (found := named_statistic(setting.analysis)) is None:
        return None
    (kind, term, k), letters = found, setting.update.after
    p, q = letters[:2]
    match kind:
        case "binomial" if k == 1:
            return term, named("Bernoulli", p / (p + q)), "a Bernoulli distribution"
        case "binomial":
            return term, named("BetaBinomial", k, p, q), "a beta-binomial distribution"
        case "failures" | "successes":
            shapes = (p, q) if kind == "failures" else (q, p)
            distribution = named("BetaNegativeBinomial", k, *shapes)
            return term, distribution, "a beta negative binomial distribution"
        case "poisson":
            distribution = named("NegativeBinomial", p, q / (q + k))
            return term, distribution, "a negative binomial distribution (size, probability)"
        case "gamma" if k == 1:
            return term, named("Lomax", p, q), "a Lomax distribution (shape, scale)"
        case "gamma":
            return term / q, named("BetaPrime", k, p), "a beta prime distribution, rescaled"
        case "normal":
            return term, named("Normal", p, q + 1 / k), "normal, and the two variances add"
        case "normal with variance":
            shape, scale = letters[2:]
            pivot = (term - p) / sympy.sqrt(scale * (k + q) / (k * q * shape), evaluate=False)
            return pivot, named("StudentT", 2 * shape), "Student's t, shifted and rescaled"
    return None

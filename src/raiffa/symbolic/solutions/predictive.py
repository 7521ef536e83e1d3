"""The steps for the evidence and for the predictive."""

import sympy
from sympy import Expr, Symbol

from raiffa.symbolic.conjugacy.families import named
from raiffa.symbolic.conjugacy.model import X
from raiffa.symbolic.conjugacy.observation import named_statistic
from raiffa.symbolic.solutions.setting import (
    Setting,
    as_power,
    given_data,
    over_rows,
)
from raiffa.symbolic.typesetting.steps import (
    Math,
    Step,
)


def evidence(s: Setting, ratio: Expr, base: tuple[Expr, Expr]) -> Step:
    """From the ratio of normalisers, and the constant and the factor in x of one observation."""
    constant, power = as_power(s.a, base[0])
    repeated = sympy.Pow(constant, power * s.a.n, evaluate=constant == 1)
    rows = Math(" × {}", over_rows("∏", base[1])) if base[1] != 1 else Math("")
    step = Step("The evidence").saying(
        "The integral of likelihood times prior is the posterior's normalising constant over the "
        "prior's"
    )
    is_whole = base == (1, 1)
    return step.saying(
        "." if is_whole else ", times the factors that were dropped from the likelihood."
    ).showing(Math("p(data) = {}{}", ratio * repeated, rows))


def predictive(s: Setting) -> Step:
    step = (
        Step("The predictive")
        .saying("Average the density of the next observation over the posterior.")
        .showing(Math("p({}) = {}", given_data(X), s.update.predictive))
    )
    if (found := _named_predictive(s)) is None:
        return step
    term, distribution, description = found
    return step.saying(description).showing(
        Math("{} ∼ {}", given_data(term.xreplace({X: Symbol("X")})), distribution)
    )


def _named_predictive(s: Setting) -> tuple[Expr, Expr, str] | None:
    """A function of the next observation, its distribution, and a sentence that names that."""
    if (found := named_statistic(s.a)) is None:
        return None
    (kind, term, k), letters = found, s.update.after
    p, q = letters[:2]
    match kind:
        case "binomial" if k == 1:
            return term, named("Bernoulli", p / (p + q)), "It is a Bernoulli distribution."
        case "binomial":
            return term, named("BetaBinomial", k, p, q), "It is a beta-binomial distribution."
        case "failures" | "successes":
            shapes = (p, q) if kind == "failures" else (q, p)
            return (
                term,
                named("BetaNegativeBinomial", k, *shapes),
                "It is a beta negative binomial distribution.",
            )
        case "poisson":
            return (
                term,
                named("NegativeBinomial", p, q / (q + k)),
                "It is a negative binomial distribution (size, probability).",
            )
        case "gamma" if k == 1:
            return term, named("Lomax", p, q), "It is a Lomax distribution (shape, scale)."
        case "gamma":
            return term / q, named("BetaPrime", k, p), "It is a beta prime distribution, rescaled."
        case "normal":
            return term, named("Normal", p, q + 1 / k), "It is normal, and the two variances add."
        case "normal with variance":
            shape, scale = letters[2:]
            spread = sympy.sqrt(scale * (k + q) / (k * q * shape), evaluate=False)
            return (
                (term - p) / spread,
                named("StudentT", 2 * shape),
                "It is Student's t, shifted and rescaled.",
            )
    return None

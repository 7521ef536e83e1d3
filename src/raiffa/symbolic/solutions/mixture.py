"""The posterior under a mixture of conjugate priors."""

from collections.abc import Sequence

import numpy as np
import sympy
from sympy import Add, Expr, Mul, S

from raiffa.errors import InputError
from raiffa.symbolic.conjugacy.families import Exprs
from raiffa.symbolic.conjugacy.verification import unconfirmed
from raiffa.symbolic.expressions.simplification import antilog, as_gammas, merged
from raiffa.symbolic.solutions.phrases import given_data
from raiffa.symbolic.solutions.result import Result
from raiffa.symbolic.solutions.setting import ConjugateSetting
from raiffa.symbolic.solutions.typed_priors import read_member
from raiffa.symbolic.typesetting.numbers import weighted_sum
from raiffa.symbolic.typesetting.steps import Math, Step, equations, listed
from raiffa.text.mathematics import read_formula
from raiffa.text.symbols import meanings, number, variables_of, with_numbers

_MOST_COMPONENTS = 10


class MixturePosterior(Result):
    """The posterior's `components`, and their `weights`."""

    components: Exprs
    weights: Exprs


def mixture(
    setting: ConjugateSetting, components: Sequence[str], weights: Sequence[float | str] | None
) -> MixturePosterior:
    """Update each component, and weight it by its old weight times its evidence."""
    if isinstance(components, str) or not 2 <= len(components) <= _MOST_COMPONENTS:
        raise InputError(f"a mixture needs a list of 2 to {_MOST_COMPONENTS} components")
    analysis, family, variables = setting.analysis, setting.family, setting.analysis.variables
    names, priors = meanings({name: name for name in analysis.model.constants}), []
    for text in components:
        priors.append(read_member(analysis, family, text, names))
        names |= {name.name: name for p in priors[-1] for name in variables_of(p)}
    shares = _read_weights(weights, len(priors))
    # Only ratios of evidence matter, and in those the gamma functions mostly cancel.
    logs = [analysis.log_evidence(prior) for prior in priors]
    ratios = [sympy.factor_terms(merged(as_gammas(antilog(log - logs[0])))) for log in logs]
    space = analysis.data_space(*logs)
    for ratio, log in zip(ratios, logs, strict=True):
        gap = space.values(sympy.log(ratio) - log + logs[0])[space.indices()]
        if (np.isfinite(gap) & (abs(gap) > 1e-6)).any():
            raise unconfirmed("a ratio of evidence")
    masses = _without_denominators(
        [share * ratio for share, ratio in zip(shares, ratios, strict=True)]
    )
    new_weights = [mass / Add(*masses) for mass in masses]
    posteriors = [family.written(analysis.updated(prior)) for prior in priors]
    letters = analysis.new_symbols("w", len(priors))
    shown = equations(letters, new_weights)
    if any(mass.has(sympy.gamma, sympy.exp, sympy.Max, sympy.Min) for mass in masses):
        evidences = (share * merged(antilog(log)) for share, log in zip(shares, logs, strict=True))
        shown = [Math("{} ∝ {}", *pair) for pair in zip(letters, evidences, strict=True)]
    prior = weighted_sum(shares, [family.written(member) for member in priors])
    steps = [
        Step("The prior")
        .saying("It is a mixture of conjugate priors.")
        .showing(Math("{} ∼ {}", listed(variables), prior)),
        Step("The posterior")
        .saying("Each component is updated on its own, so it is a mixture too.")
        .showing(Math("{} ∼ {}", given_data(*variables), weighted_sum(letters, posteriors)))
        .showing(*setting.definitions_of_sums),
        Step("The weights")
        .saying("Each is proportional to the old weight times that component's evidence.")
        .showing(*shown),
    ]
    return MixturePosterior(setting, steps, weights=new_weights, components=posteriors)


def _read_weights(weights: Sequence[float | str] | None, count: int) -> list[Expr]:
    if weights is None:
        return [S.One / count] * count
    if isinstance(weights, str) or len(weights) != count:
        raise InputError(f"give one weight for each of the {count} components")
    shares = [
        read_formula(w, {}, allow_new=True) if isinstance(w, str) else number(w) for w in weights
    ]
    values = [with_numbers(share) for share in (*shares, Add(*shares))]
    if any(v.is_positive is False for v in values) or (abs(values[-1] - 1) > 1e-12) is S.true:
        raise InputError(f"the weights must be positive and sum to 1, not {list(weights)}")
    return shares


def _without_denominators(fractions: list[Expr]) -> list[Expr]:
    """The same proportions, multiplied through by each denominator."""
    for i in range(len(fractions)):
        scale = Mul(*(factor.as_numer_denom()[1] for factor in Mul.make_args(fractions[i])))
        fractions = [sympy.powsimp(Mul(fraction, scale), combine="exp") for fraction in fractions]
    return fractions

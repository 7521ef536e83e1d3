"""The steps of a worked example, with the numbers of one fit in them."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Literal, TypeAlias

import numpy as np
import sympy
from sympy import Expr, Symbol

from raiffa._typing import Array
from raiffa.distributions import Continuous, Flat, Mixture, Normal
from raiffa.errors import InputError, RaiffaError
from raiffa.inference import Fit
from raiffa.symbolic.conjugacy.families import NORMAL
from raiffa.symbolic.conjugacy.model import X
from raiffa.symbolic.conjugacy.verification import unconfirmed
from raiffa.symbolic.expressions.evaluation import evaluate, value
from raiffa.symbolic.solutions.conjugate import (
    prior_times_likelihood,
    varying_constants,
    with_parameter_names,
)
from raiffa.symbolic.solutions.phrases import all_of, given_data, is_short
from raiffa.symbolic.solutions.setting import ConjugateSetting, Setting
from raiffa.symbolic.solutions.typed_priors import TypedPrior
from raiffa.symbolic.typesetting.notation import Estimate
from raiffa.symbolic.typesetting.numbers import probabilities, rounded, written
from raiffa.symbolic.typesetting.steps import (
    Math,
    Step,
    Substituted,
    Words,
    equations,
    listed,
    side_by_side,
)

IntervalKind: TypeAlias = Literal["equal-tailed", "hdi"]

# The share of a posterior's width below which a summary of it is written as 0.
_NEGLIGIBLE = 1e-7
INTERVALS = {"equal-tailed": "with equal tails", "hdi": "and is the shortest that does"}


class WorkedSteps:
    """The numbers of one fit, and the steps that show them under any prior."""

    def __init__(self, setting: Setting, fit: Fit, table: Array, typed: TypedPrior | None) -> None:
        self.typed = typed
        self.setting, self.analysis, self.fit = setting, setting.analysis, fit
        model = setting.analysis.model
        is_missing = np.isnan(table).any(axis=0)
        x, self.weights, *constants = table[:, ~is_missing & (table[1] > 0)]
        if not x.size:
            raise InputError("no observation is left to work through")
        self.skipped, self.spread = int(is_missing.sum()), float(np.ptp(x))
        self.rows = dict(zip((X, *model.constants), (x, *constants), strict=True))
        self.has_common_constants = all(np.ptp(column) == 0 for column in constants)
        self.values = self._statistics()
        names = zip(model.parameters, fit.likelihood.parameters, strict=True)
        self.marginals = {
            p: fit.likelihood.scalar_marginal(fit.posterior, name) for p, name in names
        }

    def _statistics(self) -> dict[Symbol, float]:
        """The values of n, the constants and the statistics in these rows."""
        setting, analysis = self.setting, self.analysis

        def total(term: Expr) -> float:
            return float(np.sum(self.weights * evaluate(term, self.rows)))

        terms = {analysis.n: sympy.S.One, **(setting.counts or analysis.sufficient)}
        found = {name: total(term) for name, term in terms.items()}
        found |= {name: self.rows[name][0] for name in analysis.model.constants}
        for name, bound in zip(analysis.extremes, analysis.form.bounds, strict=True):
            found[name] = (np.max if bound.above else np.min)(evaluate(bound.term, self.rows))
        if setting.averaged is not None:
            found[setting.mean] = total(setting.averaged) / found[analysis.n]
            deviations = evaluate(setting.averaged, self.rows) - found[setting.mean]
            found[setting.squares] = self.weights @ deviations**2
        return found

    def _shown(self, values: Mapping[Symbol, float]) -> dict[Symbol, Expr]:
        return {name: rounded(number, self.spread) for name, number in values.items()}

    def data(self) -> Step:
        setting, analysis, numbers = self.setting, self.analysis, self._shown(self.values)
        statistics = () if analysis.form.mixed else setting.counts or setting.statistics
        names = [name for name in statistics if name in numbers]
        words = "They have these statistics." if names else "The likelihood keeps every value."
        step = Step("The data", words)
        if self.skipped:
            step = step.saying(f"Missing values were skipped in {self.skipped:,} of the rows.")
        if not self.has_common_constants:
            step = step.saying("The rows do not share {},", all_of(analysis.model.constants))
            step = step.saying("as was assumed above, so each factor of the likelihood takes its")
            step = step.saying("own row's value, and more statistics may be needed.")
        constants = analysis.model.constants if self.has_common_constants else ()
        names = [analysis.n, *names, *constants]
        return step.showing(*side_by_side(equations(names, map(numbers.__getitem__, names))))

    def update(self) -> Iterator[Step]:
        """The prior, and its product with the likelihood."""
        yield self._stated_prior() if self.typed else self._other_prior(self._stated_prior())
        yield self._product_with_other_prior()

    def _stated_prior(self) -> Step:
        """The start of the prior's step: that none was given, or how it was typed."""
        step = Step("The prior")
        if self.fit.stated_prior is None:
            return step.saying("None was given, so this is the reference prior.")
        if self.typed is None:
            return step
        density = Math("p({}) ∝ {}{}", self.setting.theta, self.typed.density, self._limits())
        return step.saying("This is the prior, as it was read.").showing(density)

    def _limits(self) -> Math:
        """The range that a typed prior gives its one parameter, to follow a formula."""
        if self.typed is None or self.analysis.has_several_parameters:
            return Math("")
        return Math(",  {} ∈ {}", self.setting.theta, self.typed.where)

    def _other_prior(self, step: Step) -> Step:
        """Add a prior that was given as a distribution: by its name, or by its probabilities."""
        subject, prior = self.setting.theta, self.fit.prior
        if isinstance(stated := self.fit.stated_prior, Mapping) and len(stated) == 1:
            [(scale, prior)] = stated.items()
            subject = Words(scale)
        if isinstance(prior, Flat):
            return step.saying("It is flat.").showing(Math("p({}) ∝ 1", subject))
        step, name = step.saying("It is taken as given."), written(prior)
        if table := probabilities(prior, subject, Math("")):
            return step.showing(*table)
        if isinstance(prior, Normal):
            step = with_parameter_names(step, NORMAL)
        return step if name is None else step.showing(Math("{} ~ {}", subject, name))

    def _product_with_other_prior(self) -> Step:
        """The step that multiplies the likelihood by a prior that is not conjugate."""
        setting, step = self.setting, Step("The posterior", "Multiply the prior by the likelihood.")
        is_mixture = isinstance(self.fit.posterior, Mixture) and written(self.fit.posterior)
        if is_mixture and isinstance(self.fit.posterior, Continuous):
            step = step.saying("Each weight of the mixture is multiplied by its evidence.")
        likelihood = Math("L({})", setting.theta)
        has_formula = self.has_common_constants and not self.analysis.form.mixed
        if has_formula and is_short(setting.likelihood):
            formula = Math("{}{}", setting.likelihood, setting.bounds())
            likelihood = Substituted(formula, self._shown(self.values))
        prior = Math("p({})", setting.theta)
        if self.typed and not (self.typed.density.is_Add or self.typed.density.is_Piecewise):
            prior = Math("{}", self.typed.density)
        subject, limits = given_data(setting.theta), self._limits()
        product = Math("p({}) ∝ {} × {}{}", subject, prior, likelihood, limits)
        return step.saying("Then normalise.").showing(product)

    def estimates(self) -> Step:
        """The posterior's mean, mode and variance, the estimate, and the evidence."""
        mle = self.fit.mle
        estimates = list(mle.values()) if isinstance(mle, Mapping) else [mle]
        step = Step("Estimates", "These summarise the posterior.")
        if not np.isnan(np.array(estimates, dtype=float)).all():
            step = step.saying("A hat marks the maximum likelihood estimate.")
        for (theta, d), estimate in zip(self.marginals.items(), estimates, strict=True):
            found: dict[Math, float] = {}
            for operator, method in (("E", d.mean), ("mode", d.mode), ("Var", d.var)):
                with suppress(RaiffaError):
                    found[Math(f"{operator}({{}})", given_data(theta))] = float(method())
            # A numerical mean or mode of 0 comes out as a rounding error.
            width = float(d.ppf(0.75) - d.ppf(0.25))
            least = _NEGLIGIBLE * min(width, width**2)
            found = {name: 0.0 if abs(v) < least else v for name, v in found.items()}
            found[Math("{}", Estimate(theta))] = float(estimate)
            shown = {name: rounded(v, self.spread) for name, v in found.items() if not np.isnan(v)}
            step = step.showing(*side_by_side(equations(shown, shown.values())))
        with suppress(RaiffaError):  # There is no evidence under an improper prior.
            evidence = Math("log p(data) = {}", rounded(float(self.fit.log_evidence)))
            step = step.saying("The last line is the log of the evidence.").showing(evidence)
        return step

    def conclusion(self) -> Step:
        """The start of the last step, which names or lists the posterior if it can."""
        step, theta = Step("The answer"), self.setting.theta
        if table := probabilities(self.fit.posterior, theta, Math(" | data")):
            return step.saying("These are the posterior probabilities.").showing(*table)
        if (name := written(self.fit.posterior)) is not None:
            return step.saying("And so ${} ~ {}$.", given_data(theta), name)
        return step.saying("No name was found for the posterior.")

    def answer(self, mass: float, interval: IntervalKind) -> Step:
        """The conclusion, with an interval for each parameter."""
        step = self.conclusion()
        is_exact = all(isinstance(d, Continuous) for d in self.marginals.values())
        for theta, d in self.marginals.items():
            lower, upper = map(float, d.hdi(mass) if interval == "hdi" else d.interval(mass))
            first, last = (rounded(end, upper - lower) for end in (lower, upper))
            held = Math("P({} ≤ {} ≤ {} | data)", first, theta, last)
            step = step.showing(Math("{} = {}" if is_exact else "{} ≥ {}", held, sympy.Float(mass)))
        which = "Each" if len(self.marginals) > 1 else "This"
        share = f"{100 * mass:g}%" if is_exact else f"at least {100 * mass:g}%"
        step = step.saying(f"{which} interval holds {share} of the posterior,")
        return step.saying(f"{INTERVALS[interval]}.")


class ConjugateSteps(WorkedSteps):
    """One whose prior and posterior are the members `before` and `after` of the named family."""

    setting: ConjugateSetting

    def __init__(
        self,
        setting: ConjugateSetting,
        fit: Fit,
        table: Array,
        typed: TypedPrior | None,
        before: list[float],
        after: list[float],
    ) -> None:
        super().__init__(setting, fit, table, typed)
        self.before, self.after = before, after
        # The exact parameters of an improper prior, whose 0 and ∞ are best cancelled at once.
        self.limit: dict[Symbol, Expr] = {}
        if not np.all(getattr(fit.analysis.prior, "is_proper", True)):
            exact = (sympy.nsimplify(rounded(number), rational=True) for number in before)
            self.limit = dict(zip(setting.update.before, exact, strict=True))

    def update(self) -> Iterator[Step]:
        setting = self.setting
        prior = self._stated_prior().showing(*setting.definitions_of_letters)
        variables = listed(setting.variables)
        if self.limit:
            name = setting.family.written(tuple(self.limit.values()))
            prior = prior.saying("It is improper: the limit {} of the conjugate family.", name)
            if self.typed is None or setting.changes:
                kernel = setting.kernel(setting.update.before).xreplace(self.limit)
                prior = prior.showing(Math("p({}) ∝ {}", variables, kernel))
        else:
            prior = prior.saying("It is in the conjugate family.")
            prior = prior.showing(Math("{} ~ {}", variables, self._name(self.before)))
        yield with_parameter_names(prior, setting.family)
        if not self.has_common_constants:
            yield from varying_constants(setting)
        yield self._product()

    def conclusion(self) -> Step:
        subject, name = given_data(*self.setting.variables), self._name(self.after)
        return Step("The answer").saying("And so ${} ~ {}$.", subject, name)

    def _name(self, parameters: list[float]) -> Expr:
        return self.setting.family.written([rounded(p, self.spread) for p in parameters])

    def _product(self) -> Step:
        """Prior × likelihood with the numbers in. Its formulas must give what `fit` gave."""
        setting, letters = self.setting, self.setting.update
        values = self.values | dict(zip(letters.before, self.before, strict=True))
        numbers = self._shown(values | dict(zip(letters.after, self.after, strict=True)))
        result = Math("{}{}", setting.kernel(letters.after), setting.bounds(letters.after[1:]))
        step = Step("The posterior", "Multiply the prior by the likelihood, and collect the terms.")
        if not self.has_common_constants:
            subject = given_data(*setting.variables)
            posterior = Math("p({}) ∝ {}", subject, Substituted(result, numbers))
            updated = equations(letters.after, map(numbers.__getitem__, letters.after))
            return step.showing(*side_by_side(updated), posterior)
        formulas = [formula.xreplace(self.limit) for formula in setting.posterior]
        if not np.allclose([value(each, values) for each in formulas], self.after, 1e-6, 1e-9):
            raise unconfirmed("the posterior")
        prior = setting.kernel(letters.before).xreplace(self.limit)
        factors = prior, setting.likelihood_in_variables
        step = step.showing(prior_times_likelihood(setting.variables, *factors, result, numbers))
        for letter, formula in zip(letters.after, formulas, strict=True):
            is_worked = is_short(formula, formula) and not formula.is_Atom
            working = [Substituted(formula, numbers)] if is_worked else []
            step = step.showing(listed([letter, formula, *working, numbers[letter]], " = "))
        return step

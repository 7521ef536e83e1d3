"""A derivation with the numbers in: some data, a prior, and the posterior that `fit` gives."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Literal, TypeAlias

import numpy as np
import sympy
from numpy.typing import ArrayLike
from sympy import Expr, Symbol

from raiffa._typing import Array
from raiffa.distributions import Continuous, Distribution, Flat, Mixture, Normal
from raiffa.errors import InputError, RaiffaError, unknown
from raiffa.inference import Fit
from raiffa.symbolic.conjugacy.families import NORMAL
from raiffa.symbolic.conjugacy.model import X
from raiffa.symbolic.conjugacy.verification import unconfirmed
from raiffa.symbolic.expressions.evaluation import evaluate, value
from raiffa.symbolic.fitting.reparameterisation import in_family
from raiffa.symbolic.solutions.conjugate import (
    prior_times_likelihood,
    varying_constants,
    with_parameter_names,
)
from raiffa.symbolic.solutions.result import Result
from raiffa.symbolic.solutions.setting import Setting, given_data, is_short
from raiffa.symbolic.solutions.typed_priors import TypedPrior
from raiffa.symbolic.typesetting.notation import Estimate
from raiffa.symbolic.typesetting.numbers import parameters_of, probabilities, rounded, written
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
_INTERVALS = {"equal-tailed": "with equal tails", "hdi": "and is the shortest that does"}


class WorkedExample(Result):
    """The steps with numbers in, the `fit` that they describe, and its `posterior`."""

    fit: Fit
    posterior: Distribution


def checked_columns(s: Setting, data: ArrayLike, companions: Mapping[str, ArrayLike]) -> Array:
    """A table with a line for x, for the weights and for each symbolic constant."""
    names = ["weights", *(name.name for name in s.a.model.constants)]
    for name in companions.keys() - set(names):
        raise InputError(unknown("argument", name, names))
    for name in names[1:]:
        if name not in companions:
            raise InputError(f"the data need a value of {name}, or one for each observation")
    try:
        columns = [np.asarray(c, float) for c in (data, *(companions.get(n, 1) for n in names))]
        if columns[0].ndim == 1 and not np.isnan(columns[0]).all():
            return np.array([np.broadcast_to(column, columns[0].shape) for column in columns])
    except (TypeError, ValueError):
        pass
    raise InputError("the data must be a list of numbers, and any other column must be as long")


def worked(
    s: Setting,
    fit: Fit,
    table: Array,
    typed: TypedPrior | None,
    mass: float,
    interval: IntervalKind,
) -> WorkedExample:
    """The steps that describe a fit to `table`. Its prior was `typed`, if that is not None."""
    if interval not in _INTERVALS:
        raise InputError(unknown("interval", interval, _INTERVALS))
    example = _Example(s, fit, table, typed)
    answer = example.answer(mass, interval)
    steps = [example.data(), *example.update(), example.estimates(), answer]
    return WorkedExample(s, steps, fit=fit, posterior=fit.posterior)


class _Example:
    """The numbers of one fit, and the steps that show them."""

    def __init__(self, s: Setting, fit: Fit, table: Array, typed: TypedPrior | None) -> None:
        self.typed = typed
        self.s, self.a, self.fit, model = s, s.a, fit, s.a.model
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
        self.before, self.after = map(self._member, (fit.analysis.prior, fit.posterior))

    def _statistics(self) -> dict[Symbol, float]:
        s, a = self.s, self.a

        def total(term: Expr) -> float:
            return float(np.sum(self.weights * evaluate(term, self.rows)))

        found = {a.n: total(sympy.S.One)} | {c: self.rows[c][0] for c in a.model.constants}
        found |= {name: total(term) for name, term in (s.counts or a.sufficient).items()}
        for name, bound in zip(a.extremes, a.form.bounds, strict=True):
            found[name] = (np.max if bound.above else np.min)(evaluate(bound.term, self.rows))
        if s.averaged is not None:
            found[s.mean] = total(s.averaged) / found[a.n]
            found[s.squares] = self.weights @ (evaluate(s.averaged, self.rows) - found[s.mean]) ** 2
        return found

    def _member(self, distribution: object) -> list[float] | None:
        """The parameters of a prior or a posterior in the named family, if it is in that."""
        a = self.a
        if a.for_fitting.match is None or self.s.update.is_bound_on_parameter:
            return None
        member = in_family(a, distribution) if isinstance(distribution, Distribution) else None
        is_named = member is not None and type(member) is a.named.family.distribution
        return parameters_of(member) if member is not None and is_named else None

    def _shown(self, values: Mapping[Symbol, float]) -> dict[Symbol, Expr]:
        return {name: rounded(number, self.spread) for name, number in values.items()}

    def _name(self, parameters: list[float]) -> Expr:
        return self.a.named.family.written([rounded(p, self.spread) for p in parameters])

    def data(self) -> Step:
        s, a, numbers = self.s, self.a, self._shown(self.values)
        names = [name for name in s.counts or s.statistics if name in numbers and not a.form.mixed]
        words = "They have these statistics." if names else "The likelihood keeps every value."
        step = Step("The data", words)
        if self.skipped:
            step = step.saying(f"Missing values were skipped in {self.skipped:,} of the rows.")
        names = [a.n, *names, *a.model.constants * self.has_common_constants]
        return step.showing(*side_by_side(equations(names, map(numbers.__getitem__, names))))

    def update(self) -> Iterator[Step]:
        """The prior, and its product with the likelihood."""
        s, prior = self.s, Step("The prior")
        if self.fit.stated_prior is None:
            prior = prior.saying("None was given, so this is the reference prior.")
        if self.typed is not None:
            prior = prior.saying("This is the prior, as it was read.")
            prior = prior.showing(Math("p({}) ∝ {}{}", s.theta, self.typed.density, self._limits()))
        if self.before is None or self.after is None:
            yield prior if self.typed else self._other_prior(prior)
            yield self._product_with_other_prior()
            return
        prior, limit = prior.showing(*s.definitions_of_letters), self._improper_limit(self.before)
        if limit:
            name = self.a.named.family.written(tuple(limit.values()))
            prior = prior.saying("It is improper: the limit {} of the conjugate family.", name)
            if self.typed is None or s.changes:
                kernel = s.kernel(s.update.before).xreplace(limit)
                prior = prior.showing(Math("p({}) ∝ {}", listed(s.variables), kernel))
        else:
            prior = prior.saying("It is in the conjugate family.")
            prior = prior.showing(Math("{} ~ {}", listed(s.variables), self._name(self.before)))
        yield with_parameter_names(prior, self.a.named.family)
        if not self.has_common_constants:
            yield from varying_constants(s)
        yield self._conjugate_product(self.before, self.after)

    def _limits(self) -> Math:
        """The range that a typed prior gives its one parameter, to follow a formula."""
        if self.typed is None or self.a.model.parameters[1:]:
            return Math("")
        return Math(",  {} ∈ {}", self.s.theta, self.typed.where)

    def _improper_limit(self, before: list[float]) -> dict[Symbol, Expr]:
        """The exact parameters of an improper prior, whose 0 and ∞ are best cancelled at once."""
        if np.all(getattr(self.fit.analysis.prior, "is_proper", True)):
            return {}
        exact = (sympy.nsimplify(rounded(number), rational=True) for number in before)
        return dict(zip(self.s.update.before, exact, strict=True))

    def _conjugate_product(self, before: list[float], after: list[float]) -> Step:
        s, letters, limit = self.s, self.s.update, self._improper_limit(before)
        values = self.values | dict(zip(letters.before, before, strict=True))
        numbers = self._shown(values | dict(zip(letters.after, after, strict=True)))
        result = Math("{}{}", s.kernel(letters.after), s.bounds(letters.after[1:]))
        step = Step("The posterior", "Multiply the prior by the likelihood, and collect the terms.")
        if not self.has_common_constants:
            posterior = Math("p({}) ∝ {}", given_data(*s.variables), Substituted(result, numbers))
            updated = equations(letters.after, map(numbers.__getitem__, letters.after))
            return step.showing(*side_by_side(updated), posterior)
        formulas = [formula.xreplace(limit) for formula in s.posterior]
        if not np.allclose([value(formula, values) for formula in formulas], after, 1e-6, 1e-9):
            raise unconfirmed("the posterior")
        factors = s.kernel(letters.before).xreplace(limit), s.likelihood_in_variables
        step = step.showing(prior_times_likelihood(s.variables, *factors, result, numbers))
        for letter, formula in zip(letters.after, formulas, strict=True):
            is_worked = is_short(formula, formula) and not formula.is_Atom
            working = [Substituted(formula, numbers)] * is_worked
            step = step.showing(listed([letter, formula, *working, numbers[letter]], " = "))
        return step

    def _other_prior(self, step: Step) -> Step:
        subject, prior = self.s.theta, self.fit.prior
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
        s, step = self.s, Step("The posterior", "Multiply the prior by the likelihood.")
        is_mixture = isinstance(self.fit.posterior, Mixture) and written(self.fit.posterior)
        if is_mixture and isinstance(self.fit.posterior, Continuous):
            step = step.saying("Each weight of the mixture is multiplied by its evidence.")
        likelihood = Math("L({})", s.theta)
        if self.has_common_constants and not self.a.form.mixed and is_short(s.likelihood):
            likelihood = Substituted(
                Math("{}{}", s.likelihood, s.bounds()), self._shown(self.values)
            )
        prior = Math("p({})", s.theta)
        if self.typed and not (self.typed.density.is_Add or self.typed.density.is_Piecewise):
            prior = Math("{}", self.typed.density)
        product = Math("p({}) ∝ {} × {}{}", given_data(s.theta), prior, likelihood, self._limits())
        return step.saying("Then normalise.").showing(product)

    def estimates(self) -> Step:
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

    def answer(self, mass: float, interval: IntervalKind) -> Step:
        s, step = self.s, Step("The answer")
        if self.after is not None:
            name = Math("{} ~ {}", given_data(*s.variables), self._name(self.after))
            step = step.saying("And so {}.", name)
        elif table := probabilities(self.fit.posterior, s.theta, Math(" | data")):
            step = step.saying("These are the posterior probabilities.").showing(*table)
        elif (other := written(self.fit.posterior)) is not None:
            step = step.saying("And so {}.", Math("{} ~ {}", given_data(s.theta), other))
        else:
            step = step.saying("No name was found for the posterior.")
        is_exact = all(isinstance(d, Continuous) for d in self.marginals.values())
        for theta, d in self.marginals.items():
            lower, upper = map(float, d.hdi(mass) if interval == "hdi" else d.interval(mass))
            first, last = (rounded(end, upper - lower) for end in (lower, upper))
            held = Math("P({} ≤ {} ≤ {} | data)", first, theta, last)
            step = step.showing(Math("{} = {}" if is_exact else "{} ≥ {}", held, sympy.Float(mass)))
        which, share = "Each" if len(self.marginals) > 1 else "This", "at least " * (not is_exact)
        step = step.saying(f"{which} interval holds {share}{100 * mass:g}% of the posterior,")
        return step.saying(f"{_INTERVALS[interval]}.")

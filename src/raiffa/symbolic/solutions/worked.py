"""A derivation with the numbers in: some data, a prior, and the posterior that `fit` gives."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Literal, TypeAlias

import numpy as np
import sympy
from numpy.typing import ArrayLike
from sympy import Expr, Symbol

from raiffa import distributions
from raiffa._typing import Array
from raiffa.distributions import Distribution, Mixture, Scalar
from raiffa.errors import InputError, RaiffaError, unknown
from raiffa.inference import Fit, fit
from raiffa.likelihoods import Likelihood
from raiffa.symbolic.conjugacy import families
from raiffa.symbolic.conjugacy.families import named
from raiffa.symbolic.conjugacy.model import X
from raiffa.symbolic.conjugacy.verification import unconfirmed
from raiffa.symbolic.expressions.evaluation import evaluate, value
from raiffa.symbolic.fitting.reparameterisation import in_family
from raiffa.symbolic.solutions.mixture import weighted_sum
from raiffa.symbolic.solutions.result import Result
from raiffa.symbolic.solutions.setting import Setting, given_data, is_short
from raiffa.symbolic.typesetting.notation import Estimate
from raiffa.symbolic.typesetting.steps import (
    Chain,
    Math,
    Step,
    Substituted,
    Words,
    equations,
    listed,
    side_by_side,
)

IntervalKind: TypeAlias = Literal["equal-tailed", "hdi"]

_DIGITS = 6
_MOST_COMPONENTS = 4


class WorkedExample(Result):
    """The steps with numbers in, the `fit` that they describe, and its `posterior`."""

    fit: Fit
    posterior: Distribution


def worked(
    s: Setting,
    likelihood: Likelihood,
    data: ArrayLike,
    prior: object,
    mass: float,
    interval: IntervalKind,
    companions: Mapping[str, ArrayLike],
) -> WorkedExample:
    allowed = [*(name.name for name in s.a.model.constants), "weights"]
    for name in companions.keys() - set(allowed):
        raise InputError(unknown("argument", name, allowed))
    if interval not in ("equal-tailed", "hdi"):
        raise InputError(unknown("interval", interval, ("equal-tailed", "hdi")))
    if np.ndim(data) != 1 or not len(np.asarray(data)):
        raise InputError("the data must be a list of one or more numbers")
    fitted = fit(likelihood, data, prior=prior, **companions)
    example = _Example(s, fitted, data, companions)
    steps = [
        example.data(),
        *example.update(),
        example.summaries(),
        example.conclusion(mass, interval),
    ]
    return WorkedExample(s, steps, fit=fitted, posterior=fitted.posterior)


def rounded(number: float, spread: float = np.inf) -> Expr:
    """A number as it is shown: to six digits, or to more if it is far larger than its `spread`."""
    if np.isinf(number):
        return sympy.oo if number > 0 else -sympy.oo
    more = np.log10(abs(number) / spread) - 2 if number and 0 < spread < np.inf else 0
    number = (
        float(f"{number:.{int(np.clip(_DIGITS + more, _DIGITS, 15))}g}") if number % 1 else number
    )
    return (
        sympy.Integer(int(number))
        if number % 1 == 0 and abs(number) < 1e12
        else sympy.Float(number)
    )


class _Example:
    """The numbers of one fit, and the steps that show them."""

    def __init__(
        self, s: Setting, fitted: Fit, data: ArrayLike, companions: Mapping[str, ArrayLike]
    ) -> None:
        self.s, self.a, self.fit = s, s.a, fitted
        given = (
            data,
            companions.get("weights", 1),
            *(companions[c.name] for c in s.a.model.constants),
        )
        table = np.array(
            np.broadcast_arrays(*(np.asarray(column, dtype=float) for column in given))
        )
        x, self.weights, *constants = table[:, ~np.isnan(table).any(axis=0) & (table[1] > 0)]
        self.skipped = int(np.isnan(table).any(axis=0).sum())
        if not len(x):
            raise InputError("the data must be a list of one or more numbers")
        self.rows: dict[Symbol, Array] = dict(
            zip((X, *s.a.model.constants), (x, *constants), strict=True)
        )
        self.spread = float(np.ptp(x))
        self.values = self._statistics()
        self.has_formulas = not s.a.form.mixed and all(np.ptp(column) == 0 for column in constants)
        self.marginals: dict[Symbol, Scalar] = {
            theta: fitted.marginal(name)
            for theta, name in zip(s.a.model.parameters, fitted.likelihood.parameters, strict=True)
        }

    def _total(self, term: Expr) -> float:
        return float(np.sum(self.weights * evaluate(term, self.rows)))

    def _statistics(self) -> dict[Symbol, float]:
        s, a = self.s, self.a
        found = {a.n: self._total(sympy.S.One)} | {c: self.rows[c][0] for c in a.model.constants}
        found |= {
            name: self._total(term)
            for name, term in (s.counts or a.sufficient).items()
            if name not in a.extremes
        }
        for name, bound in zip(a.extremes, a.form.bounds, strict=True):
            found[name] = float(
                (np.max if bound.above else np.min)(evaluate(bound.term, self.rows))
            )
        if s.averaged is not None:
            found[s.mean] = self._total(s.averaged) / found[a.n]
            found[s.squares] = float(
                self.weights @ (evaluate(s.averaged, self.rows) - found[s.mean]) ** 2
            )
        return found

    def _shown(self, values: Mapping[Symbol, float]) -> dict[Symbol, Expr]:
        return {name: rounded(number, self.spread) for name, number in values.items()}

    def data(self) -> Step:
        s, a, numbers = self.s, self.a, self._shown(self.values)
        step = Step("The data")
        names = [
            a.n,
            *(name for name in s.counts or s.statistics if name in numbers and not a.form.mixed),
        ]
        if self.has_formulas:
            names += a.model.constants
        step = step.saying(
            "They have these statistics." if names[1:] else "The likelihood keeps every value."
        )
        if self.skipped:
            step = step.saying(f"Missing values were skipped in {self.skipped:,} of the rows.")
        return step.showing(*side_by_side(equations(names, (numbers[name] for name in names))))

    def update(self) -> Iterator[Step]:
        """The prior, and its product with the likelihood."""
        s, stated = self.s, self.fit.stated_prior
        step = Step(
            "The prior", "No prior was given, so this is the reference prior." * (stated is None)
        )
        before, after = (
            self._member(each) for each in (self.fit.analysis.prior, self.fit.posterior)
        )
        if before is None or after is None:
            [(scale, prior)] = (
                stated.items()
                if isinstance(stated, Mapping) and len(stated) == 1
                else [(None, self.fit.prior)]
            )
            subject = s.theta if scale is None else Words(scale)
            yield step.saying("It is taken as given.").showing(
                Math("{} ~ {}", subject, _written(prior) or Words(_described(prior)))
            )
            has_formula = self.has_formulas and is_short(s.likelihood)
            likelihood = (
                s.likelihood.xreplace(self._shown(self.values))
                if has_formula
                else Math("L({})", s.theta)
            )
            product = Math(
                "p({}) ∝ p({}) × {}{}",
                given_data(s.theta),
                s.theta,
                likelihood,
                Substituted(s.bounds(), self._shown(self.values)),
            )
            method = (
                "Each weight of the mixture is multiplied by its component's evidence."
                if _written(self.fit.posterior) and isinstance(self.fit.posterior, Mixture)
                else "Then divide by the total."
            )
            yield Step("The posterior", f"Multiply the prior by the likelihood. {method}").showing(
                product
            )
            return
        letters, family = s.update, self.a.named.family
        numbers = self._shown(
            self.values
            | dict(zip((*letters.before, *letters.after), (*before, *after), strict=True))
        )
        prior, posterior = (
            [numbers[name] for name in names] for names in (letters.before, letters.after)
        )
        is_proper = bool(np.all(self.fit.analysis.prior.is_proper))
        yield step.saying(
            "It is in the conjugate family" + ("." if is_proper else ", though improper.")
        ).showing(
            *s.definitions_of_letters, Math("{} ~ {}", listed(s.variables), family.written(prior))
        )
        step = Step("The posterior", "Multiply the prior by the likelihood, and collect the terms.")
        lines = [Math("∝ {}{}", s.kernel(tuple(posterior)), s.bounds(posterior[1:]))]
        sums = equations(letters.after, posterior)
        if self.has_formulas:
            lines.insert(
                0,
                Math(
                    "∝ {} × {}", s.kernel(tuple(prior)), s.likelihood_in_variables.xreplace(numbers)
                ),
            )
            exact = self.values | dict(zip(letters.before, before, strict=True))
            if not np.allclose(
                [value(formula, exact) for formula in s.posterior], after, 1e-6, 1e-9
            ):
                raise unconfirmed("the posterior")
            sums = [
                Math("{} = {} = {} = {}", letter, formula, Substituted(formula, numbers), number)
                if is_short(formula, formula)
                else Math("{} = {} = {}", letter, formula, number)
                for letter, formula, number in zip(
                    letters.after, s.posterior, posterior, strict=True
                )
            ]
        yield step.showing(Chain(Math("p({})", given_data(*s.variables)), *lines), *sums)

    def _member(self, distribution: object) -> list[float] | None:
        """The parameters of a prior or a posterior in the named family, if it is in that."""
        a = self.a
        if (
            a.match is None
            or self.s.update.is_bound_on_parameter
            or not isinstance(distribution, Distribution)
        ):
            return None
        member = in_family(a, distribution) if a.for_fitting.match else None
        return _parameters(member) if type(member) is a.match.family.distribution else None

    def summaries(self) -> Step:
        estimates = self.fit.mle
        estimates = list(estimates.values()) if isinstance(estimates, Mapping) else [estimates]
        formulas: list[Math] = []
        for (theta, marginal), estimate in zip(self.marginals.items(), estimates, strict=True):
            line = []
            for operator, method in (
                ("E", marginal.mean),
                ("mode", marginal.mode),
                ("Var", marginal.var),
            ):
                with suppress(RaiffaError):
                    if not np.isnan(number := float(method())):
                        line.append(
                            Math(
                                f"{operator}({{}}) = {{}}",
                                given_data(theta),
                                rounded(number, self.spread),
                            )
                        )
            if not np.isnan(estimate):
                line.append(Math("{} = {}", Estimate(theta), rounded(float(estimate), self.spread)))
            formulas += side_by_side(line)
        return Step(
            "Estimates",
            "The last of these is the maximum likelihood estimate.",
        ).showing(*formulas)

    def conclusion(self, mass: float, interval: IntervalKind) -> Step:
        s, step = self.s, Step("The answer")
        if (member := self._member(self.fit.posterior)) is not None:
            name = self.a.named.family.written([rounded(p, self.spread) for p in member])
            step = step.saying("And so {}.", Math("{} ~ {}", given_data(*s.variables), name))
        elif (written := _written(self.fit.posterior)) is not None:
            step = step.saying("And so {}.", Math("{} ~ {}", given_data(s.theta), written))
        else:
            step = step.saying("The posterior was found in no named family.")
        which = "Each" if len(self.marginals) > 1 else "This"
        kind = "with equal tails" if interval == "equal-tailed" else "and is the shortest that does"
        step = step.saying(f"{which} interval holds {100 * mass:g}% of the posterior, {kind}.")
        for theta, marginal in self.marginals.items():
            lower, upper = map(
                float, marginal.hdi(mass) if interval == "hdi" else marginal.interval(mass)
            )
            sign = "≥" if isinstance(marginal, distributions.Discrete) else "="
            ends = (rounded(end, upper - lower) for end in (lower, upper))
            step = step.showing(
                Math(
                    f"P({{}} ≤ {{}} ≤ {{}} | data) {sign} {{}}",
                    next(ends),
                    theta,
                    next(ends),
                    sympy.Float(mass),
                )
            )
        return step


def _parameters(member: Distribution) -> list[float]:
    """Those of a named distribution, with a normal's variance in place of its sd."""
    values = [float(number) for number in member.params.values()]
    return (
        [values[0], values[1] ** 2] if isinstance(member, families.NORMAL.distribution) else values
    )


def _written(distribution: object) -> Math | None:
    """A named distribution or a small mixture of them, with its numbers."""
    if isinstance(distribution, Mixture):
        if len(distribution.weights) > _MOST_COMPONENTS:
            return None
        parts = [part for part in map(_written, distribution.components) if part is not None]
        weights = [rounded(float(weight)) for weight in distribution.weights]
        return weighted_sum(weights, parts) if len(parts) == len(weights) else None
    name = type(distribution).__name__
    if isinstance(distribution, Scalar) and name in distributions.__all__:
        return Math("{}", named(name, *map(rounded, _parameters(distribution))))
    text = repr(distribution)
    is_formula = isinstance(distribution, Scalar) and len(text) < 70 and "<" not in text
    return Words(text) if is_formula else None


def _described(prior: object) -> str:
    text = " ".join(repr(prior).split())
    return text if len(text) < 70 and "<" not in text else "the distribution that was given"

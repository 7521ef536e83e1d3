"""The conjugate analysis of a model, in n, the statistics and the prior's parameters."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
import sympy
from sympy import Add, Expr, S, Symbol

from raiffa._typing import Floats
from raiffa.symbolic.conjugacy import families
from raiffa.symbolic.conjugacy.exponential_form import exponential_form
from raiffa.symbolic.conjugacy.families import Exprs, Family
from raiffa.symbolic.conjugacy.model import Model, X
from raiffa.symbolic.conjugacy.recognition import Match, recognise
from raiffa.symbolic.expressions.algebra import Algebra
from raiffa.symbolic.expressions.calculus import PSI, derivative, invert
from raiffa.symbolic.expressions.evaluation import Values, evaluate, value
from raiffa.symbolic.expressions.piecewise import at_point
from raiffa.symbolic.expressions.simplification import shortest, total
from raiffa.symbolic.expressions.space import MODERATE, Space
from raiffa.text.sets import POSITIVE, REAL, Set
from raiffa.text.symbols import Indicator, canonical, stem, variables_of

_COUNT = Set(S.One, sympy.oo, (True, False), step=S.One)
_OTHER_LETTER = {"T": "U", "M": "X", "a": "c", "w": "q", "psi": "eta", "t": "u"}
_OTHER_X = sympy.Dummy("x")


class Analysis:
    """Everything that follows from a model, each part worked out when it is first wanted.

    `sums` and `extremes` are the symbols of the statistics, in the order of the form's
    `statistics` and `bounds`. `match` is one observation's likelihood as a named kernel, or None.
    The parts that speak of a prior need a match.
    """

    def __init__(self, model: Model, *, is_for_fitting: bool = False) -> None:
        self.model, self.form = model, exponential_form(model, prefer_counts=not is_for_fitting)
        self.in_theta = Algebra(model.space, model.parameters)
        self.in_x = Algebra(model.space, [X])
        self.n = self.fresh("n", "N")
        numbered = self.numbered("T", len(self.form.statistics))
        self.sums = tuple(map(self.count_symbol, self.form.statistics, numbered))
        self.extremes = self.numbered("M", len(self.form.bounds))
        match = None if self.form.mixed else self._matched()
        self.match = None if is_for_fitting and match and match.is_logistic else match

    @cached_property
    def for_fitting(self) -> "Analysis":
        """The analysis that `fit` runs, whose statistics are those that saved fits hold.

        It keeps polynomials for a few counts. And it names no family in 1 / (1 + exp(−θ)) or the
        like, which rounds to 1 where θ still has mass: that kernel is normalised in θ itself.
        """
        differs = self.form.categories or (self.match and self.match.is_logistic)
        return Analysis(self.model, is_for_fitting=True) if differs else self

    def count_symbol(self, statistic: Expr, default: Symbol) -> Symbol:
        """n₃ for the sum of the indicator that x is 3, and otherwise `default`."""
        match statistic:
            case Indicator(args=(sympy.Eq(args=(Symbol(), sympy.Integer() as k)),)) if k >= 0:
                return self.fresh(f"n_{k}", default.name)
        return default

    def fresh(self, *names: str) -> Symbol:
        """A symbol with the first of these names that the model has not taken."""
        letter = names[0].partition("_")[0]
        taken = {canonical(stem(name)) for name in self.model.space.sets}
        spare = (*names, *(f"{letter}_{index}" for index in (0, *range(10, 20))))
        return Symbol(next(name for name in spare if canonical(name) not in taken))

    def numbered(self, letter: str, count: int) -> tuple[Symbol, ...]:
        """Fresh symbols: the letter alone for one, and with indices for several."""
        names = [letter] if count == 1 else [f"{letter}_{i + 1}" for i in range(count)]
        return tuple(
            self.fresh(name, name.replace(letter, _OTHER_LETTER[letter])) for name in names
        )

    def summed(self, term: Expr) -> Expr:
        """The sum over the observations of a function of x that the statistics span."""
        if self.form.categories:
            *values, last = (at_point(term, X, points[0]) for points in self.form.categories)
            weights: list[Expr] | None = [*(each - last for each in values), last]
        else:
            weights = self.in_x.combination(term, self.form.statistics)
        assert weights is not None
        return Add(*(w * s for w, s in zip(weights, (*self.sums, self.n), strict=True)))

    def statistics_of(self, rows: Values) -> dict[Symbol, Floats]:
        """n and the statistics of a sample, whose values of x lie along the first axis."""
        found: dict[Symbol, Floats] = {self.n: float(np.shape(rows[X])[0])}
        for name, term in zip(self.sums, self.form.statistics, strict=True):
            found[name] = np.sum(evaluate(term, rows), axis=0)
        for name, bound in zip(self.extremes, self.form.bounds, strict=True):
            found[name] = (np.max if bound.above else np.min)(evaluate(bound.term, rows), axis=0)
        return found

    def space(self, *exprs: Expr) -> Space:
        """The model's space with the statistics, and any new symbols in `exprs` as positive."""
        form, space = self.form, self.model.space
        # The sums are those of possible data, so that T − n, say, keeps its sign.
        sums = (u + (self.n - 1) * u.xreplace({X: _OTHER_X}) for u in form.statistics)
        sets = space.sets | {_OTHER_X: space.sets[X], self.n: _COUNT}
        sets |= {name: _range(term, space) for name, term in self.sufficient.items()}
        new = sorted(set().union(*map(variables_of, exprs)) - set(sets), key=str)
        tied = dict(zip(self.sums, sums, strict=True))
        for name, (_, above, term) in zip(self.extremes, form.bounds, strict=True):
            # That of two observations, since that of x alone would pass for a function of x.
            extreme = sympy.Max if above else sympy.Min
            tied[name] = extreme(term, term.xreplace({X: _OTHER_X}), evaluate=False)
        return Space(sets | dict.fromkeys(new, POSITIVE), tied, space.breakpoints)

    @cached_property
    def sufficient(self) -> dict[Symbol, Expr]:
        """For each statistic, the function of x that it is the sum or the extreme of."""
        terms = (*self.form.statistics, *(bound.term for bound in self.form.bounds))
        return dict(zip((*self.sums, *self.extremes), terms, strict=True))

    @cached_property
    def has_no_proper_conjugate(self) -> bool:
        """Whether φ and A have finite limits at an infinite end of the one parameter's range.

        The likelihood of any data, real or imagined, then tends to a positive constant there.
        """
        [theta, *others], form, space = self.model.parameters, self.form, self.model.space
        if others or form.mixed or form.bounds or space.sets[theta].points:
            return False

        def has_limit(function: Expr, side: float) -> bool:
            far = {**space.point(space.indices()[0]), theta: side * np.array([1e6, 1e9, 1e12])}
            first, second = np.abs(np.diff(evaluate(function, far) + np.zeros(3)))
            return bool(second < min(first / 2 + 1e-3, 1e-2))

        sides = [float(sympy.sign(end)) for end in space.sets[theta].ends if end.is_infinite]
        functions = (*form.natural, form.log_normaliser)
        with np.errstate(all="ignore"):
            return any(all(has_limit(f, side) for f in functions) for side in sides)

    @cached_property
    def log_kernel(self) -> Expr:
        """The log-likelihood of n observations, without what is free of the parameters."""
        return total({t: self.summed(c) for t, c in self.form.terms.items() if t != 1})

    @cached_property
    def log_natural_jacobian(self) -> Expr:
        """The log of the prior that is flat in two natural parameters; 0 for any other number."""
        natural, parameters = self.form.natural, self.model.parameters
        if not len(natural) == len(parameters) == 2:
            return S.Zero
        (p, q), (r, s) = ([derivative(phi, name) for name in parameters] for phi in natural)
        return self.in_theta.simplified(self.in_theta.log(shortest(p * s - q * r)), constant=False)

    @cached_property
    def gaussian(self) -> Match | None:
        """The kernel as a Gaussian one, even if its mean does not range over all real numbers."""
        if self.match or self.form.bounds:
            named = (families.NORMAL, families.NORMAL_INVERSE_GAMMA)
            return self.match if self.match and self.match.family in named else None
        matches = recognise(total(self.form.terms), self.in_theta, families.RESTRICTED_GAUSSIAN)
        return next((m for m in matches if self.model.space.sign(m.exponents[1]) > 0), None)

    @cached_property
    def named(self) -> Match:
        """`match`, for code that is reached only if there is one."""
        assert self.match is not None
        return self.match

    @cached_property
    def exponents(self) -> Exprs:
        """Those of the named kernel, for n observations."""
        family, variables, owners, exponents, _ = self.named
        if family is families.PARETO:
            return self.summed(exponents[0]), variables[0].xreplace({owners[0]: self.extremes[0]})
        return tuple(map(self.summed, exponents))

    @cached_property
    def prior(self) -> Exprs:
        """The symbols of the conjugate prior's parameters."""
        return tuple(map(self.fresh, self.named.family.letters))

    @cached_property
    def posterior(self) -> Exprs:
        """The posterior's parameters, in those and the statistics."""
        return self.updated(self.prior)

    def updated(self, prior: Exprs) -> Exprs:
        """The posterior's parameters, for a prior in the named family."""
        return self.named.family.update(*prior, *self.exponents)

    @cached_property
    def natural_hyperparameters(self) -> Exprs | None:
        """The imagined sums and count whose likelihood is the prior, if every prior has them."""
        family, variables = self.named.family, self.named.variables
        algebra = Algebra(self.space(*self.prior), self.model.parameters)
        basis = (*self.form.natural, -self.form.log_normaliser)
        found = algebra.combination(family.log_kernel(*variables, *self.prior), basis)
        return None if found is None else tuple(map(shortest, found[:-1]))

    @cached_property
    def log_jacobian(self) -> Expr:
        """The log of the Jacobian of the change from the parameters to the family's variables."""
        return self.in_theta.log(
            sympy.Mul(*map(derivative, self.named.variables, self.named.owners))
        )

    @cached_property
    def inverses(self) -> Exprs:
        """For each of the family's variables, its owner as a function of `PSI`."""
        return tuple(
            invert(new, name, PSI)
            for new, name in zip(self.named.variables, self.named.owners, strict=True)
        )

    def original(self, values: Exprs) -> Exprs:
        """The parameters, in their own order, at which the family's variables take `values`."""
        solved = dict(
            zip(
                self.named.owners,
                map(invert, self.named.variables, self.named.owners, values),
                strict=True,
            )
        )
        return tuple(shortest(solved[name]) for name in self.model.parameters)

    def member(self, log_density: Expr, *, given_data: bool = False) -> Exprs | None:
        """The family's parameters for a density of its variables, if that is in the family."""
        family, variables = self.named.family, self.named.variables
        if (found := self.in_theta.combination(log_density, family.basis(*variables))) is None:
            return None
        exponents = [*found[:-1], *[S.Zero] * (family is families.PARETO)]
        if given_data:
            exponents = [own + more for own, more in zip(self.exponents, exponents, strict=True)]
        parameters = family.normalised(exponents)
        return None if S.NaN in parameters else tuple(map(shortest, parameters))

    @cached_property
    def kernel(self) -> Exprs | None:
        """The family's parameters for the likelihood normalised over the model's own."""
        return self.member(-self.log_jacobian, given_data=True)

    def range_of(self, parameter: Symbol) -> tuple[float, float]:
        """The ends of a parameter's range, which must be numbers."""
        lower, upper = map(value, self.model.space.sets[parameter].ends)
        return lower, upper

    def range_under(self, parameter: Symbol, member: Exprs) -> Set:
        """Where a member of the named family puts a parameter: a Pareto one sets a bound."""
        where = self.model.space.sets[parameter]
        for bound in self.form.bounds:
            [end] = self.original(member[1:])
            where = where._replace(lower=end) if bound.above else where._replace(upper=end)
        return where

    def log_density_of_parameters(self, member: Exprs) -> Expr:
        """The log density of the model's own parameters under a member of the named family."""
        family, variables = self.named.family, self.named.variables
        normaliser = Algebra(self.space(*member), []).log(family.normaliser(*member))
        return family.log_kernel(*variables, *member) - normaliser + self.log_jacobian

    @cached_property
    def prior_weight(self) -> Expr | None:
        """w in: posterior mean = w × prior mean + (1 − w) × estimate, for the first variable."""
        weight = self.match and self.match.family.weight
        return weight(*self.prior, *self.exponents) if weight else None

    def log_evidence(self, prior: Exprs) -> Expr:
        """The log of ∫ kernel × prior, for a prior in the named family."""
        normaliser = self.named.family.normaliser
        after, before = normaliser(*self.updated(prior)), normaliser(*prior)
        space = self.space(*prior)
        algebra = Algebra(space, [])
        return algebra.log(after) - algebra.log(before)

    def conditions(self, family: Family, parameters: Exprs) -> list[Expr]:
        """What the statistics must satisfy for a member to be proper, given any data at all."""
        return self.inequalities(family.positive(parameters))

    def inequalities(self, positives: Iterable[Expr]) -> list[Expr]:
        """The statements that these are positive, put plainly, without those that must hold.

        If one of them cannot hold, the list is just `false`.
        """
        exprs = list(positives)
        space = self.space(*exprs)
        doubtful = (self._doubtful(expr, space) for expr in exprs)
        if not all(map(self._is_possible, exprs)):
            return [S.false]
        return list(dict.fromkeys(_inequality(e, space) for e in doubtful if not self.is_sure(e)))

    def _is_possible(self, expr: Expr) -> bool:
        """Whether `expr` is positive for any data tried: one observation, a few, or very many."""
        space = self.space(expr)
        alone = expr.xreplace({self.n: S.One, **self.sufficient})
        return bool((space.values(expr) > 0).any() or (space.values(alone) > 0).any())

    def _doubtful(self, expr: Expr, space: Space) -> Expr:
        """`expr` without its factors that are positive whatever the data."""
        if expr.is_number:
            return expr
        data = (*self.sums, *self.extremes)
        pairs = [factor.as_base_exp() for factor in sympy.Mul.make_args(sympy.factor_terms(expr))]
        may_vanish = [b**e for b, e in pairs if b.has(*data, Add) and not e.is_negative]
        kept = sympy.Mul(*may_vanish)
        return kept if space.sign(expr / kept) > 0 else -kept if space.sign(expr / kept) else expr

    def is_sure(self, expr: Expr) -> bool:
        """Whether `expr` is positive whatever the data, even if they all lie at an end."""
        space = self.space(expr)
        # In T + 1 and n − T + 1 the floor is what is left with no data; T − n has none.
        # It is a symbol with the value 0, since SymPy fails on max(β, log 0).
        space.points[zero := sympy.Dummy()] = np.zeros(1)
        floor = expr.xreplace(dict.fromkeys((self.n, *self.sums, *self.extremes), zero))
        if not expr.has(*self.sums, *self.extremes):
            floor = expr
        least, gain = space.values(floor)[:MODERATE], space.values(expr - floor)
        return bool((least > 0).all() and space.sign(floor) > 0 and not (gain < -1e-9).any())

    def _matched(self) -> Match | None:
        log_likelihood, bounds = total(self.form.terms), self.form.bounds
        if not bounds:
            return next(recognise(log_likelihood, self.in_theta, families.CONJUGATE), None)
        if len(bounds) > 1 or (bounds[0].end,) != self.model.parameters:
            return None
        theta, above, term = bounds[0]
        for match in recognise(log_likelihood, self.in_theta, [families.PARETO]):
            if (self.model.space.direction(match.variables[0], theta) > 0) == above:
                least = match.variables[0].xreplace({theta: term})
                return match._replace(exponents=(*match.exponents, least))
        return None


def _range(term: Expr, space: Space) -> Set:
    """Where a sum of values of `term` lies, as far as its sign and its wholeness go."""
    if space.sign(term) <= 0:
        return REAL
    is_whole = space.sets[X].is_discrete and space.is_whole(term)
    return Set(S.Zero, sympy.oo, step=S.One) if is_whole else POSITIVE


def _inequality(positive: Expr, space: Space) -> Expr:
    """positive > 0, with its numbers moved to the right: n/2 − 1 > 0 is n ≥ 3."""
    constant, rest = positive.as_coeff_Add()
    slope, rest = rest.as_content_primitive()
    counts = all(space.sets[name].step == 1 for name in variables_of(rest))
    if counts and space.is_whole(rest):
        return sympy.Ge(rest, sympy.floor(-constant / slope) + 1, evaluate=False)
    if rest.could_extract_minus_sign() and not rest.is_Add:
        return sympy.Lt(-rest, constant / slope, evaluate=False)
    return sympy.Gt(rest, -constant / slope, evaluate=False)

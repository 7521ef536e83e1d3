"""The conjugate analysis of a model, in n, the statistics and the prior's parameters."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import permutations

import numpy as np
import sympy
from sympy import Add, Expr, S

from raiffa._typing import Array
from raiffa.symbolic.conjugacy import families
from raiffa.symbolic.conjugacy.exponential_form import exponential_form
from raiffa.symbolic.conjugacy.families import Exprs, Family
from raiffa.symbolic.conjugacy.model import Model, X
from raiffa.symbolic.conjugacy.recognition import Match, recognise
from raiffa.symbolic.expressions.algebra import Algebra
from raiffa.symbolic.expressions.calculus import PSI, derivative, invert
from raiffa.symbolic.expressions.evaluation import evaluate
from raiffa.symbolic.expressions.simplification import shortest, total
from raiffa.symbolic.expressions.space import MODERATE, Space
from raiffa.text.mathematics import variables_of
from raiffa.text.sets import POSITIVE, REAL, Set

_COUNT = Set(S.One, sympy.oo, (True, False), step=S.One)
_OTHER_LETTER = {"T": "U", "M": "X", "a": "c", "w": "q", "psi": "eta"}


class Analysis:
    """Everything that follows from a model, each part worked out when it is first wanted.

    `sums` and `extremes` are the symbols of the statistics, in the order of the form's
    `statistics` and `edges`. `match` reads one observation's likelihood as a named kernel, or is
    None. The parts that speak of a prior need a match.
    """

    def __init__(self, model: Model) -> None:
        self.model, self.form = model, exponential_form(model)
        self.in_theta = Algebra(model.space, model.parameters)
        self.in_x = Algebra(model.space, [X])
        self.n = self.fresh("n", "N")
        self.sums = self.numbered("T", len(self.form.statistics))
        self.extremes = self.numbered("M", len(self.form.edges))
        self.match = None if self.form.mixed else self._matched()

    def fresh(self, *names: str) -> Expr:
        """A symbol with the first of these names that the model has not taken."""
        stem = names[0].partition("_")[0]
        taken = {_spelled(name.name) for name in self.model.space.sets}
        spare = (*names, *(f"{stem}_{index}" for index in (0, *range(10, 20))))
        return sympy.Symbol(next(name for name in spare if name not in taken))

    def numbered(self, letter: str, count: int) -> Exprs:
        names = [letter] if count == 1 else [f"{letter}_{i + 1}" for i in range(count)]
        return tuple(
            self.fresh(name, name.replace(letter, _OTHER_LETTER[letter])) for name in names
        )

    def summed(self, term: Expr) -> Expr:
        """The sum over the observations of a function of x that the statistics span."""
        weights = self.in_x.combination(term, self.form.statistics)
        assert weights is not None
        return Add(*(w * s for w, s in zip(weights, (*self.sums, self.n), strict=True)))

    def space(self, *exprs: Expr) -> Space:
        """The model's space with the statistics, and any new symbols in `exprs` as positive."""
        form, space, other = self.form, self.model.space, sympy.Dummy("x")
        # The sums are those of possible data, so that T − n, say, keeps its sign.
        sums = (u + (self.n - 1) * u.xreplace({X: other}) for u in form.statistics)
        terms = (*form.statistics, *(edge.term for edge in form.edges))
        names = (*self.sums, *self.extremes)
        sets = space.sets | {other: space.sets[X], self.n: _COUNT}
        sets |= {name: _range(term, space) for name, term in zip(names, terms, strict=True)}
        new = sorted(set().union(*map(variables_of, exprs)) - set(sets), key=str)
        return Space(sets | dict.fromkeys(new, POSITIVE), dict(zip(self.sums, sums, strict=True)))

    @cached_property
    def log_kernel(self) -> Expr:
        """The log-likelihood of n observations, without what is free of the parameters."""
        return total({t: self.summed(c) for t, c in self.form.terms.items() if t != 1})

    @cached_property
    def log_jacobian(self) -> Expr:
        """The log of the prior that is flat in two natural parameters; 0 for any other number."""
        natural, parameters = self.form.natural, self.model.parameters
        if not len(natural) == len(parameters) == 2:
            return S.Zero
        (p, q), (r, s) = ([derivative(phi, name) for name in parameters] for phi in natural)
        return self.in_theta.simplified(self.in_theta.log(shortest(p * s - q * r)), constant=False)

    @cached_property
    def gaussian(self) -> Match | None:
        """The kernel as a Gaussian one, even if the range of its mean denies it that name."""
        if self.match or self.form.edges:
            named = (families.NORMAL, families.NORMAL_INVERSE_GAMMA)
            return self.match if self.match and self.match.family in named else None
        readings = recognise(total(self.form.terms), self.in_theta, families.CUT_GAUSSIAN)
        return next((m for m in readings if self.model.space.sign(m.exponents[1]) > 0), None)

    @cached_property
    def named(self) -> Match:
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
        return tuple(map(self.fresh, self.named.family.letters))

    @cached_property
    def posterior(self) -> Exprs:
        return self.updated(self.prior)

    def updated(self, prior: Exprs) -> Exprs:
        """The posterior's parameters, for a prior in the named family."""
        return self.named.family.update(*prior, *self.exponents)

    @cached_property
    def natural_hyperparameters(self) -> Exprs | None:
        """The imagined sums and count whose likelihood is the prior, if every prior has them."""
        family, variables = self.named[:2]
        algebra = Algebra(self.space(*self.prior), self.model.parameters)
        basis = (*self.form.natural, -self.form.log_normaliser)
        found = algebra.combination(family.log_kernel(*variables, *self.prior), basis)
        return None if found is None else tuple(map(shortest, found[:-1]))

    @cached_property
    def log_stretch(self) -> Expr:
        """The log of the Jacobian of the change from the parameters to the family's variables."""
        return self.in_theta.log(sympy.Mul(*map(derivative, *self.named[1:3])))

    @cached_property
    def inverses(self) -> Exprs:
        """For each of the family's variables, its owner as a function of `PSI`."""
        return tuple(invert(new, name, PSI) for new, name in zip(*self.named[1:3], strict=True))

    def original(self, values: Exprs) -> Exprs:
        """The parameters, in their own order, at which the family's variables take `values`."""
        solved = dict(zip(self.named.owners, map(invert, *self.named[1:3], values), strict=True))
        return tuple(shortest(solved[name]) for name in self.model.parameters)

    def member(self, log_density: Expr, *, given_data: bool = False) -> Exprs | None:
        """The family's parameters for a density of its variables, if that is in the family."""
        family, variables = self.named[:2]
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
        return self.member(-self.log_stretch, given_data=True)

    def range_of(self, parameter: Expr) -> tuple[float, float]:
        lower, upper = (evaluate(end, {}) for end in self.model.space.sets[parameter][:2])
        return lower, upper

    @cached_property
    def mle(self) -> Exprs | None:
        """The maximum likelihood estimate of each parameter, if it has a closed form."""
        if self.match is not None:
            return self.original(tuple(map(shortest, self.match.family.mode(*self.exponents))))
        form, parameters = self.form, self.model.parameters
        found = dict(self._bounds_reached())
        free = [name for name in parameters if name not in found]
        is_regular = not (form.mixed or any(self.model.space.sets[n].is_discrete for n in free))
        if not is_regular or len(form.natural) != len(free) or (form.edges and not found):
            return None
        for order in permutations(free):
            roots = _stationary_point(self.log_kernel.xreplace(found), order)
            if roots is not None and self._is_in_range(roots):
                return tuple((found | roots)[name] for name in parameters)
        return None

    def _bounds_reached(self) -> Iterator[tuple[Expr, Expr]]:
        """Each parameter whose likelihood rises all the way to an extreme, with that extreme."""
        for (bound, above, _), extreme in zip(self.form.edges, self.extremes, strict=True):
            if bound in self.model.parameters:
                slope = derivative(total(self.form.terms), bound)
                if self.model.space.sign(slope) == 1 - 2 * above:
                    yield bound, extreme

    def _is_in_range(self, roots: dict[Expr, Expr]) -> bool:
        """Whether the fewest rows keep the roots in range. More rows only average those."""
        rows = [X, *(sympy.Dummy() for _ in self.model.parameters[1:])]
        space = self.model.space.including(dict.fromkeys(rows, self.model.support))

        def over(combine: Callable[..., Array], term: Expr) -> Array:
            return combine([space.values(term.xreplace({X: row})) for row in rows], axis=0)

        values = {**space.points, self.n: float(len(rows))}
        for name, term in zip(self.sums, self.form.statistics, strict=True):
            values[name] = over(np.sum, term)
        for name, edge in zip(self.extremes, self.form.edges, strict=True):
            values[name] = over(np.max if edge.above else np.min, edge.term)
        for name, root in roots.items():
            at, (lower, upper) = evaluate(root, values), map(space.values, space.sets[name][:2])
            if ((at < lower) | (at > upper))[:MODERATE].any():
                return False
        return True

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
        """What the statistics must satisfy for a law to be proper, given any data at all."""
        return self.inequalities(family.positive(parameters))

    def inequalities(self, positives: Iterable[Expr]) -> list[Expr]:
        """The statements that these are positive, put plainly, bar those that must hold."""
        exprs = list(positives)
        space = self.space(*exprs)
        doubtful = (self._doubtful(expr, space) for expr in exprs)
        found = list(dict.fromkeys(_inequality(e, space) for e in doubtful if not self.is_sure(e)))
        return [S.false] if S.false in found else found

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
        log_likelihood, edges = total(self.form.terms), self.form.edges
        if not edges:
            return next(recognise(log_likelihood, self.in_theta, families.CONJUGATE), None)
        if len(edges) > 1 or (edges[0].bound,) != self.model.parameters:
            return None
        theta, above, term = edges[0]
        for match in recognise(log_likelihood, self.in_theta, [families.PARETO]):
            if (self.model.space.direction(match.variables[0], theta) > 0) == above:
                least = match.variables[0].xreplace({theta: term})
                return match._replace(exponents=(*match.exponents, least))
        return None


def _stationary_point(log_kernel: Expr, order: Sequence[Expr]) -> dict[Expr, Expr] | None:
    """Where all the scores are zero, if they can be solved one by one in this order."""
    roots: dict[Expr, Expr] = {}
    for name in order:
        root = invert(derivative(log_kernel, name).xreplace(roots), name, S.Zero)
        if root is None or root.has(name):
            return None
        roots = {known: value.xreplace({name: root}) for known, value in roots.items()}
        roots[name] = shortest(root)
    return {name: shortest(root) for name, root in roots.items()}


def _range(term: Expr, space: Space) -> Set:
    """Where a sum of values of `term` lies, as far as its sign and its wholeness go."""
    if space.sign(term) <= 0:
        return REAL
    is_whole = space.sets[X].is_discrete and space.is_whole(term)
    return Set(S.Zero, sympy.oo, step=S.One) if is_whole else POSITIVE


def _inequality(positive: Expr, space: Space) -> Expr:
    """positive > 0, with its numbers moved to the right: n/2 − 1 > 0 is n ≥ 3."""
    if positive.is_number:
        return positive > 0
    constant, rest = positive.as_coeff_Add()
    slope, rest = rest.as_content_primitive()
    counts = all(space.sets[name].step == 1 for name in variables_of(rest))
    if counts and space.is_whole(rest):
        return sympy.Ge(rest, sympy.floor(-constant / slope) + 1, evaluate=False)
    if rest.could_extract_minus_sign() and not rest.is_Add:
        return sympy.Lt(-rest, constant / slope, evaluate=False)
    return sympy.Gt(rest, -constant / slope, evaluate=False)


def _spelled(name: str) -> str:
    return {"α": "alpha", "β": "beta", "ψ": "psi"}.get(name, name)

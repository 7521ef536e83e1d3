"""The letters in which a model's solutions are written, and phrases that they share."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

import sympy
from sympy import Add, Expr, S, Symbol

from raiffa.symbolic.conjugacy import families
from raiffa.symbolic.conjugacy.analysis import Analysis
from raiffa.symbolic.conjugacy.exponential_form import is_among
from raiffa.symbolic.conjugacy.families import Exprs
from raiffa.symbolic.conjugacy.model import X
from raiffa.symbolic.conjugacy.update import Update
from raiffa.symbolic.expressions.algebra import Algebra
from raiffa.symbolic.expressions.simplification import antilog, shortest
from raiffa.symbolic.typesetting.notation import DENSITY_LETTER, TEXT
from raiffa.symbolic.typesetting.steps import (
    Math,
    Part,
    Ratio,
    Words,
    equations,
    listed,
    side_by_side,
)
from raiffa.text.symbols import squares, stem

XI = Symbol("x_i")

_LONGEST_FORMULA = 110
_SIGMA = Symbol("sigma")
# The built-in models spell out some names, since `fit` takes them as keywords.
_TEXTBOOK = {"trials": Symbol("m"), "standard_error": _SIGMA, "v": _SIGMA**2}


class Setting:
    """An analysis, with a textbook's notation for it.

    Attributes:
        keywords: a built-in likelihood's own names for its parameters, if the model is one.
        aliases: how some symbols are written, such as σ² for v.
        statistics: the sufficient statistics as they are shown, each with its definition: x̄ and
            S = Σ(x − x̄)² for a Gaussian kernel, a count for each category, and otherwise the sums.
        counts: where those are shown for every category, the indicator that each is the sum of.
        averaged: for a Gaussian kernel, the function of x whose `mean` and `squares` are shown.
        changes: the letter for each function of a parameter in which the family is named.
        variables: the named family's variables, with a letter for each that is not a parameter.
    """

    def __init__(self, a: Analysis, keywords: Sequence[str] = ()) -> None:
        self.a, self.keywords = a, keywords
        self._symbols = own = (*a.model.parameters, *a.model.constants)
        self.aliases = squares(own)
        if keywords:
            self.aliases |= {name: _TEXTBOOK[name.name] for name in own if name.name in _TEXTBOOK}
        if "p" in map(stem, own):
            self.aliases[DENSITY_LETTER] = Symbol("pi")
        self.theta = listed(a.model.parameters)
        self.averaged, self.mean, self.squares = self._averaged(), Symbol("xbar"), a.fresh("S", "Q")
        self._substitution: dict[Symbol, Expr] = {}
        self.statistics = {name: summed(a.sufficient[name]) for name in a.sums}
        for name, bound in zip(a.extremes, a.form.bounds, strict=True):
            self.statistics[name] = over_rows("max" if bound.above else "min", bound.term)
        if self.averaged is not None:
            self._use_mean_and_squares(self.averaged)
        self.counts: dict[Symbol, Expr] = {}
        self._use_all_counts()
        variables = a.match.variables if a.match else a.model.parameters
        changed = [v for v in variables if not v.is_Symbol]
        self.changes = dict(zip(a.numbered("psi", len(changed)), changed, strict=True))
        letters = {variable: letter for letter, variable in self.changes.items()}
        self.variables: Exprs = tuple(letters.get(v, v) for v in variables)
        self.aliases |= {
            k: v for k, v in self.changes.items() if v.is_Pow and v.base.is_Symbol and v.exp == 2
        }

    def _averaged(self) -> Expr | None:
        """The function of x whose mean and spread are all that a Gaussian kernel needs."""
        a = self.a
        if a.form.mixed or a.gaussian is None or a.gaussian.exponents[1].has(X):
            return None
        y = a.form.statistics[0]
        is_enough = all(a.in_x.combination(u, [y, y**2]) for u in a.form.statistics)
        return y if is_enough and a.in_x.combination(a.gaussian.centre, [y]) else None

    def _use_mean_and_squares(self, y: Expr) -> None:
        a, row = self.a, XI if y == X else Symbol("y_i")
        self.mean = self.mean if y == X else Symbol("ybar")
        totals = a.n * self.mean, self.squares + a.n * self.mean**2, a.n
        for name in a.sums:
            weights = a.in_x.combination(a.sufficient[name], [y, y**2]) or []
            self._substitution[name] = Add(*(w * t for w, t in zip(weights, totals, strict=True)))
        self.statistics = {} if y == X else {row: Math("{}", y.xreplace({X: XI}))}
        self.statistics[self.mean] = Ratio(Math("∑ {}", row), a.n)
        if len(a.sums) > 1:
            self.statistics[self.squares] = Math("∑ ({} − {})²", row, self.mean)

    def _use_all_counts(self) -> None:
        """Name the last category's counts too, in place of n less all the others."""
        a, rest = self.a, self.a.form.categories[-1:]
        if len(a.form.categories) > 2 and len(rest[0]) <= 3:
            names = [a.count_symbol(is_among([point]), X) for point in rest[0]]
            if all(name.name.startswith("n_") for name in (*a.sums, *names)):
                counts = a.sufficient | {
                    n: is_among([p]) for n, p in zip(names, rest[0], strict=True)
                }
                self.counts = dict(sorted(counts.items(), key=lambda item: int(item[0].name[2:])))
                self._substitution[a.n] = Add(*self.counts)
                self.statistics = {Symbol("n_k"): Math("∑ I({} = k)", XI)}

    def shown(self, expr: Expr) -> Expr:
        """A formula in the statistics that are shown."""
        if self.a.n in self._substitution:
            return min(expr, shortest(expr.xreplace(self._substitution)), key=sympy.count_ops)
        return shortest(expr.xreplace(self._substitution)) if self._substitution else expr

    def shown_condition(self, condition: Expr) -> Expr:
        """The same for an inequality."""
        return (
            condition.func(self.shown(condition.lhs), condition.rhs)
            if condition.args
            else condition
        )

    @property
    def definitions_of_sums(self) -> list[Math]:
        """For a step in the plain sums, those that `statistics` has not defined."""
        hidden = [] if self.counts else [t for t in self.a.sums if t not in self.statistics]
        return side_by_side(equations(hidden, (summed(self.a.sufficient[t]) for t in hidden)))

    @property
    def definitions_of_letters(self) -> list[Math]:
        """What each letter for a changed variable stands for, unless it is written as that."""
        letters = {letter: v for letter, v in self.changes.items() if letter not in self.aliases}
        return side_by_side(equations(letters, letters.values()))

    @cached_property
    def update(self) -> Update:
        return Update(self.a)

    @cached_property
    def posterior(self) -> Exprs:
        """The values of the updated letters."""
        if self.averaged is None:
            return tuple(map(self.shown, self.update.values))
        return self.a.named.family.update(*self.a.prior, *map(self.shown, self.a.exponents))

    @cached_property
    def likelihood(self) -> Expr:
        """Of n observations, without the factors that are free of the parameters."""
        a = self.a
        if a.gaussian and self.averaged is not None:
            return self._gaussian_kernel(a.gaussian.variables)
        return antilog(a.log_kernel.xreplace(self._substitution))

    @cached_property
    def likelihood_in_variables(self) -> Expr:
        """The same, in the letters of the named family's variables."""
        if not self.changes or self.a.form.bounds:
            return self.likelihood
        if self.averaged is not None:
            return self._gaussian_kernel(self.variables)
        pairs = zip(self.a.exponents, self.a.named.family.basis(*self.variables), strict=True)
        return antilog(Add(*(self.shown(exponent) * term for exponent, term in pairs)))

    def _gaussian_kernel(self, variables: Exprs) -> Expr:
        """With the square completed about the mean."""
        assert self.a.gaussian is not None
        total, weight, *spread = (self.shown(self.a.summed(e)) for e in self.a.gaussian.exponents)
        distance = weight * (shortest(total / weight) - variables[0]) ** 2
        if not spread:
            return sympy.exp(-distance / 2)
        residual = shortest(2 * spread[1] - total**2 / weight)
        return variables[1] ** -spread[0] * sympy.exp(-(residual + distance) / variables[1] / 2)

    def kernel(self, letters: Exprs) -> Expr:
        """The conjugate density with these parameters, without its normalising constant."""
        family, update = self.a.named.family, self.update
        if update.is_bound_on_parameter:
            log_kernel = family.log_kernel(*self.a.named.variables, *letters) + self.a.log_jacobian
            algebra = Algebra(update.space, self.a.model.parameters)
            return antilog(algebra.simplified(log_kernel, constant=False))
        if family is families.NORMAL:
            return sympy.exp(-((self.variables[0] - letters[0]) ** 2) / (2 * letters[1]))
        return antilog(family.log_kernel(*self.variables, *letters))

    def bounds(self, limits: Iterable[Expr] | None = None) -> Math:
        """The bounds that the extremes, or other `limits`, set: to follow a formula."""
        pairs = zip(self.a.form.bounds, self.a.extremes if limits is None else limits, strict=False)
        return listed(
            (Math(",  {} ≥ {}" if b.above else ",  {} ≤ {}", b.end, m) for b, m in pairs), ""
        )

    @property
    def names(self) -> Mapping[str, Expr]:
        """What a further formula may call the parameters and constants."""
        names = dict(zip(self.keywords, self.a.model.parameters, strict=False))
        for name in self._symbols:
            base, power = self.aliases.get(name, name).as_base_exp()
            names |= {base.name: name ** (1 / power), name.name: name}
        return names

    def provided(self, positive: Iterable[Expr]) -> Math:
        """The conditions that these be positive, to follow a formula."""
        conditions = self.a.inequalities(positive)
        return Math("{}{}", Words(" if "), all_of(conditions)) if conditions else Math("")


def over_rows(operation: str, term: Expr) -> Math:
    """A sum, a product or an extreme of a function of x, over the observations."""
    return Math(operation + (" ({})" if term.is_Add else " {}"), term.xreplace({X: XI}))


def summed(term: Expr) -> Math:
    return over_rows("∑", term)


def given_data(*variables: Part) -> Math:
    return Math("{} | data", listed(variables))


def all_of(parts: Sequence[Part]) -> Math:
    """Parts with commas between, and `and` before the last."""
    *leading, last = parts
    return Math("{}{}{}", listed(leading), Words(" and "), last) if leading else Math("{}", last)


def is_short(*exprs: Expr) -> bool:
    """Whether some formulas fit a line."""
    return sum(len(TEXT.write(expr)) for expr in exprs) <= _LONGEST_FORMULA


def as_power(a: Analysis, constant: Expr) -> tuple[Expr, Expr]:
    """A base that is no root or reciprocal, and its exponent: 1/√(2π) is 2π to the power −½."""
    has_root = any(abs(power.exp) == S.Half for power in constant.atoms(sympy.Pow))
    power = (-1 if a.model.space.sign(1 - constant) > 0 else 1) / S(1 + has_root)
    above, below = (base := constant ** (1 / power)).as_numer_denom()
    return (below, -power) if above == 1 != below else (base, power)

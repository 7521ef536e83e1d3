"""The letters in which a model's solutions are written."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

import sympy
from sympy import Add, Expr, Symbol

from raiffa.symbolic.conjugacy import families
from raiffa.symbolic.conjugacy.analysis import Analysis
from raiffa.symbolic.conjugacy.conditions import inequalities
from raiffa.symbolic.conjugacy.conjugate import ConjugateAnalysis
from raiffa.symbolic.conjugacy.exponential_form import is_among
from raiffa.symbolic.conjugacy.families import Exprs
from raiffa.symbolic.conjugacy.model import X
from raiffa.symbolic.conjugacy.update import Update
from raiffa.symbolic.expressions.algebra import Algebra
from raiffa.symbolic.expressions.simplification import antilog, shortest
from raiffa.symbolic.solutions.phrases import XI, all_of, over_rows, summed
from raiffa.symbolic.typesetting.notation import DENSITY_LETTER
from raiffa.symbolic.typesetting.steps import Math, Ratio, Words, equations, listed, side_by_side
from raiffa.text.symbols import squares, stem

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
        theta: the parameters, as a list to write.
        phi: the letter of the natural parameter.
    """

    def __init__(self, analysis: Analysis, keywords: Sequence[str] = ()) -> None:
        self.analysis, self.keywords = analysis, keywords
        self._symbols = own = (*analysis.parameters, *analysis.model.constants)
        self.aliases = squares(own)
        if keywords:
            self.aliases |= {name: _TEXTBOOK[name.name] for name in own if name.name in _TEXTBOOK}
        if "p" in map(stem, own):
            self.aliases[DENSITY_LETTER] = Symbol("pi")
        self.theta = listed(analysis.parameters)
        self.phi = analysis.new_symbol("phi", "eta")
        self.averaged = self._averaged()
        self.mean = Symbol("xbar")
        self.squares = analysis.new_symbol("S", "Q")
        self._substitution: dict[Symbol, Expr] = {}
        self.statistics = {name: summed(analysis.sufficient[name]) for name in analysis.sums}
        for name, bound in zip(analysis.extremes, analysis.form.bounds, strict=True):
            self.statistics[name] = over_rows("max" if bound.above else "min", bound.term)
        if self.averaged is not None:
            self._use_mean_and_squares(self.averaged)
        self.counts: dict[Symbol, Expr] = {}
        self._use_all_counts()

    def _averaged(self) -> Expr | None:
        """The function of x whose mean and spread are all that a Gaussian kernel needs."""
        analysis = self.analysis
        gaussian = None if analysis.form.mixed else analysis.gaussian
        if gaussian is None or gaussian.exponents[1].has(X):
            return None
        y = analysis.form.statistics[0]
        is_enough = all(analysis.in_x.combination(u, [y, y**2]) for u in analysis.form.statistics)
        return y if is_enough and analysis.in_x.combination(gaussian.centre, [y]) else None

    def _use_mean_and_squares(self, y: Expr) -> None:
        """Show the mean of y and its sum of squared deviations, in place of the raw sums."""
        analysis, row = self.analysis, XI if y == X else Symbol("y_i")
        self.mean = self.mean if y == X else Symbol("ybar")
        totals = analysis.n * self.mean, self.squares + analysis.n * self.mean**2, analysis.n
        for name in analysis.sums:
            weights = analysis.in_x.combination(analysis.sufficient[name], [y, y**2]) or []
            self._substitution[name] = Add(*(w * t for w, t in zip(weights, totals, strict=True)))
        self.statistics = {} if y == X else {row: Math("{}", y.xreplace({X: XI}))}
        self.statistics[self.mean] = Ratio(Math("∑ {}", row), analysis.n)
        if len(analysis.sums) > 1:
            self.statistics[self.squares] = Math("∑ ({} − {})²", row, self.mean)

    def _use_all_counts(self) -> None:
        """Name the last category's counts too, so that none is written as n less the others."""
        analysis, categories = self.analysis, self.analysis.form.categories
        if len(categories) <= 2 or len(categories[-1]) > 3:
            return
        indicators = [is_among([point]) for point in categories[-1]]
        counts = analysis.sufficient | {analysis.count_symbol(each, X): each for each in indicators}
        if all(name.name.startswith("n_") for name in counts):
            self.counts = dict(sorted(counts.items(), key=lambda item: int(item[0].name[2:])))
            self._substitution[analysis.n] = Add(*self.counts)
            self.statistics = {Symbol("n_k"): Math("∑ I({} = k)", XI)}

    def shown(self, expr: Expr) -> Expr:
        """A formula in the statistics that are shown."""
        if self.analysis.n in self._substitution:
            return min(expr, shortest(expr.xreplace(self._substitution)), key=sympy.count_ops)
        return shortest(expr.xreplace(self._substitution)) if self._substitution else expr

    def shown_condition(self, condition: Expr) -> Expr:
        """The same for an inequality."""
        if not condition.args:
            return condition
        return condition.func(self.shown(condition.lhs), condition.rhs)

    @property
    def definitions_of_sums(self) -> list[Math]:
        """For a step in the plain sums, those that `statistics` has not defined."""
        hidden = [] if self.counts else [t for t in self.analysis.sums if t not in self.statistics]
        definitions = (summed(self.analysis.sufficient[name]) for name in hidden)
        return side_by_side(equations(hidden, definitions))

    @cached_property
    def likelihood(self) -> Expr:
        """Of n observations, without the factors that are free of the parameters."""
        analysis = self.analysis
        if analysis.gaussian and self.averaged is not None:
            return self._gaussian_kernel(analysis.gaussian.variables)
        return antilog(analysis.log_kernel.xreplace(self._substitution))

    def _gaussian_kernel(self, variables: Exprs) -> Expr:
        """The likelihood in these variables, with the square completed about the mean."""
        assert self.analysis.gaussian is not None
        exponents = map(self.analysis.summed, self.analysis.gaussian.exponents)
        total, weight, *spread = map(self.shown, exponents)
        distance = weight * (shortest(total / weight) - variables[0]) ** 2
        if not spread:
            return sympy.exp(-distance / 2)
        residual = shortest(2 * spread[1] - total**2 / weight)
        return variables[1] ** -spread[0] * sympy.exp(-(residual + distance) / variables[1] / 2)

    def bounds(self, limits: Iterable[Expr] | None = None) -> Math:
        """The bounds that the extremes, or other `limits`, set: to follow a formula."""
        limits = self.analysis.extremes if limits is None else limits
        pairs = zip(self.analysis.form.bounds, limits, strict=False)
        return listed(
            (Math(",  {} ≥ {}" if b.above else ",  {} ≤ {}", b.end, m) for b, m in pairs), ""
        )

    @property
    def names(self) -> Mapping[str, Expr]:
        """What a further formula may call the parameters and constants."""
        names = dict(zip(self.keywords, self.analysis.parameters, strict=False))
        for name in self._symbols:
            base, power = self.aliases.get(name, name).as_base_exp()
            names |= {base.name: name ** (1 / power), name.name: name}
        return names

    def provided(self, positive: Iterable[Expr]) -> Math:
        """The words `if ...`, with the conditions for these to be positive, if there are any."""
        conditions = inequalities(self.analysis, positive)
        return Math("{}{}", Words(" if "), all_of(conditions)) if conditions else Math("")


class ConjugateSetting(Setting):
    """The setting of a model with a named conjugate family.

    Attributes:
        changes: by its letter, each variable of the family that is a function of a parameter.
        variables: the family's variables, with those letters in place of such functions.
        update: the prior's letters, and what the data make of them.
    """

    analysis: ConjugateAnalysis

    def __init__(self, analysis: ConjugateAnalysis, keywords: Sequence[str] = ()) -> None:
        super().__init__(analysis, keywords)
        self.family, self.update = analysis.family, Update(analysis)
        changed = [variable for variable in analysis.variables if not variable.is_Symbol]
        self.changes = dict(zip(analysis.new_symbols("psi", len(changed)), changed, strict=True))
        letters = {variable: letter for letter, variable in self.changes.items()}
        self.variables: Exprs = tuple(
            letters.get(variable, variable) for variable in analysis.variables
        )
        # A square such as σ² reads better than a letter for it.
        for letter, variable in self.changes.items():
            if variable.is_Pow and variable.base.is_Symbol and variable.exp == 2:
                self.aliases[letter] = variable

    @property
    def definitions_of_letters(self) -> list[Math]:
        """What each letter for a changed variable stands for, unless it is written as that."""
        letters = {letter: v for letter, v in self.changes.items() if letter not in self.aliases}
        return side_by_side(equations(letters, letters.values()))

    @cached_property
    def posterior(self) -> Exprs:
        """The values of the updated letters."""
        if self.averaged is None:
            return tuple(map(self.shown, self.update.values))
        return self.family.update(*self.analysis.prior, *map(self.shown, self.analysis.exponents))

    @cached_property
    def likelihood_in_variables(self) -> Expr:
        """The `likelihood`, in the letters of the named family's variables."""
        if not self.changes or self.analysis.form.bounds:
            return self.likelihood
        if self.averaged is not None:
            return self._gaussian_kernel(self.variables)
        pairs = zip(self.analysis.exponents, self.family.basis(*self.variables), strict=True)
        return antilog(Add(*(self.shown(exponent) * term for exponent, term in pairs)))

    def kernel(self, letters: Exprs) -> Expr:
        """The conjugate density with these parameters, without its normalising constant."""
        family, update = self.family, self.update
        if update.is_bound_on_parameter:
            log_kernel = family.log_kernel(*self.analysis.variables, *letters)
            log_kernel += self.analysis.log_jacobian
            algebra = Algebra(update.space, self.analysis.parameters)
            return antilog(algebra.simplified(log_kernel, constant=False))
        if family is families.NORMAL:
            return sympy.exp(-((self.variables[0] - letters[0]) ** 2) / (2 * letters[1]))
        return antilog(family.log_kernel(*self.variables, *letters))

"""Recognising a kernel as a named family, in the parameter or in a simple function of it."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import permutations, product
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import sympy
from sympy import Expr, Mul, Symbol, exp, log, oo

from raiffa.symbolic.conjugacy.families import PARETO, SCALAR, VON_MISES, Exprs, Family
from raiffa.symbolic.expressions.algebra import Algebra
from raiffa.symbolic.expressions.calculus import derivative, inverse
from raiffa.symbolic.expressions.evaluation import evaluate
from raiffa.symbolic.expressions.simplification import antilog, shortest
from raiffa.symbolic.expressions.space import MODERATE, Space
from raiffa.text.sets import Set


class Match(NamedTuple):
    """A log kernel as Σ exponents × family.basis(*variables) + `rest`, a constant.

    `variables` are the parameters, or simple functions of them. `owners` has the parameter that
    each variable is a function of.
    """

    family: Family
    variables: Exprs
    owners: tuple[Symbol, ...]
    exponents: Exprs
    rest: Expr

    @property
    def normalised(self) -> Exprs:
        """The parameters of the kernel, taken as a density of `variables`."""
        return self.family.normalised(self.exponents)

    @property
    def member(self) -> Exprs:
        """Those parameters in their shortest form."""
        return tuple(map(shortest, self.normalised))

    @property
    def distribution(self) -> Expr:
        """That member by name, such as Gamma(T + 1, n)."""
        return self.family.written(self.member)

    @property
    def positive(self) -> Exprs:
        """What must be positive for that member to be proper."""
        return tuple(self.family.positive(self.normalised))

    @property
    def integral(self) -> Expr:
        """The kernel's integral over `variables`."""
        return antilog(self.rest) * self.family.normaliser(*self.normalised)

    @property
    def is_logistic(self) -> bool:
        """Whether the variable is 1 / (1 + odds), for some function of the parameter."""
        base, exponent = self.variables[0].as_base_exp()
        return bool(base.is_Add and exponent == -1)

    @property
    def centre(self) -> Expr:
        """For a Gaussian kernel, the function of x whose mean is learned."""
        return shortest(self.exponents[0] / self.exponents[1])


def recognise(
    log_kernel: Expr, algebra: Algebra, families: Sequence[Family], *, as_density: bool = False
) -> Iterator[Match]:
    """Each way to recognise a kernel as a named family, those with no change of variable first.

    A likelihood is the same function of any variable. A density takes on the Jacobian.
    """
    space, terms = algebra.space, list(algebra.terms(log_kernel))
    changes = {name: list(_changes(name, terms, space)) for name in algebra.variables}
    covers = cache(lambda new, name, target: _covers(new, name, target, space))
    candidates = [
        (sum(i for i, _ in choice), family, owners, tuple(new for _, new in choice))
        for family in families
        if len(family.ranges) == len(changes)
        for owners in permutations(changes)
        for choice in product(*(enumerate(changes[name]) for name in owners))
    ]
    # Those with the simplest changes of variable come first.
    for _, family, owners, variables in sorted(candidates, key=itemgetter(0)):
        if not all(map(covers, variables, owners, family.ranges)):
            continue
        target = log_kernel
        if as_density:
            target -= algebra.log(Mul(*map(derivative, variables, owners)))
        if found := algebra.combination(target, family.basis(*variables)):
            *exponents, rest = found
            yield Match(family, variables, owners, tuple(exponents), rest)


def named_density(log_density: Expr, variable: Symbol, space: Space) -> Match | None:
    """A density of one variable, known up to a constant, as the kernel of a named family."""
    algebra = Algebra(space, [variable])
    matches = recognise(log_density, algebra, SCALAR, as_density=True)
    # exp(c θ) has the form of a normal kernel, but no mean.
    named = (match for match in matches if not any(p.has(sympy.nan) for p in match.normalised))
    return next(named, None) or _pareto(log_density, variable, algebra)


def _pareto(log_density: Expr, variable: Symbol, algebra: Algebra) -> Match | None:
    """A power of the variable above a positive bound, which is the Pareto's minimum."""
    where = algebra.space.sets[variable]
    if where.is_discrete or where.upper != oo or algebra.space.sign(where.lower) <= 0:
        return None
    if not (found := algebra.combination(log_density, PARETO.basis(variable))):
        return None
    power, rest = found
    return Match(PARETO, (variable,), (variable,), (power, where.lower), rest)


def _changes(name: Symbol, terms: Sequence[Expr], space: Space) -> Iterator[Expr]:
    """The variable itself, then the simple functions of it that its range and its terms suggest."""
    lower, upper = space.sets[name].ends
    found, odds = [name], [exp(-name), name]
    if not (lower.is_infinite or upper.is_infinite):
        found.append((name - lower) / (upper - lower))
    found += [side for side in (name - lower, upper - name) if not side.has(oo, -oo)]
    for part in (part for term in terms for part in sympy.preorder_traversal(term)):
        if part.is_Pow and part.base == name:
            power = space.sign(part.exp) * part.exp
            found.append(name**power)
        elif isinstance(part, exp | sympy.Pow) and not (part.exp / name).has(name):
            found += sorted([part, 1 / part], key=lambda new: -space.direction(new, name))
        elif isinstance(part, log) and part.args[0].is_Add:
            fixed, varying = part.args[0].as_independent(name)
            ratio = [space.magnitude(varying / fixed)] if fixed and varying.has(name) else []
            found, odds = found + ratio, odds + ratio
    found += [name**2, log(name), -log(name), 1 / name, exp(name), exp(-name)]
    found += [1 / (1 + each) for each in odds]
    later = list(space.sets)[list(space.sets).index(name) + 1 :]
    return (new for new in dict.fromkeys(found) if new.count(name) == 1 and not new.has(*later))


def _covers(new: Expr, name: Symbol, target: Set | None, space: Space) -> bool:
    """Whether a function of a variable takes its range one to one onto `target`."""
    source = space.sets[name]
    if target is None:
        return inverse(new, name, space) is not None
    at_ends = ({**space.points, name: space.values(end)} for end in source.ends)
    lower, upper = np.sort([evaluate(new, values) for values in at_ends], axis=0)[:, :MODERATE]
    wanted = float(target.lower), float(target.upper)
    if target is VON_MISES.ranges[0]:
        return new == name and np.allclose(upper - lower, 2 * np.pi)
    fits = np.allclose(lower, wanted[0], atol=1e-14) and np.allclose(upper, wanted[1], rtol=1e-14)
    return fits and not source.is_discrete and inverse(new, name, space) is not None


class Student(NamedTuple):
    """The kernel (1 + (x − location)² / (df × squared_scale))^(−(df + 1)/2)."""

    df: Expr
    location: Expr
    squared_scale: Expr


def recognise_student(log_kernel: Expr, x: Symbol, space: Space) -> Student | None:
    """A power of a quadratic as the kernel of Student's t, by completing the square."""
    terms = {term: c for term, c in Algebra(space, [x]).terms(log_kernel).items() if term != 1}
    match list(terms.items()):
        case [(log(args=(inner,)), power)] if (
            inner.is_polynomial(x) and sympy.degree(inner, x) == 2
        ):
            square, slope, constant = inner.as_poly(x).all_coeffs()
            df, location = shortest(-2 * power - 1), shortest(-slope / (2 * square))
            return Student(df, location, shortest((constant / square - location**2) / df))
    return None

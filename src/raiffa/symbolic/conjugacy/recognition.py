"""Reading a kernel as a named family, in the parameter or in a simple function of it."""

from collections.abc import Iterator, Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np
import sympy
from sympy import Expr, Mul, exp, log, oo

from raiffa.symbolic.conjugacy.families import SCALAR, VON_MISES, Exprs, Family
from raiffa.symbolic.expressions.algebra import Algebra
from raiffa.symbolic.expressions.calculus import derivative, inverse
from raiffa.symbolic.expressions.evaluation import evaluate
from raiffa.symbolic.expressions.simplification import antilog
from raiffa.symbolic.expressions.space import MODERATE, Space
from raiffa.text.sets import Set


class Match(NamedTuple):
    """A log kernel as Σ exponents × family.basis(*variables) + `rest`, a constant.

    `variables` are the parameters, or simple functions of them, and `owners` says whose.
    """

    family: Family
    variables: Exprs
    owners: Exprs
    exponents: Exprs
    rest: Expr

    @property
    def normalised(self) -> Exprs:
        """The parameters of the kernel, taken as a density of `variables`."""
        return self.family.normalised(self.exponents)


def recognise(
    log_kernel: Expr,
    algebra: Algebra,
    families: Sequence[Family],
    *,
    as_density: bool = False,
) -> Iterator[Match]:
    """Each way to read a kernel as a named family, those with no change of variable first.

    A likelihood is the same function of any variable. A density takes on the Jacobian.
    """
    space, terms = algebra.space, list(algebra.terms(log_kernel))
    changes = {name: list(_changes(name, terms, space)) for name in algebra.variables}
    readings = [
        (family, owners, variables)
        for family in families
        if len(family.ranges) == len(changes)
        for owners in permutations(changes)
        for variables in _onto(family.ranges, owners, changes, space)
    ]
    readings.sort(key=lambda r: sum(changes[name].index(v) for name, v in zip(*r[1:], strict=True)))
    for family, owners, variables in readings:
        target = log_kernel
        if as_density:
            target -= algebra.log(Mul(*map(derivative, variables, owners)))
        if found := algebra.combination(target, family.basis(*variables)):
            *exponents, rest = found
            yield Match(family, variables, owners, tuple(exponents), rest)


def integral(log_integrand: Expr, variable: Expr, space: Space) -> tuple[Expr, Match] | None:
    """The integral over the variable's range, if the integrand is the kernel of a named family."""
    algebra = Algebra(space, [variable])
    for match in recognise(log_integrand, algebra, SCALAR, as_density=True):
        return antilog(match.rest) * match.family.normaliser(*match.normalised), match
    return None


def _changes(name: Expr, terms: Sequence[Expr], space: Space) -> Iterator[Expr]:
    """The variable itself, then the simple functions of it that its range and its terms suggest."""
    lower, upper = space.sets[name][:2]
    found = [name]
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
            fixed, moving = part.args[0].as_independent(name)
            found += [space.magnitude(moving / fixed)] if fixed and moving.has(name) else []
    found += [name**2, log(name), -log(name), 1 / name, exp(name), exp(-name)]
    later = list(space.sets)[list(space.sets).index(name) + 1 :]
    return (new for new in dict.fromkeys(found) if new.count(name) == 1 and not new.has(*later))


def _onto(
    ranges: Sequence[Set | None], owners: Exprs, changes: dict[Expr, list[Expr]], space: Space
) -> list[Exprs]:
    """The changes of variable that take each owner's range one to one onto its part of `ranges`."""
    options: list[Exprs] = [()]
    for where, name in zip(ranges, owners, strict=True):
        fitting = [new for new in changes[name] if _covers(new, name, where, space)]
        options = [(*earlier, new) for earlier in options for new in fitting]
    return options


def _covers(new: Expr, name: Expr, target: Set | None, space: Space) -> bool:
    source = space.sets[name]
    if target is None:
        return inverse(new, name, space) is not None
    at_ends = ({**space.points, name: space.values(end)} for end in source[:2])
    lower, upper = np.sort([evaluate(new, values) for values in at_ends], axis=0)[:, :MODERATE]
    wanted = float(target.lower), float(target.upper)
    if target is VON_MISES.ranges[0]:
        return new == name and np.allclose(upper - lower, 2 * np.pi)
    fits = np.allclose(lower, wanted[0], atol=1e-14) and np.allclose(upper, wanted[1], rtol=1e-14)
    return fits and not source.is_discrete and inverse(new, name, space) is not None

"""A sampling model, read from its text and checked to be a density."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import sympy
from sympy import Expr

from raiffa.errors import AccuracyError, InputError
from raiffa.symbolic.conjugacy.recognition import integral
from raiffa.symbolic.expressions.algebra import Algebra
from raiffa.symbolic.expressions.evaluation import evaluate
from raiffa.symbolic.expressions.integration import integrand, is_cut_short, log_mass
from raiffa.symbolic.expressions.simplification import antilog, merged, shortest
from raiffa.symbolic.expressions.space import MODERATE, Space
from raiffa.text.mathematics import number, read_formula, symbol
from raiffa.text.sets import Set, read_set

X = sympy.Symbol("x")

MOST_NAMES = 8
_FEWEST_CHECKS, _CHECKS = 2, 6
_MASS_TOLERANCE = 1e-6


@dataclass(frozen=True)
class Model:
    """The density of `X` on `support`, given learned `parameters` and symbolic `constants`.

    `slack` is how far its total is from 1, as when a constant is typed to a few digits.
    """

    density: Expr
    support: Set
    parameters: tuple[Expr, ...]
    constants: tuple[Expr, ...]
    space: Space
    slack: float = 0.0

    @cached_property
    def log_density(self) -> Expr:
        return Algebra(self.space, self.parameters).log(self.density)


def read_model(
    density: str, support: str, learn: Mapping[str, str], known: Mapping[str, Any]
) -> Model:
    """The model that the arguments of `derive` describe, unless it is not a density."""
    names, sets = read_names(known, learn)
    sets[X] = read_set(support, names)
    formula = read_formula(density, {**names, "x": X})
    parameters = tuple(map(symbol, learn))
    constants = tuple(name for name in sets if name not in (X, *parameters))
    model = Model(formula, sets[X], parameters, constants, checked_space(sets))
    for parameter in parameters:
        if not any(part.has(parameter) for part in (formula, *model.support[:2])):
            raise InputError(f"{parameter} is to be learned, but the density does not depend on it")
    _check_sign(model)
    slack = _checked_slack(model)
    _check_truncation(model)
    return replace(model, slack=slack)


def read_names(
    known: Mapping[str, Any], learn: Mapping[str, str]
) -> tuple[dict[str, Expr], dict[Expr, Set]]:
    """What each name stands for, and the range of each that is a symbol."""
    given = [symbol(name) for name in (*known, *learn)]
    if X in given or len(set(given)) < len(given) or len(given) > MOST_NAMES:
        raise InputError(
            f"parameters and constants need different names, at most {MOST_NAMES} of them, "
            "and none may be x, which is the observation"
        )
    fixed = {name: value for name, value in known.items() if isinstance(value, Real)}
    names = {symbol(name).name: number(float(value)) for name, value in fixed.items()}
    sets = {}
    for name, text in (*known.items(), *learn.items()):
        if name not in fixed:
            sets[symbol(name)] = read_set(text, names)
            names[symbol(name).name] = symbol(name)
    return names, sets


def checked_space(sets: Mapping[Expr, Set]) -> Space:
    """The space of these symbols, unless one of their ranges is empty."""
    space = Space(sets)
    for name, where in sets.items():
        if np.isnan(space.points[name][:MODERATE]).all():
            raise InputError(f"the range of {name}, from {where.lower} to {where.upper}, is empty")
    return space


def _check_sign(model: Model) -> None:
    """The algebra takes the logs of magnitudes, which is right only if this holds."""
    roots = [
        power.base
        for power in model.density.atoms(sympy.Pow)
        if not model.space.is_whole(power.exp)
    ]
    logs = [log.args[0] for log in model.density.atoms(sympy.log)]
    faults = {**dict.fromkeys(roots + logs, "not real"), model.density: "negative"}
    for part, fault in faults.items():
        if (wrong := model.space.negatives(part)).any():
            where = model.space.example(int(wrong.argmax()), list(model.space.sets))
            raise InputError(f"the density is {fault} at {where}: check the support and the ranges")


def _checked_slack(model: Model) -> float:
    """Integrate at several values of the parameters. A few integrals may be too hard to settle."""
    space, masses = model.space, {}
    for row in np.flatnonzero(np.isfinite(space.points[X][:MODERATE])).tolist():
        if (mass := _log_total(model, space, row)) is not None:
            masses[row] = mass
        if sum(np.isfinite(list(masses.values()))) == _CHECKS or len(masses) == 2 * _CHECKS:
            break
    settled = {row: mass for row, mass in masses.items() if not np.isnan(mass)}
    if len(settled) < max(len(masses) / 2, _FEWEST_CHECKS):
        raise _no_density(model, "no finite number, or does so too slowly to be checked")
    worst = max(settled, key=lambda row: abs(settled[row]))
    if abs(settled[worst]) > _MASS_TOLERANCE:
        raise _no_density(model, f"{_mass(model, settled, worst)}, not 1")
    return float(np.median(np.abs(list(settled.values()))))


def _check_truncation(model: Model) -> None:
    """A density cut to a wide support, and not rescaled, falls short only at extreme values."""
    if any(end.is_infinite for end in model.support[:2]):
        return
    space = Space(model.space.sets, reach=8.0)
    for name in model.parameters:
        for row in np.argsort(space.points[name][:MODERATE])[[0, -1]].tolist():
            # A total of next to nothing means that the mass lies where doubles do not reach.
            if -20 < (mass := _log_total(model, space, row) or 0.0) < -1e-3:
                where = space.example(row, [*model.constants, *model.parameters])
                raise _no_density(model, f"{np.exp(mass):.4g} at {where}, not 1")


def _log_total(model: Model, space: Space, row: int) -> float | None:
    """At one point of a space: NaN if it does not settle, and None if rounding may be to blame."""
    log_density, support = model.log_density, model.support
    if not (support.is_discrete or support.lower.is_infinite):
        # Measured from its lower end, a narrow density far from zero keeps its digits.
        log_density = log_density.xreplace({X: X + support.lower})
        width = support.upper if support.upper.is_infinite else support.upper - support.lower
        support = Set(sympy.S.Zero, width)
    values = {name: points[row] for name, points in space.points.items()}
    problem = integrand(log_density, X, values), support, values
    try:
        mass = log_mass(*problem)
    except AccuracyError:
        mass = np.nan
    return mass if abs(mass) <= _MASS_TOLERANCE or not is_cut_short(*problem) else None


def _no_density(model: Model, total: str) -> InputError:
    verb = "sums" if model.support.is_discrete else "integrates"
    return InputError(f"this is not a density: it {verb} to {total}")


def _mass(model: Model, log_masses: dict[Any, float], worst: Any) -> str:
    """What a formula integrates to: in closed form if it has a named kernel in x."""
    space = model.space
    if (found := integral(model.log_density, X, space)) is not None:
        exact = shortest(merged(antilog(Algebra(space, space.sets).log(found[0]))))
        logs = evaluate(sympy.log(exact), space.points) + np.zeros_like(space.points[X])
        if np.allclose(logs[list(log_masses)], list(log_masses.values()), atol=1e-5):
            return str(exact)
    with np.errstate(over="ignore"):
        size = f"{np.exp(log_masses[worst]):.7g}"
    if np.allclose(list(log_masses.values()), log_masses[worst], atol=_MASS_TOLERANCE):
        return size
    return f"{size} at {space.example(worst, [*model.constants, *model.parameters])}"

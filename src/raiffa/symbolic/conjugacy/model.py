"""A sampling model, read from its text and checked to be a density."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import sympy
from sympy import Add, Expr, Mul, S, Symbol

from raiffa.errors import InputError
from raiffa.numerics.special import logsumexp
from raiffa.symbolic.conjugacy.integrals import closed_integral
from raiffa.symbolic.expressions.algebra import Algebra
from raiffa.symbolic.expressions.integration import Integrator
from raiffa.symbolic.expressions.piecewise import breakpoints, cases, negation, truncated
from raiffa.symbolic.expressions.space import MODERATE, Space
from raiffa.symbolic.typesetting.notation import TEXT
from raiffa.text.mathematics import read_formula
from raiffa.text.sets import Set, read_set, subject_of
from raiffa.text.symbols import Indicator, canonical, meanings, number, stem, symbol

X = Symbol("x")

MOST_NAMES = 8
_FEWEST_CHECKS, _CHECKS = 2, 6
_MASS_TOLERANCE = 1e-6


@dataclass(frozen=True)
class Model:
    """The density of `X` on `support`, given learned `parameters` and symbolic `constants`.

    `mass_error` is how far its total is from 1, as when a constant is typed to a few digits.
    `observation` is the user's own name for `X`.
    """

    density: Expr
    support: Set
    parameters: tuple[Symbol, ...]
    constants: tuple[Symbol, ...]
    space: Space
    mass_error: float = 0.0
    observation: Symbol = X

    @cached_property
    def log_density(self) -> Expr:
        """A sum of simple logarithms. Each case of a piecewise density is times its indicator."""
        log = Algebra(self.space, self.parameters).log
        return Add(
            *(
                Indicator(holds) * log(case) if case != 0 else sympy.log(Indicator(negation(holds)))
                for holds, case in cases(self.density, self.parameters)
            )
        )

    @cached_property
    def components(self) -> list[Expr]:
        """The terms of a mixture, of which one with light tails may lie far from another's mass.

        Any other density is its only component.
        """
        for factor in Mul.make_args(self.density):
            terms = Add.make_args(factor)
            light = [term for term in terms if any(e.has(X) for e in term.atoms(sympy.exp))]
            if len(light) > 1 and not any(self.space.negatives(term).any() for term in terms):
                return [self.density / factor * term for term in terms]
        return [self.density]

    @cached_property
    def log_components(self) -> list[Expr]:
        if len(self.components) == 1:
            return [self.log_density]
        return [Algebra(self.space, [X]).log(component) for component in self.components]

    @property
    def is_piecewise(self) -> bool:
        return self.density.has(sympy.Piecewise, Indicator)

    @property
    def has_finite_support(self) -> bool:
        """Whether x takes a finite number of values, which the parameters do not change."""
        ends = self.support.ends
        is_fixed = not any(end.is_infinite or end.has(*self.parameters) for end in ends)
        return self.support.is_discrete and is_fixed

    def integrator(self, index: int) -> Integrator:
        """Integrals over x, at one of the points of the space."""
        return Integrator(X, self.support, self.space.point(index))


def read_model(
    density: str, support: str, learn: Mapping[str, str], known: Mapping[str, float | str]
) -> Model:
    """The model that the arguments of `derive` describe, unless it is not a density."""
    names, sets = _read_names(known, learn)
    observation = symbol(subject_of(support, taken=(*known, *learn)) or "x")
    if canonical(stem(observation)) in map(canonical, names):
        raise InputError(f"the support says where the observation lies, not {observation}")
    sets[X] = read_set(support, names, observation)
    sets |= _whole_upper_end(sets)
    formula = read_formula(density, meanings({observation: X}) | names)
    formula, sets[X] = truncated(formula, X, checked_space(sets))
    parameters = tuple(map(symbol, learn))
    constants = tuple(name for name in sets if name not in (X, *parameters))
    space = checked_space(sets, {X: breakpoints(formula, X)})
    model = Model(formula, sets[X], parameters, constants, space)
    for parameter in parameters:
        if not any(part.has(parameter) for part in (formula, *model.support.ends)):
            raise InputError(f"{parameter} is to be learned, but the density does not depend on it")
    check_sign(formula, space, "density")
    mass_error = _checked_mass_error(model)
    _check_truncation(model)
    return replace(model, mass_error=mass_error, observation=observation)


def _read_names(
    known: Mapping[str, float | str], learn: Mapping[str, str]
) -> tuple[dict[str, Expr], dict[Symbol, Set]]:
    """What each name stands for, and the range of each that is a symbol."""
    given = [canonical(stem(symbol(name))) for name in (*known, *learn)]
    if "x" in given or len(set(given)) < len(given) or len(given) > MOST_NAMES:
        raise InputError(
            f"parameters and constants need different names, at most {MOST_NAMES} of them, "
            "and none may be x, which is the observation"
        )
    names = meanings({symbol(k): number(v) for k, v in known.items() if not isinstance(v, str)})
    sets = {}
    for name, text in (*known.items(), *learn.items()):
        if isinstance(text, str):
            variable = symbol(name)
            sets[variable] = read_set(text, names, variable)
            names |= meanings({variable: variable})
    return names, sets


def _whole_upper_end(sets: Mapping[Symbol, Set]) -> dict[Symbol, Set]:
    """The whole numbers in a range such as `n ≥ 1`, if the support is {0, 1, …, n}."""
    support = sets[X]
    where = sets.get(support.upper)
    if not (support.step == 1 and support.lower.is_Integer and where and where.lower.is_Integer):
        return {}
    if where.is_discrete or not where.upper.is_infinite:
        return {}
    first = where.lower if where.closed[0] else where.lower + 1
    return {support.upper: Set(first, sympy.oo, (True, False), S.One)}


def checked_space(
    sets: Mapping[Symbol, Set], breakpoints: Mapping[Symbol, list[Expr]] | None = None
) -> Space:
    """The space of these symbols, unless one of their ranges is empty."""
    space = Space(sets, breakpoints=breakpoints)
    for name, where in sets.items():
        if np.isnan(space.points[name][:MODERATE]).all():
            raise InputError(f"the range of {name}, from {where.lower} to {where.upper}, is empty")
    return space


def check_sign(density: Expr, space: Space, noun: str) -> None:
    """Refuse a formula that is negative or not real, since the algebra takes logs of magnitudes."""
    roots = [power.base for power in density.atoms(sympy.Pow) if not space.is_whole(power.exp)]
    logs = [log.args[0] for log in density.atoms(sympy.log)]
    # A branch need not be real where it is not chosen.
    matters = np.isnan(space.values(density)) | (not density.has(sympy.Piecewise, Indicator))
    faults = [("not real", space.negatives(part) & matters) for part in roots + logs]
    for fault, is_wrong in (*faults, ("negative", space.negatives(density))):
        if is_wrong.any():
            used = [name for name in space.sets if density.has(name)]
            place = f" at {space.example(int(is_wrong.argmax()), used)}" if used else ""
            raise InputError(
                f"the {noun} is {fault}{place}: check the support and the ranges. It was read as "
                f"{TEXT.write(density)}"
            )


def _checked_mass_error(model: Model) -> float:
    """Integrate at several values of the parameters. A few of the integrals may not converge."""
    masses: dict[int, float] = {}
    for index in model.space.indices():
        if (mass := _log_mass(model, model.space, index)) is not None:
            masses[index] = mass
        if sum(np.isfinite(list(masses.values()))) == _CHECKS or len(masses) == 2 * _CHECKS:
            break
    converged = {index: mass for index, mass in masses.items() if not np.isnan(mass)}
    if len(converged) < max(len(masses) / 2, _FEWEST_CHECKS):
        raise _no_density(model, "no finite number, or does so too slowly to be checked")
    worst = max(converged, key=lambda index: abs(converged[index]))
    if abs(converged[worst]) > _MASS_TOLERANCE:
        raise _no_density(model, f"{_written_mass(model, converged, worst)}, not 1")
    return float(np.median(np.abs(list(converged.values()))))


def _check_truncation(model: Model) -> None:
    """A density cut to a wide support, and not rescaled, falls short only at extreme values."""
    if any(end.is_infinite for end in model.support.ends):
        return
    space = Space(model.space.sets, largest_log=8.0)
    for name in model.parameters:
        for index in np.argsort(space.points[name][:MODERATE])[[0, -1]].tolist():
            # A total of next to nothing means that the mass lies where doubles do not reach.
            if -20 < (mass := _log_mass(model, space, index) or 0.0) < -1e-3:
                where = space.example(index, [*model.constants, *model.parameters])
                raise _no_density(model, f"{np.exp(mass):.4g} at {where}, not 1")


def _log_mass(model: Model, space: Space, index: int) -> float | None:
    """The log of the total at one point: NaN if it diverges, and None if doubles cannot tell."""
    masses = [_log_integral(log, model.support, space, index) for log in model.log_components]
    return None if None in masses else float(logsumexp(np.array(masses)))


def _log_integral(log_density: Expr, support: Set, space: Space, index: int) -> float | None:
    """`_log_mass` of one component, on the first scale of x on which doubles reach its mass."""
    scales = [(X, log_density, support)]
    if not (support.is_discrete or support.lower.is_infinite):
        # Measured from its lower end, a narrow density far from zero keeps its digits.
        width = support.upper if support.upper.is_infinite else support.upper - support.lower
        scales = [(X, log_density.xreplace({X: X + support.lower}), Set(S.Zero, width))]
    if not support.is_discrete and space.sign(X) > 0:
        # A tail such as 1 / (x log² x) has mass beyond any double, but is a power law in log x.
        z = sympy.Dummy(real=True)
        ends = (-sympy.oo if end == 0 else sympy.log(end) for end in support.ends)
        scales.append((z, log_density.xreplace({X: sympy.exp(z)}) + z, Set(*ends)))
    for variable, integrand, where in scales:
        integrator = Integrator(variable, where, space.point(index))
        mass = integrator.log_integral(integrand)
        if abs(mass) <= _MASS_TOLERANCE or not integrator.has_unreachable_mass(integrand):
            return mass
    return None


def _no_density(model: Model, total: str) -> InputError:
    """The error for a formula with this total, with a hint if it would sum to 1 over counts."""
    support, remedy = model.support, ""
    if not support.is_discrete and support.lower.is_Integer:
        counts = replace(model, support=support._replace(step=S.One))
        if abs(counts.integrator(0).log_integral(model.log_density)) < _MASS_TOLERANCE:
            remedy = f". For whole numbers, give the support as {TEXT.write(counts.support)}"
    return InputError(
        f"this is not a density: it {'sums' if support.is_discrete else 'integrates'} to {total}. "
        f"It was read as {TEXT.write(model.density)} on {TEXT.write(support)}{remedy}"
    )


def _written_mass(model: Model, log_masses: dict[int, float], worst: int) -> str:
    """What a formula integrates to: in closed form, if one is found and agrees."""
    space, found = model.space, list(log_masses.values())
    if (exact := closed_integral(model.density, X, model.support, space)) is not None:
        logs = space.values(sympy.log(exact.value))[list(log_masses)]
        if np.allclose(logs, found, atol=1e-5):
            return TEXT.write(exact.value)
    with np.errstate(over="ignore"):
        size = f"{np.exp(log_masses[worst]):.7g}".replace("inf", "∞")
    if np.allclose(found, log_masses[worst], atol=_MASS_TOLERANCE):
        return size
    return f"{size} at {space.example(worst, [*model.constants, *model.parameters])}"

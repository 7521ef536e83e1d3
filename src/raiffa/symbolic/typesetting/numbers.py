"""Numbers, and distributions that hold numbers, as they are written in a worked example."""

from collections.abc import Sequence

import numpy as np
import sympy
from sympy import Expr

from raiffa import distributions
from raiffa.distributions import (
    Affine,
    Distribution,
    Mixture,
    Normal,
    PointMass,
    Scalar,
    Transformed,
)
from raiffa.symbolic.typesetting.steps import Math, Part, listed, side_by_side

_DIGITS = 6
_MOST_COMPONENTS = 4
_MOST_VALUES = 12


def rounded(number: float, spread: float = np.inf) -> Expr:
    """A number to six digits, or to more if it is far larger than the `spread` that matters.

    >>> float(rounded(2 / 3)), float(rounded(1e6 + 2 / 3, spread=1))
    (0.666667, 1000000.667)
    """
    if np.isinf(number):
        return sympy.oo if number > 0 else -sympy.oo
    if number % 1:
        more = np.log10(abs(number) / spread) - 2 if 0 < spread < np.inf else 0
        number = float(f"{number:.{int(np.clip(_DIGITS + more, _DIGITS, 15))}g}")
    is_whole = number % 1 == 0 and abs(number) < 1e12
    return sympy.Integer(int(number)) if is_whole else sympy.Float(number)


def parameters_of(member: Distribution) -> list[float]:
    """Those of a named distribution, with a normal's variance in place of its sd."""
    values = [float(np.asarray(number)) for number in member.params.values()]
    return [values[0], values[1] ** 2] if isinstance(member, Normal) else values


def written(distribution: object) -> Math | None:
    """A named distribution, a shift or a multiple of one, or a small mixture of them."""
    match distribution:
        case Mixture() if len(distribution.weights) <= _MOST_COMPONENTS:
            parts = [part for part in map(written, distribution.components) if part is not None]
            weights = [rounded(float(weight)) for weight in distribution.weights]
            return weighted_sum(weights, parts) if len(parts) == len(weights) else None
        case Transformed(transform=Affine() as affine) if base := written(distribution.base):
            scale, shift = rounded(float(affine.scale)), rounded(float(affine.shift))
            term = base if abs(scale) == 1 else Math("{} × {}", abs(scale), base)
            return Math("{} + {}" if scale > 0 else "{} − {}", shift, term)
        case Scalar() if not isinstance(distribution, Mixture):
            if (name := type(distribution).__name__) in distributions.__all__:
                return Math("{}", sympy.Function(name)(*map(rounded, parameters_of(distribution))))
    return None


def probabilities(distribution: object, variable: Part, condition: Math) -> list[Math]:
    """P(variable = v) for each value, if a distribution has only a few."""
    if not isinstance(distribution, Mixture) or len(distribution.weights) > _MOST_VALUES:
        return []
    atoms = [part for part in distribution.components if isinstance(part, PointMass)]
    if len(atoms) < len(distribution.weights):
        return []
    return side_by_side(
        Math("P({} = {}{}) = {}", variable, rounded(float(a.mean())), condition, rounded(float(w)))
        for a, w in zip(atoms, distribution.weights, strict=True)
    )


def weighted_sum(weights: Sequence[Expr], components: Sequence[Part]) -> Math:
    """A mixture, as it is written."""
    pairs = zip(weights, components, strict=True)
    terms = (Math("({}) {}" if w.args or w.is_Rational else "{} {}", w, c) for w, c in pairs)
    return listed(terms, " + ")

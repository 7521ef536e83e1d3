"""Formulas of parameters whose joint posterior is already known, as a conjugate one is."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from math import prod
from operator import methodcaller

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions import (
    Affine,
    Continuous,
    Dirichlet,
    Distribution,
    Interval,
    InverseGamma,
    NormalInverseGamma,
    Pair,
    Scalar,
    VectorNormalInverseGamma,
    mean_score,
)
from raiffa.errors import ImproperError, InputError
from raiffa.inference.faults import Faults
from raiffa.inference.grid.density.climbing import climb
from raiffa.inference.grid.density.frames import Axis, ModeSet
from raiffa.inference.grid.density.joint import JointDensity
from raiffa.inference.grid.formulas.tree import Constant, Formula, OfModel, Operation, Parameter
from raiffa.inference.grid.posterior import Integrals
from raiffa.inference.grid.quantities.dirichlet import SharesDensity
from raiffa.inference.grid.quantities.two_ages import marginal_of
from raiffa.kernels.theta import Theta
from raiffa.likelihoods import Likelihood, Normal
from raiffa.likelihoods.grid import MOST_PARAMETERS

# The coordinates, about the median, at which a formula of one parameter is tested for linearity.
_OFFSETS = np.array([-6.0, 6.0, -2.5, 0.0, 1.5])


def of_known_posterior(model: Likelihood, posterior: Distribution, formula: Formula) -> Scalar:
    """The distribution of a formula that is no change of one variable."""
    density: JointDensity
    if isinstance(posterior, VectorNormalInverseGamma):
        if (weights := _linear_weights(formula, model.parameters[:-1])) is not None:
            return posterior.combination(weights[1:]) + weights[0]
        if any(isinstance(each, OfModel) for each in formula.quantities()):
            return _at_one_row(model, posterior, formula)
    if isinstance(posterior, Dirichlet):
        if (weights := _linear_weights(formula, model.parameters)) is not None:
            return mean_score(posterior, weights[1:]) + weights[0]
        density = SharesDensity(posterior, model.parameters, formula.parameters)
    else:
        density = _KnownDensity(model, posterior, formula)
        if isinstance(posterior, Continuous) and (exact := density.if_linear(formula)) is not None:
            return exact
    if len(density.names) > MOST_PARAMETERS:
        raise InputError(f"a formula that is not linear takes {MOST_PARAMETERS} parameters at most")
    is_improper = ~np.ravel(posterior.is_proper)
    message = "improper posterior: needs more data or a proper prior"
    faults = Faults(np.zeros(density.size), ()).adding(is_improper, ImproperError, message)
    integrals = Integrals(density, faults)
    integrals.log_total = np.zeros(density.size)
    members = np.arange(density.size).reshape(posterior.batch_shape)
    return marginal_of(integrals, formula)[members]


def _at_one_row(model: Likelihood, posterior: VectorNormalInverseGamma, formula: Formula) -> Scalar:
    """A formula of a regression's observation, which is normal about the mean at its predictors."""
    of_model = [each for each in formula.quantities() if isinstance(each, OfModel)]
    named = {each.name for each in formula.quantities() if isinstance(each, Parameter)}
    if len({each.conditions for each in of_model}) > 1 or named - {"variance"}:
        raise InputError(
            "in a regression, a formula that is not linear takes one set of predictors, and no "
            "coefficient beside quantile(), survival() or expectation()"
        )
    mean = posterior.combination(_design_row(of_model[0], model.parameters[:-1]))
    variance = posterior.marginal("variance")
    assert isinstance(variance, InverseGamma)
    (_, location, spread), (shape, scale) = mean.parts, variance.parts
    strength, normal = scale / (shape * spread * spread), Normal()
    reduced = NormalInverseGamma.unchecked(
        mean=location, strength=strength, shape=shape, scale=scale
    )

    def of_normal(each: Formula) -> Formula:
        return replace(each, model=normal, conditions=()) if isinstance(each, OfModel) else each

    return of_known_posterior(normal, reduced, formula.replacing(of_normal))


def _design_row(quantity: OfModel, coefficients: Sequence[str]) -> Array:
    """The value that each coefficient multiplies: its predictor's, or 1 for the intercept."""
    return np.array([dict(quantity.conditions).get(name, 1.0) for name in coefficients])


class _KnownDensity(JointDensity):
    """The normalised density of the parameters that a formula needs, as a flat batch."""

    def __init__(self, model: Likelihood, posterior: Distribution, formula: Formula) -> None:
        self.whole, names = posterior, list(model.parameters)
        if isinstance(posterior, VectorNormalInverseGamma):
            names = [name for name in names if name in formula.parameters]
            posterior = posterior.marginal(
                [model.parameters.index(n) for n in names if n != "variance"]
            )
            assert isinstance(posterior, VectorNormalInverseGamma)
            posterior = posterior if "variance" in names else posterior.marginal(0)
        elif not isinstance(posterior, Continuous | NormalInverseGamma | Pair):
            raise InputError(
                f"under {model!r}, a formula may name one parameter, once: for more, use draws"
            )
        size, is_proper = prod(posterior.batch_shape), np.ravel(self.whole.is_proper)
        # An improper member has a fault, and the density of a proper one stands in for its own.
        self.stand_ins = np.where(is_proper, np.arange(size), is_proper.argmax() if size else 0)
        self.posterior, self.is_usable = posterior.flattened()[self.stand_ins], is_proper.any()
        self.marginals = [
            model.scalar_marginal(self.whole, name).flattened(posterior.batch_shape)[self.stand_ins]
            for name in names
        ]
        super().__init__(dict(zip(names, map(_ends, self.marginals), strict=True)), size)
        if names[-1].startswith("variance") and not isinstance(posterior, Continuous | Pair):
            self.axes = [Axis(is_location=True)] * (len(names) - 1) + [Axis(spread_power=0.5)]

    def log_density(self, theta: Theta, groups: Array) -> Floats:
        posterior, numbers = self.posterior[groups[:, None]], theta.unconstrained.values()
        if isinstance(posterior, Continuous):
            return posterior.unconstrained()[0].logpdf(next(iter(numbers)).z)
        values = list(np.broadcast_arrays(*theta.values()))
        if isinstance(self.whole, VectorNormalInverseGamma):
            count = len(values) - ("variance" in theta)
            values = [np.stack(values[:count], axis=-1), *values[count:]]
        return methodcaller("logpdf", *values)(posterior) + sum(x.log_jacobian() for x in numbers)

    def find_modes(self) -> ModeSet:
        dimensions = len(self.names)
        if not self.is_usable:
            location, nowhere = np.zeros((self.size, 1, dimensions)), np.zeros(self.size)
            return ModeSet(location, location[..., None] + np.eye(dimensions), nowhere, nowhere > 0)
        each = [d.unconstrained()[0] for d in self.marginals if isinstance(d, Continuous)]
        starts = each[0]._breakpoints().T[..., None] if dimensions == 1 else _stacked(each, 0.5)
        widths = _stacked(each, 0.7) - _stacked(each, 0.3) + np.zeros(starts.shape)
        return climb(self, starts, widths[..., None] * np.eye(dimensions))

    def if_linear(self, formula: Formula) -> Scalar | None:
        """The exact distribution of a formula that is linear in the only coordinate."""
        assert isinstance(self.whole, Continuous)
        everyone = np.arange(self.size)
        z = _OFFSETS[:, None] + np.zeros(self.size)
        y = formula.unconstrained(self.theta([z], everyone)) + 0 * z
        slope = (y[1] - y[0]) / (z[1] - z[0])
        miss = abs(y[3] + slope * z - y)
        if not ((miss < 1e-11 * abs(slope) + 1e-14 * abs(y)) & (slope != 0)).all():
            return None
        shape, d = self.whole.batch_shape, self.whole.unconstrained()[0]
        for step in (
            Affine(slope.reshape(shape), y[3].reshape(shape)),
            *formula.to_support().steps,
        ):
            d = d.transformed(step)
        return d


def _stacked(distributions: Sequence[Continuous], level: float) -> Array:
    return np.stack([d.ppf(level) for d in distributions], axis=1)[:, None]


def _ends(d: Scalar) -> Interval:
    """The support of a flat batch, with a float for an end that its members share."""
    lower, upper = (x if np.any(x != x[:1]) else float(x[0]) for x in np.array(d.support()))
    return lower, upper


def _linear_weights(formula: Formula, names: Sequence[str]) -> Array | None:
    """The constant and each coefficient, if the formula is linear in these parameters."""
    weights: Callable[[Formula], Array | None] = partial(_linear_weights, names=names)
    match formula:
        case Constant(bounds=(number, _)):
            return np.append(number, np.zeros(len(names)))
        case Parameter(name=name) if name in names:
            return np.eye(len(names) + 1)[1 + names.index(name)]
        case OfModel(name="expectation") if "variance" in formula.parameters:
            return np.append(0.0, _design_row(formula, names))
        case Operation(symbol=symbol, left=left, right=right):
            a, b = weights(left), weights(right)
            if a is None or b is None:
                return None
            if symbol in "+-":
                return a + b if symbol == "+" else a - b
            if symbol in "*/" and isinstance(right, Constant):
                return a * b[0] if symbol == "*" else a / b[0]
            if symbol == "*" and isinstance(left, Constant):
                return a[0] * b
    return None

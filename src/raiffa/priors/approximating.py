"""A mixture of one family that approximates a distribution, or its draws."""

from collections.abc import Iterable, Iterator
from math import inf

import numpy as np
from scipy import special

from raiffa._typing import Array
from raiffa.distributions import (
    POSITIVE_WHOLE,
    Continuous,
    Distribution,
    Mixture,
    Transform,
    as_floats,
    from_scipy,
)
from raiffa.errors import AccuracyError, DataError, InputError, RaiffaError
from raiffa.numerics.elementwise import quiet
from raiffa.priors.parameterisations import Parameterisation, parameterisation_of

# The probabilities below the edges of the bins.
_LEVELS = special.ndtr(np.linspace(-4.5, 4.5, 121))
_SMALL_DIVERGENCE = 1e-4
_MAX_BY_DEFAULT, _MAX_COMPONENTS = 8, 12
_DIFFERENCE_STEP = 1e-6
# The median, and a normal's probabilities one standard deviation to each side of it.
_ONE_SD = np.array([0.16, 0.5, 0.84])


@quiet
def approximate(
    source: object, family: type[Distribution], components: int | None = None
) -> Mixture:
    """The `Mixture` of `family` that is nearest to a distribution, or likeliest for its draws.

    It minimises the Kullback-Leibler divergence over about 120 bins, which are finer in the tails.
    No random numbers are used. The heaviest component comes first.

    If `components` is not given, they are added until the divergence is below 1e-4 (probabilities
    are then within 0.007) or there are 8; for draws, only while the BIC falls.

    >>> d = approximate(rf.LogitNormal(mean_logit=-1, sd_logit=0.5), rf.Beta)
    >>> len(d.components), round(d.mean(), 3)
    (3, 0.279)
    """
    parameterisation = parameterisation_of(family, needs_spread=True)
    if components is not None and not np.all(
        POSITIVE_WHOLE("components", components) <= _MAX_COMPONENTS
    ):
        raise InputError(f"components must be at most {_MAX_COMPONENTS}, not {components}")
    source, to_support = from_scipy(source), parameterisation.to_support()
    if isinstance(source, Distribution):
        bins, penalty = _bins_of_distribution(source, to_support), 0.0
    else:
        draws = as_floats("the source, unless it is a distribution,", source).ravel()
        bins = _bins_of_draws(draws, to_support, components or 1)
        penalty = 1.5 * np.log(draws.size) / draws.size  # The BIC's, for three more parameters.

    target = _BinnedTarget(parameterisation, *bins)
    divergence, best = target.best_fit([target.equal_slices(1)])
    for _ in range(int(components or _MAX_BY_DEFAULT) - 1):
        if components is None and divergence < _SMALL_DIVERGENCE:
            break
        new_divergence, extended = target.best_fit(target.starts_with_one_more(best))
        if components is None and divergence - new_divergence <= penalty:
            break
        divergence, best = new_divergence, extended
    return target.mixture(best)


def _bins_of_distribution(d: Distribution, to_support: Transform) -> tuple[Array, Array]:
    """Edges on the unconstrained scale, and the probability below each."""
    d.require_proper()
    if not isinstance(d, Continuous) or d.batch_shape:
        raise InputError(f"only one continuous distribution can be approximated, not {d!r}")
    (lower, upper), least, most = d.support(), to_support(-inf), to_support(inf)
    if lower < least or upper > most:
        raise InputError(f"{d!r} has mass outside the family's range, {least:g} to {most:g}")
    if (lower, upper) == (least, most):
        return np.asarray(d.unconstrained()[0].ppf(_LEVELS)), _LEVELS
    return np.asarray(to_support.inverse(d.ppf(_LEVELS))), _LEVELS


def _bins_of_draws(draws: Array, to_support: Transform, components: int) -> tuple[Array, Array]:
    """Edges on the unconstrained scale, each between two draws, and the share below each."""
    points = to_support.inverse(draws)
    if (bad := draws[~np.isfinite(points)]).size:
        raise DataError(f"{bad.size:,} draws are not inside the family's range, such as {bad[0]:g}")
    values, counts = np.unique(points, return_counts=True)
    if values.size < 10 * components:
        raise DataError(
            f"each component needs 10 distinct draws, but there are {values.size} in all"
        )
    below = counts.cumsum() / draws.size
    at = np.unique(np.minimum(np.searchsorted(below, _LEVELS), values.size - 2))
    return (values[at] + values[at + 1]) / 2, below[at]


class _BinnedTarget:
    """The probabilities to be matched, in bins on the unconstrained scale, and the fit to them.

    A mixture's `parameters` are three rows, with a column for each component: log weights, centres
    and log spreads. The last two are in units of the target's own spread.
    """

    def __init__(self, parameterisation: Parameterisation, edges: Array, below: Array) -> None:
        usable = np.isfinite(edges) & (np.diff(edges, prepend=-inf) > 0)
        self.parameterisation = parameterisation
        self.edges, self.below = edges[usable], below[usable]
        self.masses = np.diff(self.below, prepend=0, append=1)
        low, self.centre, high = np.interp(_ONE_SD, self.below, self.edges)
        self.spread = (high - low) / 2

    def mixture(self, parameters: Array) -> Mixture:
        """The mixture with these parameters, heaviest component first."""
        log_weights, centres, log_spreads = parameters[:, np.argsort(-parameters[0], kind="stable")]
        return Mixture(list(self._components(centres, log_spreads)), special.softmax(log_weights))

    def equal_slices(self, count: int) -> Array:
        """Parameters with a component for each of `count` equal slices of the probability."""
        return np.column_stack([self._covering(k / count, (k + 1) / count) for k in range(count)])

    def starts_with_one_more(self, parameters: Array) -> Iterator[Array]:
        """Starts with one more component: afresh, with a wide one, and where most is missing."""
        yield self.equal_slices(parameters.shape[1] + 1)
        parameters = np.vstack([special.log_softmax(parameters[0]), parameters[1:]])
        yield np.column_stack([parameters, [-3.0, 0.0, parameters[2].max() + 0.5]])
        # The run of bins that the mixture underfits most, by a maximum-subarray search.
        fitted = self._component_masses(*parameters[1:]) @ np.exp(parameters[0])
        shortfall = np.log(self.masses / fitted)
        shortfall -= shortfall[(self.masses * shortfall).argmax()] / 4
        cumulative = np.r_[0, np.cumsum(self.masses * shortfall)]
        last = (cumulative - np.minimum.accumulate(cumulative)).argmax()
        first, levels = cumulative[: last + 1].argmin(), np.r_[0, self.below, 1]
        yield np.column_stack([parameters, self._covering(levels[first], levels[last]) - [1, 0, 0]])

    def best_fit(self, starts: Iterable[Array]) -> tuple[float, Array]:
        """The best of the fits from these starts."""
        divergence, parameters = min(map(self._fit, starts), key=lambda fit: fit[0])
        if divergence == inf:
            raise AccuracyError(
                "this is spread over too many orders of magnitude for a mixture of that family: "
                "if it comes from a hierarchy, give the spread a hyperprior with a lighter tail"
            )
        return divergence, parameters

    def _fit(self, start: Array) -> tuple[float, Array]:
        """The least divergence that least squares reaches from `start`, and its parameters."""
        from scipy.optimize import least_squares

        def residuals(move: Array) -> Array:
            return self._residuals(start + move.reshape(3, -1))

        def jacobian(move: Array) -> Array:
            return self._jacobian(start + move.reshape(3, -1))

        # The unknowns are moves from the start, since SciPy sizes its first step by the unknowns.
        no_move = np.zeros(start.size)
        try:
            found = least_squares(residuals, no_move, jacobian, ftol=1e-5, gtol=1e-12, max_nfev=100)
        except RaiffaError:  # The start itself is beyond the family's range.
            return inf, start
        return found.cost, start + found.x.reshape(3, -1)

    def _covering(self, first: float, last: float) -> Array:
        """The parameters of one component that covers the target between two of its levels."""
        levels = first + (last - first) * _ONE_SD
        low, middle, high = (np.interp(levels, self.below, self.edges) - self.centre) / self.spread
        return np.array([np.log(last - first + 1e-9), middle, np.log((high - low) / 2 + 1e-9)])

    def _components(self, centres: Array, log_spreads: Array) -> Continuous:
        """The batch of components with these centres and log spreads."""
        return self.parameterisation.member(
            self.centre + self.spread * centres, self.spread * np.exp(log_spreads)
        )

    def _component_masses(self, centres: Array, log_spreads: Array) -> Array:
        """Each component's probability in each bin, from whichever tail is exact there."""
        components = self._components(centres, log_spreads)[..., None, :].unconstrained()[0]
        edges = self.edges[:, None]
        from_below = np.diff(components.cdf(edges), axis=-2, prepend=0, append=1)
        from_above = -np.diff(components.sf(edges), axis=-2, prepend=1, append=0)
        return np.where(from_below.cumsum(axis=-2) < 0.5, from_below, from_above).clip(1e-300)

    def _deviance_residuals(self, fitted: Array) -> tuple[Array, Array]:
        """Residuals whose squares add up to twice the divergence, and their slopes in `fitted`."""
        ratio = fitted / self.masses
        excess = ratio - 1
        # The deviance residual over the Pearson residual, which tends to 1 as they vanish.
        factor = np.sqrt(2 * (excess - np.log(ratio))) / abs(excess)
        factor = np.where(abs(excess) < 1e-4, 1 - excess / 3, factor)
        root = np.sqrt(self.masses)
        return root * excess * factor, root / (fitted * factor)

    def _residuals(self, parameters: Array) -> Array:
        """The deviance residual of each bin under the mixture with these parameters."""
        log_weights, centres, log_spreads = parameters
        try:
            fitted = self._component_masses(centres, log_spreads) @ special.softmax(log_weights)
        except RaiffaError:  # A step so long that a parameter overflows is only a bad step.
            return np.full(self.masses.size, 1e50)
        return self._deviance_residuals(fitted)[0]

    def _jacobian(self, parameters: Array) -> Array:
        """Exact in the log weights, and by forward differences in the centres and log spreads."""
        log_weights, centres, log_spreads = parameters
        weights, steps = special.softmax(log_weights), _DIFFERENCE_STEP * np.eye(3)[1:, :, None]
        masses, moved, widened = self._component_masses(centres + steps[0], log_spreads + steps[1])
        fitted = masses @ weights
        by_centre, by_spread = (np.array([moved, widened]) - masses) / _DIFFERENCE_STEP
        slopes = np.hstack(
            [each * weights for each in (masses - fitted[:, None], by_centre, by_spread)]
        )
        return slopes * self._deviance_residuals(fitted)[1][:, None]

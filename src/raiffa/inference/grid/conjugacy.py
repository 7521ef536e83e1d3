"""A parameter that has a gamma distribution given the others, and is integrated out exactly."""

from typing import NamedTuple

import numpy as np
from scipy import special

from raiffa._typing import Array, Floats
from raiffa.distributions import (
    Affine,
    Continuous,
    Field,
    Gamma,
    Interval,
    NodeCompound,
    NodeMixing,
    Nodes,
    Tail,
    Transformed,
)
from raiffa.inference.grid.density import JointDensity
from raiffa.inference.grid.formulas import Formula
from raiffa.inference.grid.frames import DEPTH, ModeSet
from raiffa.inference.grid.model_density import ModelDensity, climb_from
from raiffa.kernels.theta import Theta, Unconstrained
from raiffa.likelihoods.grid import GammaForm
from raiffa.numerics import gamma
from raiffa.numerics.probit import to_probit
from raiffa.numerics.quadrature import Grid, SinhTrapezoid, refine
from raiffa.numerics.ragged import chunks
from raiffa.numerics.roots import solve
from raiffa.numerics.special import log_rising

# Where the density of a formula is checked: so many standard deviations along the other
# parameter, and there so many along the conjugate one.
_PROBES = np.array([[-4.5, -3, -1.5, 0, 1.5, 3, 4.5], [1, -1, 1, -1.5, 1.5, -1, 1]])
# A formula that is this much narrower given the other parameter would need too many nodes.
_MOST_NARROWING = 12.0
_FEWEST_NODES = 36
# The groups, or the quantiles, that are computed together.
_AT_ONCE = 512


class Collapsed(JointDensity):
    """The posterior of the other parameters, once the conjugate one is integrated out."""

    def __init__(self, whole: ModelDensity, name: str, prior: tuple[float, float]) -> None:
        """`prior` is the conjugate parameter's, as `PriorFactor.gamma` has it."""
        super().__init__({n: ends for n, ends in whole.bounds.items() if n != name}, whole.size)
        self.whole, self.name, self.prior = whole, name, prior
        self._kept = [j for j, other in enumerate(whole.names) if other != name]
        self.axes = [whole.axes[j] for j in self._kept]
        # With one coordinate left, its few values are computed from the rows.
        self.row_counts = whole.row_counts * (len(self._kept) > 1)
        self._last: tuple[list[Floats], GammaForm | None] = [], None

    @classmethod
    def of(cls, whole: ModelDensity) -> "Collapsed | None":
        """None unless the model has a conjugate parameter, and its prior is conjugate too."""
        name = whole.model.conjugate_parameter(whole.data)
        if name is None or whole.joint or len(whole.names) == 1:
            return None
        if (prior := whole.factors[name].gamma) is None:
            return None
        collapsed = cls(whole, name, prior)
        if any(prior):
            # Such a prior is a gamma density of λ only if λ is the parameter itself.
            groups = np.arange(min(whole.size, 1))
            theta = collapsed.theta(
                [np.zeros((len(groups), 1))] * len(collapsed.names), groups[:, None]
            )
            if (
                np.ndim(power := whole.model.gamma_form(whole.data, theta, groups).power)
                or power != 1
            ):
                return None
        return collapsed

    def log_density(self, theta: Theta, groups: Array) -> Floats:
        """Given the other parameters, λ is Gamma(events + a, total + b) under its prior (a, b)."""
        form, (a, b) = self._form(theta, groups), self.prior
        count, log_total = form.events + a, np.logaddexp(form.log_total, np.log(b))
        logs = form.log_factor + special.gammaln(np.maximum(count, 0.0)) - count * log_total
        if form.log_peak is not None:
            stirling = log_rising(form.events, a) - gamma.logpdf(form.events, form.events)
            stirling = stirling - np.log(form.events)
            shrinkage = form.events * np.log1p(b * np.exp(-form.log_total)) + a * log_total
            logs = np.where(form.events > 0, form.log_peak + stirling - shrinkage, logs)
        log_constant = a * np.log(b) - special.gammaln(a) if a * b > 0 else 0.0
        return logs + log_constant - np.log(np.abs(form.power)) + self.whole.log_prior(theta)

    def _form(self, theta: Theta, groups: Array) -> GammaForm:
        """The last is kept, as the check of a grid asks for it again and it takes all the rows."""
        key = [groups, *(number.z for number in theta.unconstrained.values())]
        last_key, form = self._last
        if form is None or not all(map(np.array_equal, key, last_key)):
            form = self.whole.model.gamma_form(self.whole.data, theta, groups)
            self._last = key, form
        return form

    def find_modes(self) -> ModeSet:
        return climb_from(self, self.whole.starts(check=False)[..., self._kept])

    def average(
        self, formula: Formula, groups: Array, tails: tuple[Tail, Tail]
    ) -> Continuous | None:
        """A formula on its unconstrained scale, as an average of log-gamma distributions.

        That needs one other parameter, and a formula that is linear in log λ. It is None otherwise,
        and if the nodes do not converge.
        """
        if len(self.names) > 1 or self.axes[0].kinks is not None or not groups.size:
            return None
        parts = [self._nodes(formula, groups[some]) for some in chunks(len(groups), 1, _AT_ONCE)]
        if any(part is None for part in parts):
            return None
        places = np.zeros(self.size)
        places[groups] = np.arange(len(groups))
        mixing = NodeMixing(Nodes.joined(list(filter(None, parts))), places)
        return _GammaAverage(mixing, _log_gamma, (), tails[1].order, tails[1].rate)

    def _nodes(self, formula: Formula, groups: Array) -> Nodes | None:
        """Nodes on which the density of the formula has converged, as those of `_log_gamma`."""
        location, factor, *_ = self.modes.take(groups)
        centres, sds = location[..., 0], factor[..., 0, 0]
        near = self._given(formula, centres[:, :1] + sds[:, :1] * _PROBES[0], groups, check=True)
        mean, sd = near.moments()
        if not (abs(mean[:, 4] - mean[:, 2]) < 3 * _MOST_NARROWING * sd[:, 3]).all():
            return None
        probes, kept = (mean + sd * _PROBES[1]).T[..., None], list[tuple[Array, Nodes]]()

        def log_f(z: Array, index: Array) -> Floats:
            return self(z, groups[index])

        def densities(grid: Grid) -> Array:
            at = grid.batch_index
            given = self._given(formula, grid.points[0], groups[at])
            terms = np.fmax(given.density(probes[:, at]), 0.0)
            kept.append((at, given.nodes(grid.log_weights)))
            return np.asarray(np.vecdot(terms, np.exp(grid.log_weights)) * sd[at].T)

        rule = SinhTrapezoid.around(log_f, centres, sds, depth=DEPTH - 4)
        # The coarsest grids never pass.
        attempts = (a for a in rule.attempts(log_f, probes=densities) if a.nodes >= _FEWEST_NODES)
        if np.isnan(refine(attempts, len(groups), outputs=(2,))[0]).any():
            return None
        # The grid that passed is the last that was tried for each group.
        latest, tried = np.empty(len(groups), dtype=int), np.concatenate([at for at, _ in kept])
        latest[tried] = np.arange(len(tried))
        return Nodes.joined([nodes for _, nodes in kept]).take(latest)

    def _given(self, formula: Formula, z: Array, groups: Array, check: bool = False) -> "_Given":
        """The formula given the other parameter. With `check`, it is NaN unless that is linear."""
        theta = self.theta([z], groups[:, None])
        form, (a, b) = self._form(theta, groups), self.prior
        count, log_total = form.events + a, np.logaddexp(form.log_total, np.log(b))

        def at(log_gamma: Floats) -> Array:
            own = Unconstrained((log_gamma - log_total) / form.power, *self.whole.bounds[self.name])
            return np.asarray(formula.unconstrained(Theta({**theta.unconstrained, self.name: own})))

        shift = at(0.0)
        slope = at(1.0) - shift
        for log_gamma in (np.log(count) - 5, np.log(count) + 3) if check else ():
            miss = abs(shift + slope * log_gamma - at(log_gamma))
            slope = np.where(miss < 1e-10 * abs(slope) + 1e-13 * abs(shift), slope, np.nan)
        return _Given(count, slope, shift)


class _Given(NamedTuple):
    """At some values of the other parameter, a formula is shift + slope × log Gamma(shape)."""

    shape: Floats
    slope: Array
    shift: Array

    def moments(self) -> tuple[Array, Array]:
        """The mean and roughly the standard deviation."""
        sd = abs(self.slope) * np.sqrt(1 / self.shape + 0.6 / self.shape**2)
        return self.shift + self.slope * special.digamma(self.shape), sd

    def density(self, y: Array) -> Array:
        """The density, to the few digits that a check or a Newton step needs."""
        log_shape = np.log(self.shape)
        u = (y - self.shift) / self.slope - log_shape
        log_peak = gamma.loggamma_logpdf(log_shape, self.shape)
        return np.asarray(np.exp(log_peak - self.shape * (np.expm1(u) - u)) / abs(self.slope))

    def tail(self, y: Array, is_upper: Array) -> Array:
        z, is_above = (y - self.shift) / self.slope, is_upper == (self.slope > 0)
        tails, shape = np.empty(z.shape), np.asarray(self.shape)
        for chosen, formula in (is_above, gamma.loggamma_sf), (~is_above, gamma.loggamma_cdf):
            if chosen.any():
                tails[chosen] = formula(z[chosen], shape[chosen])
        return tails

    def nodes(self, log_weights: Array) -> Nodes:
        is_used = np.isfinite(self.shift / self.slope) & (log_weights > -DEPTH - 5)
        return Nodes.of_table(np.broadcast_arrays(*self), np.where(is_used, log_weights, -np.inf))


def _log_gamma(shape: Floats, slope: Floats, shift: Floats) -> Continuous:
    return Transformed(Gamma.unchecked(shape=shape, rate=1.0).log(), Affine(slope, shift))


class _GammaAverage(NodeCompound):
    """An average of `_log_gamma` distributions, whose upper tail the model states."""

    __slots__ = ()
    _order = Field[Floats]()
    _rate = Field[Floats]()

    def _tail_decay(self) -> tuple[Tail, Tail]:
        return Tail(), Tail(self._order, rate=self._rate)

    def _interval(self, mass: Floats) -> Interval:
        tail = np.broadcast_to((1 - mass) / 2, self._shape_with("mass", mass))
        lower, upper = self._solve(tail, np.reshape([False, True], (2,) + (1,) * tail.ndim))
        return lower, upper

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        return self._solve(np.minimum(q, 1 - q), np.not_equal(q > 0.5, upper))

    def _solve(self, tail: Floats, is_upper: Array) -> Array:
        """Newton's method on the probit of a tail, from a normal approximation."""
        assert isinstance(self.mixing, NodeMixing)
        nodes, rows = self.mixing.nodes()
        weights, (means, sds) = np.exp(nodes.log_weights), _Given(*nodes.points).moments()
        mean = nodes.layout.sum(weights * means)
        sd = np.sqrt(nodes.layout.sum(weights * (sds**2 + (means - mean[nodes.layout.rows]) ** 2)))

        def miss(y: Array, rows: Array, sign: Array, target: Array) -> tuple[Array, Array]:
            layout, at = nodes.layout.take(rows)
            given, owner = _Given(*nodes.point(at)), layout.rows
            terms = given.tail(y[owner], sign[owner] < 0), np.fmax(given.density(y[owner]), 0.0)
            probit, slope = to_probit(*(layout.sum(weights[at] * term) for term in terms))
            return sign * (probit - target), slope

        sign, target = np.where(is_upper, -1.0, 1.0), special.ndtri(tail)
        start, scale = (
            mean[rows] + sign * target * sd[rows],
            sds[nodes.layout.argmax(weights)][rows],
        )
        columns = np.broadcast_arrays(start, scale, rows, sign, target)
        found = np.empty(columns[0].shape)
        for some in chunks(found.size, 1, _AT_ONCE):
            start, scale, *args = (column.flat[some] for column in columns)
            found.flat[some] = solve(miss, start, args=args, scale=scale, tolerance=3e-5)
        return found

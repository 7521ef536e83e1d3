"""A parameter that has a gamma distribution given the others, and is integrated out exactly."""

from functools import partial

import numpy as np
from scipy import special

from raiffa._typing import Array, Floats
from raiffa.distributions import Continuous, Nodes, Tail
from raiffa.inference.grid.density.frames import DEPTH, ModeSet
from raiffa.inference.grid.density.joint import JointDensity
from raiffa.inference.grid.density.model import ModelDensity, climb_from
from raiffa.inference.grid.formulas.tree import Formula
from raiffa.inference.grid.integration.gamma_average import GammaAverage, LogGammas
from raiffa.kernels.theta import Theta, Unconstrained
from raiffa.likelihoods.grid import GammaForm
from raiffa.numerics import gamma, tolerances
from raiffa.numerics.quadrature import Attempt, SinhTrapezoid, refine
from raiffa.numerics.ragged import chunks
from raiffa.numerics.special import log_rising

# Where the density of a formula is checked: so many standard deviations along the other
# parameter, and there so many along the conjugate one.
_PROBES = np.array([[-4.5, -3, -1.5, 0, 1.5, 3, 4.5], [1, -1, 1, -1.5, 1.5, -1, 1]])
# A formula that is this much narrower given the other parameter would need too many nodes.
_MOST_NARROWING = 12.0
# The sizes of the grids, all odd, and how closely each must agree with every other of its nodes.
# The error falls exponentially in the nodes, so that of the whole grid is about its square.
_SIZES, _TOLERANCE = (55, 83, 125, 187, 281, 421, 631, 1261, 2521), 3 * tolerances.PROMISED_GRID
# The ends of the first grid in the rule's t, 13 standard deviations out. One that cuts off mass is
# moved out by the second number.
_FIRST_LIMITS, _WIDENING = (-6.5, 6.5), 2.5
# The groups that are computed together.
_AT_ONCE = 512


class Collapsed(JointDensity):
    """The posterior of the other parameters, once the conjugate one is integrated out."""

    def __init__(self, whole: ModelDensity, name: str, prior: tuple[float, float]) -> None:
        """`prior` is the conjugate parameter's, as `PriorFactor.gamma` has it."""
        super().__init__({n: ends for n, ends in whole.bounds.items() if n != name}, whole.size)
        self.whole, self.name, self.prior = whole, name, prior
        self.is_cheap = whole.is_cheap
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
        return collapsed if not any(prior) or collapsed._is_rate() else None

    def _is_rate(self) -> bool:
        """Whether λ is the parameter itself. Only then is a proper gamma prior one on λ."""
        groups = np.arange(min(self.size, 1))
        theta = self.theta([np.zeros((len(groups), 1))] * len(self.names), groups[:, None])
        power = self._form(theta, groups).power
        return not np.ndim(power) and bool(power == 1)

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
        nodes = Nodes.joined(list(filter(None, parts)))
        return GammaAverage.over(nodes, places, tails[1])

    def _nodes(self, formula: Formula, groups: Array) -> Nodes | None:
        """For each group, `LogGammas` on a trapezoid grid that resolves the formula's density."""
        modes = self.modes.take(groups)
        centres, sds = modes.location[..., 0], modes.factor[..., 0, 0]
        near = self._given(formula, centres[:, :1] + sds[:, :1] * _PROBES[0], groups, check=True)
        mean, sd = near.moments()
        if not (abs(mean[:, 4] - mean[:, 2]) < 3 * _MOST_NARROWING * sd[:, 3]).all():
            return None
        probes, members, kept = (mean + sd * _PROBES[1]).T[..., None], list[Array](), list[Nodes]()

        def log_f(z: Array, index: Array) -> Floats:
            return self(z, groups[index])

        def on_grid(size: int, at: Array) -> Array:
            """Keep the nodes, if half of them give the same total and the same probes."""
            _, (z,), log_weights, _ = rule.grid(log_f, size, at)
            given = self._given(formula, z, groups[at])
            densities = np.fmax(np.exp(given.log_density(probes[:, at])[0]), 0.0)
            terms = np.append(densities * sd[at].T[..., None], [np.ones(z.shape)], axis=0)
            change = np.vecdot(terms, np.exp(log_weights) * (-1) ** np.arange(size))
            is_cut = log_weights[:, [0, -1]] > 4 - DEPTH
            rule.limits[at, 0] += is_cut * [-_WIDENING, _WIDENING]
            passed = (abs(change).max(axis=0) < _TOLERANCE) & ~is_cut.any(axis=1)
            is_used = np.isfinite(given.shift / given.slope) & (log_weights > -DEPTH - 5)
            columns = np.broadcast_arrays(*given, np.where(is_used, log_weights, -np.inf))
            *fields, log_weights = np.array(columns)[:, passed]
            members.append(at[passed])
            kept.append(Nodes.of_table(fields, log_weights))
            return np.where(passed, 1.0, np.nan)

        if modes.is_single.all():
            rule = SinhTrapezoid(centres[:, :1], modes.factor[:, 0], DEPTH, modes.found)
            rule.limits[...] = _FIRST_LIMITS
        else:
            rule = SinhTrapezoid.around(log_f, centres, sds, depth=DEPTH)
        fewest = np.ptp(rule.limits[:, 0], axis=1) / rule.max_step
        attempts = (Attempt(partial(on_grid, size), size, size > fewest) for size in _SIZES)
        if np.isnan(refine(attempts, len(groups))).any():
            return None
        return Nodes.joined(kept).take(np.concatenate(members).argsort()) if kept[1:] else kept[0]

    def _given(self, formula: Formula, z: Array, groups: Array, check: bool = False) -> LogGammas:
        """The formula given the other parameter. With `check`, it is NaN unless that is linear."""
        theta = self.theta([z], groups[:, None])
        form, (a, b) = self._form(theta, groups), self.prior
        count, log_total = form.events + a, np.logaddexp(form.log_total, np.log(b))

        # The formula is taken where log Gamma is 0 and 1, and for a check at two likely values.
        logs: list[Floats] = [0.0, 1.0, *(np.log(count) + offset for offset in (-5, 3) if check)]
        log_gamma = np.array(np.broadcast_arrays(z, *logs)[1:])
        own = Unconstrained((log_gamma - log_total) / form.power, *self.whole.bounds[self.name])
        y = np.asarray(formula.unconstrained(Theta({**theta.unconstrained, self.name: own})))
        shift, slope = y[0], y[1] - y[0]
        if check:
            miss = abs(shift + slope * log_gamma[2:] - y[2:]).max(axis=0)
            slope = np.where(miss < 1e-10 * abs(slope) + 1e-13 * abs(shift), slope, np.nan)
        return LogGammas.of(count, slope, shift)

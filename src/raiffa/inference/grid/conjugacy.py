"""A parameter that has a gamma distribution given the others, and is integrated out exactly."""

import numpy as np
from scipy import special

from raiffa._typing import Array, Floats
from raiffa.distributions import Continuous, Nodes, Tail
from raiffa.inference.grid.density import JointDensity
from raiffa.inference.grid.formulas import Formula
from raiffa.inference.grid.frames import DEPTH, ModeSet
from raiffa.inference.grid.gamma_average import GammaAverage, LogGammas
from raiffa.inference.grid.model_density import ModelDensity, climb_from
from raiffa.kernels.theta import Theta, Unconstrained
from raiffa.likelihoods.grid import GammaForm
from raiffa.numerics import gamma
from raiffa.numerics.quadrature import Grid, SinhTrapezoid, refine
from raiffa.numerics.ragged import chunks
from raiffa.numerics.special import log_rising

# Where the density of a formula is checked: so many standard deviations along the other
# parameter, and there so many along the conjugate one.
_PROBES = np.array([[-4.5, -3, -1.5, 0, 1.5, 3, 4.5], [1, -1, 1, -1.5, 1.5, -1, 1]])
# A formula that is this much narrower given the other parameter would need too many nodes.
_MOST_NARROWING = 12.0
# The nodes of the first grid, and its ends in the rule's t, which lie 13 standard deviations out.
_FIRST_NODES, _FIRST_LIMITS = 36, (-6.5, 6.5)
# The groups that are computed together.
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
        probes = (mean + sd * _PROBES[1]).T[..., None]
        tried, members, kept = list[tuple[Array, Array]](), list[Array](), list[Nodes]()

        def log_f(z: Array, index: Array) -> Floats:
            return self(z, groups[index])

        def densities(grid: Grid) -> Array:
            at = grid.batch_index
            given = self._given(formula, grid.points[0], groups[at])
            tried[:] = [(at, np.array(np.broadcast_arrays(*given)))]
            terms, _ = given.density(probes[:, at])
            return np.asarray(np.vecdot(terms, np.exp(grid.log_weights)) * sd[at].T)

        def keep(grid: Grid) -> None:
            [(at, fields)] = tried
            _, slope, shift = fields = fields[:, at.searchsorted(grid.batch_index)]
            is_used = np.isfinite(shift / slope) & (grid.log_weights > -DEPTH - 5)
            members.append(grid.batch_index)
            kept.append(Nodes.of_table(list(fields), np.where(is_used, grid.log_weights, -np.inf)))

        if modes.is_single.all():
            # The rule moves its limits out by itself, where it finds mass at them.
            rule = SinhTrapezoid(centres[:, :1], modes.factor[:, 0], DEPTH - 4, modes.found)
            rule.limits[...] = _FIRST_LIMITS
        else:
            rule = SinhTrapezoid.around(log_f, centres, sds, depth=DEPTH - 4)
        attempts = rule.attempts(log_f, probes=densities, keep=keep, first_size=_FIRST_NODES)
        if np.isnan(refine(attempts, len(groups), outputs=(2,))[0]).any():
            return None
        return Nodes.joined(kept).take(np.concatenate(members).argsort()) if kept[1:] else kept[0]

    def _given(self, formula: Formula, z: Array, groups: Array, check: bool = False) -> LogGammas:
        """The formula given the other parameter. With `check`, it is NaN unless that is linear."""
        theta = self.theta([z], groups[:, None])
        form, (a, b) = self._form(theta, groups), self.prior
        count, log_total = form.events + a, np.logaddexp(form.log_total, np.log(b))

        # The formula is taken where log Gamma is 0 and 1, and for a check at two likely values.
        logs = [0.0, 1.0, *(np.log(count) + offset for offset in (-5, 3) if check)]
        log_gamma = np.array([log + np.zeros(z.shape) for log in logs])
        own = Unconstrained((log_gamma - log_total) / form.power, *self.whole.bounds[self.name])
        y = np.asarray(formula.unconstrained(Theta({**theta.unconstrained, self.name: own})))
        shift, slope = y[0], y[1] - y[0]
        if check:
            miss = abs(shift + slope * log_gamma[2:] - y[2:]).max(axis=0)
            slope = np.where(miss < 1e-10 * abs(slope) + 1e-13 * abs(shift), slope, np.nan)
        return LogGammas(count, slope, shift)

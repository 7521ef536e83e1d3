"""A parameter that has a gamma distribution given the others, and is integrated out exactly."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from raiffa._typing import Array, Floats
from raiffa.distributions import (
    Affine,
    Continuous,
    Field,
    Gamma,
    NodeCompound,
    NodeMixing,
    Nodes,
    Tail,
    Transformed,
)
from raiffa.inference.grid.density import JointDensity
from raiffa.inference.grid.formulas import Formula
from raiffa.inference.grid.frames import DEPTH, ModeSet, climb
from raiffa.inference.grid.model_density import ModelDensity, first_stencils
from raiffa.kernels.theta import Theta, Unconstrained
from raiffa.likelihoods.grid import GammaForm
from raiffa.numerics import gamma
from raiffa.numerics.quadrature import Grid, weighted_nodes

# Where the density of a formula is checked: so many standard deviations along the other
# parameter, and there so many along the conjugate one.
_PROBES = np.array([[-4.5, -3, -1.5, 0, 1.5, 3, 4.5], [1, -1, 1, -1.5, 1.5, -1, 1]])
# A formula that is this much narrower given the other parameter would need too many nodes.
_MOST_NARROWING = 12.0


class Collapsed(JointDensity):
    """The posterior of the other parameters, once the conjugate one is integrated out."""

    def __init__(self, whole: ModelDensity, name: str, prior: tuple[float, float]) -> None:
        """`prior` is the conjugate parameter's, as `PriorFactor.gamma` has it."""
        super().__init__({n: ends for n, ends in whole.bounds.items() if n != name}, whole.size)
        self.whole, self.name, self.prior = whole, name, prior
        self._kept = [j for j, other in enumerate(whole.names) if other != name]
        self.axes = [whole.axes[j] for j in self._kept]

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

    def form(self, theta: Theta, groups: Array) -> GammaForm:
        """The likelihood times the conjugate parameter's prior."""
        form, (shape, rate) = (
            self.whole.model.gamma_form(self.whole.data, theta, groups),
            self.prior,
        )
        if not (shape or rate):
            return form
        log_constant = shape * np.log(rate) - special.gammaln(shape) if shape * rate > 0 else 0.0
        log_total = np.logaddexp(form.log_total, np.log(rate))
        return GammaForm(form.log_factor + log_constant, form.count + shape, log_total)

    def log_density(self, theta: Theta, groups: Array) -> Floats:
        log_factor, count, log_total, power = self.form(theta, groups)
        log_integral = special.gammaln(np.maximum(count, 0.0)) - count * log_total
        return self.whole.log_prior(theta) + log_factor + log_integral - np.log(np.abs(power))

    def find_modes(self) -> ModeSet:
        starts = self.whole.starts()[..., self._kept]
        return climb(self, starts, first_stencils(self, starts))

    def average(
        self, formula: Formula, groups: Array, tails: tuple[Tail, Tail]
    ) -> Continuous | None:
        """A formula on its unconstrained scale, as an average of log-gamma distributions.

        That needs one other parameter, and a formula that is linear in log λ. It is None otherwise,
        and if the nodes do not converge.
        """
        if len(self.names) > 1 or self.axes[0].kinks is not None or not groups.size:
            return None
        location, factor, *_ = self.modes.take(groups)
        centres, sds = location[..., 0], factor[..., 0, 0]
        near = self._conditional(formula, [centres[:, :1] + sds[:, :1] * _PROBES[0]], groups)
        mean, sd = near.moments()
        narrowing = abs(mean[:, 4] - mean[:, 2]) / (3 * sd[:, 3])
        if not (self._is_linear(formula, near, groups) and (narrowing < _MOST_NARROWING).all()):
            return None
        probes = (mean + sd * _PROBES[1]).T[..., None]

        def log_f(z: Array, index: Array) -> Floats:
            return self(z, groups[index])

        def densities(grid: Grid) -> Array:
            at = grid.batch_index
            given = self._conditional(formula, list(grid.points), groups[at])
            terms = np.nan_to_num(np.exp(given.log_density(probes[:, at]) + grid.log_weights))
            return np.asarray(terms.sum(axis=2) * sd[at].T)

        grid = weighted_nodes(log_f, centres, sds, depth=DEPTH - 4, probes=densities, strict=False)
        _, *parts = self._conditional(formula, list(grid.points), groups)
        if np.isnan(grid.log_total).any():
            return None
        parts = list(np.broadcast_arrays(*parts))
        log_weights = np.where(np.isfinite(sum(parts)) & (parts[1] != 0), grid.log_weights, -np.inf)
        places = np.zeros(self.size)
        places[groups] = np.arange(len(groups))
        mixing = NodeMixing(Nodes.of_table(parts, log_weights), places)
        return _GammaAverage(mixing, _log_gamma, (), tails[1].order, tails[1].rate)

    def _formula_at(self, formula: Formula, theta: Theta, u: Floats) -> Array:
        own = Unconstrained(u, *self.whole.bounds[self.name])
        return np.asarray(formula.unconstrained(Theta({**theta.unconstrained, self.name: own})))

    def _conditional(self, formula: Formula, z: Sequence[Array], groups: Array) -> "_Conditional":
        theta = self.theta(z, groups[:, None])
        _, count, log_total, power = self.form(theta, groups)
        shift, ahead = (self._formula_at(formula, theta, (g - log_total) / power) for g in (0, 1))
        return _Conditional(theta, count, ahead - shift, shift)

    def _is_linear(self, formula: Formula, given: "_Conditional", groups: Array) -> bool:
        _, count, log_total, power = self.form(given.theta, groups)
        for log_gamma in (np.log(count) - 5, np.log(count) + 3):
            y = self._formula_at(formula, given.theta, (log_gamma - log_total) / power)
            miss = abs(given.shift + given.slope * log_gamma - y)
            if not (miss < 1e-10 * abs(given.slope) + 1e-13 * abs(y)).all():
                return False
        return True


class _Conditional(NamedTuple):
    """At some values of the other parameters, a formula is shift + slope × log Gamma(count)."""

    theta: Theta
    count_: Floats
    slope: Array
    shift: Array

    def moments(self) -> tuple[Array, Array]:
        sd = abs(self.slope) * np.sqrt(special.zeta(2, self.count_))
        return self.shift + self.slope * special.digamma(self.count_), sd

    def log_density(self, y: Array) -> Floats:
        return gamma.log_logpdf((y - self.shift) / self.slope, self.count_) - np.log(
            abs(self.slope)
        )


def _log_gamma(count: Floats, slope: Floats, shift: Floats) -> Continuous:
    return Transformed(Gamma.unchecked(shape=count, rate=1.0).log(), Affine(slope, shift))


class _GammaAverage(NodeCompound):
    """An average of `_log_gamma` distributions, whose upper tail the model states."""

    __slots__ = ()
    _order = Field[Floats]()
    _rate = Field[Floats]()

    def _tail_decay(self) -> tuple[Tail, Tail]:
        return Tail(), Tail(self._order, rate=self._rate)

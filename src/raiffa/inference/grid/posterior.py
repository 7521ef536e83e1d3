"""The joint posterior on a grid, and what computes its marginals."""

from collections.abc import Hashable, Mapping
from functools import cached_property
from math import inf

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions import (
    Chain,
    Distribution,
    Field,
    Generator,
    Joint,
    MarginalKey,
    Numbers,
    Shape,
    as_floats,
    from_unconstrained,
)
from raiffa.errors import AccuracyError, DataError, ImproperError, InputError, unknown
from raiffa.inference.faults import Faults, WithFaults
from raiffa.inference.grid.density.joint import JointDensity
from raiffa.inference.grid.density.model import ModelDensity
from raiffa.inference.grid.draws import draw
from raiffa.inference.grid.formulas.tree import Formula, OfModel, Parameter
from raiffa.inference.grid.integration.collapsed import Collapsed
from raiffa.inference.grid.integration.tables import MarginalTable
from raiffa.inference.grid.marginal import GridMarginal, stated_tails
from raiffa.kernels.theta import Theta
from raiffa.numerics import tolerances
from raiffa.numerics.elementwise import quiet

_ADVICE = "More rows, or more informative priors, usually mend that"
_NO_MODE = f"the posterior has no mode and may be improper, or it has too many to find. {_ADVICE}"
_NOT_CONVERGED = (
    f"the posterior could not be integrated to {tolerances.PROMISED_GRID:g}: it may be improper, "
    f"or too irregular. {_ADVICE}"
)
_BAD_FORMULA = (
    f"this formula's posterior could not be integrated to {tolerances.PROMISED_GRID:g}: it must be "
    "finite, and rise or fall steadily with one of the parameters, as a count's quantile does not. "
    "Compute it from draws instead"
)
# Each kink near the mode takes values of its own, so the time grows as the rows to the power 1.5.
_MOST_KINKS = 20_000
_TOO_MANY_KINKS = (
    f"this likelihood has a kink at each distinct value, and at most {_MOST_KINKS:,} in a group "
    "can be integrated: round the values"
)


class Integrals:
    """The marginals of a batch of densities, each computed once, when it is first asked for.

    Every marginal is integrated in coordinates of its own, so that their agreement on the total
    mass is a check on each.
    """

    def __init__(self, density: JointDensity, known_faults: Faults) -> None:
        self.density, self.known_faults = density, known_faults
        self.collapsed: Collapsed | None = None
        self._tables: dict[Formula, MarginalTable] = {}
        self._marginals: dict[Formula, GridMarginal] = {}

    @cached_property
    @quiet
    def faults(self) -> Faults:
        """What is known to be wrong before anything is integrated."""
        found = (self.collapsed or self.density).modes.found
        return self.known_faults.adding(~found, AccuracyError, _NO_MODE)

    @cached_property
    @quiet
    def log_total(self) -> Array:
        """The log of each integral, or NaN where there is none."""
        return self._table(self.parameter(self._outermost())).log_total

    def _outermost(self) -> str:
        """The parameter whose marginal gives `log_total`, against which the others are checked."""
        density = self.collapsed or self.density
        return density.names[density.nesting()[0]]

    @property
    def checked_faults(self) -> Faults:
        """`faults`, and the groups whose integral then fails."""
        return self.faults.adding(np.isnan(self.log_total), AccuracyError, _NOT_CONVERGED)

    def parameter(self, name: str) -> Parameter:
        """A parameter as a formula, whose bounds hold in every group."""
        lower, upper = self.density.bounds[name]
        ends = (
            np.fmin.reduce(np.ravel(lower), initial=inf),
            np.fmax.reduce(np.ravel(upper), initial=-inf),
        )
        return Parameter((float(ends[0]), float(ends[1])), name)

    def tail_index(self, quantity: str) -> Floats:
        """An order from which the moments of a quantity are known to be infinite."""
        return inf

    @quiet
    def marginal(self, formula: Formula) -> GridMarginal:
        """The distribution of a formula in every group."""
        if (found := self._marginals.get(formula)) is None:
            found = self._marginals[formula] = self._marginal(formula)
        return found

    def _marginal(self, formula: Formula) -> GridMarginal:
        """From the conjugate average if there is one, and otherwise from a table of slices."""
        name = formula.name if isinstance(formula, Parameter | OfModel) else ""
        tails = stated_tails(self.tail_index(name) if name else inf, formula.bounds)
        to_support, faults = self._to_support(formula), self.faults
        if self.collapsed and self.collapsed.name in formula.parameters:
            average = self.collapsed.average(formula, np.flatnonzero(faults.code == 0), tails)
            if average is not None:
                return GridMarginal.of(average, to_support, faults)
        faults, table = self.checked_faults, self._table(formula)
        agrees = abs(table.log_total - self.log_total) < tolerances.PROMISED_GRID
        message = _NOT_CONVERGED if isinstance(formula, Parameter) else _BAD_FORMULA
        faults = faults.adding(~agrees, AccuracyError, message)
        return GridMarginal.of(table.distribution(tails), to_support, faults)

    def _to_support(self, formula: Formula) -> Chain:
        """The transform from the unconstrained scale, on which each group may have its own ends."""
        if not isinstance(formula, Parameter):
            return formula.to_support()
        lower, upper = self.density.bounds[formula.name]
        if np.ndim(lower) or np.ndim(upper):
            # A group that the rows leave no range has a fault, and any range will do for it.
            is_empty, widest = np.logical_not(lower < upper), np.c_[[*formula.bounds]]
            lower, upper = np.where(is_empty, widest, np.broadcast_arrays(lower, upper))
        return from_unconstrained(lower, upper)

    def _table(self, formula: Formula) -> MarginalTable:
        """The first table gives `log_total`. Later ones leave out the groups in which it failed."""
        if formula not in self._tables:
            density = self.density
            if self.collapsed and self.collapsed.name not in formula.parameters:
                density = self.collapsed
            is_sound, expected = (self.faults.code == 0) & density.modes.found, np.array(np.nan)
            if "log_total" in vars(self):
                is_sound, expected = is_sound & ~np.isnan(self.log_total), self.log_total
            groups = np.flatnonzero(is_sound)
            self._tables[formula] = MarginalTable(density, formula, groups, expected)
        return self._tables[formula]


class ModelIntegrals(Integrals):
    """`Integrals` of a model's posterior. Two are equal if they have the same `identity`."""

    density: ModelDensity

    @quiet
    def __init__(
        self,
        density: ModelDensity,
        priors: Mapping[str, Distribution],
        identity: Hashable,
        faults: Faults | None = None,
    ) -> None:
        """`priors` are those by which the model judges what is improper or infinite."""
        self.priors, self.identity = priors, identity
        code, errors = (0.0, ()) if faults is None else (faults.code, faults.errors)
        faults = Faults(code + np.zeros(density.size), errors)
        for flags, cause in density.model.improper(density.data, priors):
            faults = faults.adding(flags, ImproperError, f"improper posterior, as {cause}")
        faults = faults.adding(
            density.skipped, DataError, "the rows are impossible under the prior"
        )
        faults = faults.adding(density.kink_counts() > _MOST_KINKS, DataError, _TOO_MANY_KINKS)
        density.skipped = np.asarray(faults.code > 0)
        super().__init__(density, faults)
        self.collapsed = Collapsed.of(density)

    def _outermost(self) -> str:
        """A shape beside a location and a spread, since at each shape those two have one mode.

        At each spread, a location and a shape such as a skewness may have several.
        """
        density, model = self.density, self.density.model
        if model.may_hide_modes and model.spread and all(axis.is_smooth for axis in density.axes):
            others = (*model.locations, model.spread.parameter)
            if shapes := [name for name in density.names if name not in others]:
                return shapes[0]
        return super()._outermost()

    def tail_index(self, quantity: str) -> Floats:
        return self.density.model.tail_index(quantity, self.density.data, self.priors)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ModelIntegrals) and self.identity == other.identity

    def __hash__(self) -> int:
        return hash(self.identity)


class OnGrid(WithFaults, Joint):
    """A joint distribution whose members are some of the groups of its `integrals`.

    Its marginals are known by name or by position, and a sample is a dict of the parameters.
    """

    __slots__ = ()

    @property
    def integrals(self) -> ModelIntegrals:
        raise NotImplementedError

    @property
    def members(self) -> Array:
        """The group of each member of the batch."""
        raise NotImplementedError

    def of_formula(self, formula: Formula) -> GridMarginal:
        return self.integrals.marginal(formula)[self.members]

    @quiet
    def logpdf(self, *values: Numbers, **named: Numbers) -> Floats:
        """The log of the joint density, at a value of each parameter, by position or by name."""
        density, log_total = self.integrals.density, self.integrals.log_total
        self.of_formula(self.integrals.parameter(density.names[0])).require_proper()
        given = dict(zip(density.names, values, strict=False)) | named
        if given.keys() != set(density.names) or len(values) + len(named) != len(given):
            raise InputError(f"the density takes one value for each of {list(density.names)}")
        groups, *x = np.broadcast_arrays(
            self.members, *(as_floats(n, given[n]) for n in density.names)
        )
        index = groups.reshape(-1, 1)
        z = [
            density.coordinate(n, v.reshape(-1, 1), index)
            for n, v in zip(density.names, x, strict=True)
        ]
        theta: Theta = density.theta(z, index)
        log_jacobian = sum(number.log_jacobian() for number in theta.unconstrained.values())
        logs = density.log_density(theta, index[:, 0]) - log_jacobian - log_total[index]
        logs = np.where(logs < inf, logs, -inf).reshape(groups.shape)
        return self._result(np.where(np.isnan(x).any(axis=0), np.nan, logs))

    def _own_faults(self) -> Faults:
        return self.integrals.faults[self.members]

    def _marginal(self, key: MarginalKey) -> Distribution:
        names = self.integrals.density.names
        for position, name in enumerate(names):
            if key in (name, position):
                return self.of_formula(self.integrals.parameter(name))
        raise InputError(unknown("marginal", key, names))

    def _sample(self, shape: Shape, rng: Generator) -> dict[str, Floats]:
        density, groups = self.integrals.density, np.broadcast_to(self.members, shape)
        theta = density.theta(draw(density, groups, rng), groups)
        return {name: self._result(values) for name, values in theta.items()}


class GridPosterior(OnGrid):
    """The joint posterior of two to four parameters."""

    __slots__ = ()
    _integrals = Field[ModelIntegrals]()
    _group = Field[Floats]()

    @property
    def integrals(self) -> ModelIntegrals:
        return self._integrals

    @property
    def members(self) -> Array:
        return np.asarray(self._group).astype(int)

    def __repr__(self) -> str:
        return f"GridPosterior(<{', '.join(self.integrals.density.names)}>)"

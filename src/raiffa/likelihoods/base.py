"""What a likelihood declares about its rows."""

import sys
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from functools import cached_property, partial
from inspect import signature
from types import MappingProxyType
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions import Distribution, Domain, format_parameter
from raiffa.errors import InputError, unknown
from raiffa.kernels import Kernel
from raiffa.kernels.rows import Rows
from raiffa.kernels.scores import Scores
from raiffa.likelihoods.sampling import SamplingModel
from raiffa.sufficient import Row, Rule, Statistic, Statistics
from raiffa.sufficient.terms import Term

if TYPE_CHECKING:
    from raiffa.likelihoods.grid import RowModel

RIGHT_CENSORING = ("censored", "events")
CENSORING = (*RIGHT_CENSORING, "upper")
# The companions that say how a value was observed. A prediction does not take them.
HOW_SEEN = (*CENSORING, "entry")
# What to do with a companion that was given to the wrong model.
_WHERE_TAKEN = {
    "standard_error": "for values that each have one, use Estimate()",
    "predictors": (
        "use Regression(); for lifetimes, LogNormal() or Weibull(), which is exponential with "
        "shape=1; or for studies, Hierarchy(Normal, predictors=[...])"
    ),
}


class Density(NamedTuple):
    """The density of one observation x, in the terms that `derive` takes.

    `learn` follows the order of the likelihood's parameters. `known` gives each constant's value,
    or its set where it varies by row.
    """

    text: str
    support: str
    learn: Mapping[str, str]
    known: Mapping[str, float | str] = MappingProxyType({})


class Link(NamedTuple):
    """The parameter whose logit, log or own value is `slope` times the linear predictor."""

    parameter: str
    slope: float = 1.0


class Likelihood(SamplingModel):
    """A sampling model: what you give it is known, and what you leave out is learned.

    A subclass names its `parameters`, and says which rows are valid (`rules`), what to keep of
    them (`statistics` and `log_base`), and which `kernel` that makes. The log density of the rows
    is the kernel's log-likelihood plus the sum of `log_base`. For predictions, it gives the
    methods of `SamplingModel`.

    Attributes:
        companions: the columns that this form reads beside the values and the weights.
        is_continuous: whether an observation is one number with a density. It may then be censored
            or enter late, and `row_form` serves whatever the `companions` do not.
        link: where `predictors` act, if it takes them.
        vector_role: the input that has several columns, "x" or "predictors", if one does. The
            likelihood is then a `NamedColumns`.
        reference_prior: the prior used when none is given.
        mean_range: where the mean may lie, if `Moments` can stand in for rows.
        allows_dispersion: the model to suggest for rows that vary more than this one allows.
        why_uncensored: for the error, why values cannot be censored and what to do instead.
    """

    companions: tuple[str, ...] = ()
    is_continuous = False
    link: Link | None = None
    vector_role: str | None = None
    reference_prior: Distribution | None = None
    mean_range: tuple[float, float] | None = None
    allows_dispersion: str | None = None
    why_uncensored: str | None = None
    _given: tuple[tuple[object, ...], dict[str, object]]

    def __new__(cls, *values: object, **named: object) -> Self:
        self = object.__new__(cls)
        self._given = values, named
        return self

    # The inputs.

    @property
    def required_companions(self) -> list[str]:
        """The companions that have no default."""
        return [role for role in self.companions if not hasattr(Row, role)]

    @property
    def conditions(self) -> Sequence[str]:
        """The companions that a prediction takes."""
        return [role for role in self.companions if role not in HOW_SEEN]

    @property
    def all_companions(self) -> list[str]:
        """The companions that `fit` takes, by this form or by another."""
        censoring = HOW_SEEN if self.is_continuous else ()
        predictors = () if self.link is None else ("predictors",)
        return list(dict.fromkeys((*self.conditions, *censoring, *predictors, *self.companions)))

    def with_companions(self, roles: Collection[str]) -> "Likelihood":
        """The form of this likelihood that fits rows with these companions, or else an error."""
        for role in roles:
            if role not in self.companions and role != "weights":
                return self._another_form(roles).with_companions(roles)
        for role in self.companions:
            if role not in roles and not hasattr(Row, role):
                raise InputError(f"{self!r} needs {role}=")
        if "censored" in roles and "events" in roles:
            raise InputError("give censored or events, not both: each is the opposite of the other")
        if "upper" in roles and ("censored" in roles or "events" in roles):
            raise InputError(
                "upper takes the place of censored and events: it equals x for an exact value, "
                "and is missing or infinite for one that is censored on the right"
            )
        return self

    def _another_form(self, roles: Collection[str]) -> "Likelihood":
        """The form with predictors, or the one that keeps its rows, for a role that this lacks."""
        from raiffa.likelihoods.predictors import WithPredictors

        accepted = [*self.all_companions, "weights"]
        for role in roles:
            if role in HOW_SEEN and self.why_uncensored:
                raise InputError(f"{self!r} takes no {role}, as {self.why_uncensored}")
            if role not in accepted:
                advice = _WHERE_TAKEN.get(role) or unknown("argument", role, accepted)
                raise InputError(f"{self!r} takes no {role}: {advice}")
        is_new = "predictors" in roles and "predictors" not in self.companions
        return WithPredictors(self) if is_new else self.row_form()

    def row_form(self) -> "RowModel":
        """The same continuous model, keeping its rows so that they may be censored in any way."""
        from raiffa.likelihoods.censoring import Censored

        return Censored(self)

    def link_bounds(self, data: Rows) -> tuple[Array, Array]:
        """For each row, the least and the greatest linear predictor that it points to, roughly.

        A bound is infinite where the row's likelihood does not fall to 0 on that side.
        """
        raise NotImplementedError

    # From rows to a kernel.

    def rules(self, row: Row) -> Iterable[Rule]:
        """What each row must satisfy, beyond being finite: (column, requirement, condition)."""
        return ()

    def statistics(self, row: Row) -> dict[str, Statistic]:
        """The sufficient statistics of one row."""
        raise NotImplementedError

    def log_base(self, row: Row) -> Term:
        """The part of one row's log density that is free of the parameters."""
        return 0.0

    def kernel(self, statistics: Statistics) -> Kernel:
        """The likelihood of the rows, as a function of the parameters."""
        raise NotImplementedError

    # What summaries, trials and derivations ask for.

    def totals(self, statistics: Statistics) -> dict[str, Floats]:
        """The columns that a summary shows beside `n`."""
        return {}

    def scores(self, statistics: Statistics) -> Scores | None:
        """The spread of the rows' scores, which the kernel finds from the statistic "scores"."""
        if len(self.parameters) > 1:
            return None
        kernel = self.kernel(statistics).in_conjugate_variable()
        return kernel.scores(statistics["n"], statistics.kinds.get("scores"))

    def as_one_row(self, n: Floats) -> tuple["Likelihood", dict[str, Floats]]:
        """The likelihood of the sufficient statistic of n observations, and its companions.

        It must have a monotone likelihood ratio: a larger statistic favours a larger parameter.
        """
        raise InputError(
            f"a trial's outcomes are Bernoulli(), Poisson() or Normal(sd=), not {self!r}"
        )

    @property
    def density(self) -> Density:
        """The density of one observation, as text for `derive`."""
        raise InputError(f"{self!r} has no density of one number to derive from")

    # A likelihood is a value: it prints, compares and pickles as the call that builds it.

    @cached_property
    def known(self) -> Mapping[str, object]:
        """The arguments that rebuild this likelihood: those it was given, unless it sets others."""
        values, named = self._given
        _, *names = signature(type(self).__init__).parameters
        given = dict(zip(names, values, strict=False)) | named
        return {name: value for name, value in given.items() if value is not None}

    @property
    def declared_as(self) -> type["Likelihood"]:
        """The public class, where this is one of its private forms."""
        return next(kind for kind in type(self).__mro__ if not kind.__name__.startswith("_"))

    @property
    def _identity(self) -> Hashable:
        """What tells this likelihood from others of its class."""
        with np.printoptions(threshold=sys.maxsize):
            return repr(self)

    def __repr__(self) -> str:
        arguments = (f"{name}={format_parameter(value)}" for name, value in self.known.items())
        return f"{self.declared_as.__name__}({', '.join(arguments)})"

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    def __reduce__(self) -> tuple[Callable[..., "Likelihood"], tuple[object, ...]]:
        return partial(self.declared_as, **self.known), ()


def constant(domain: Domain, name: str, value: object) -> float:
    """One known number of a likelihood, checked."""
    if value is None:
        raise InputError(f"this likelihood needs {name}=")
    number = domain(name, value)
    if np.ndim(number):
        raise InputError(f"{name} must be one number, the same for all rows")
    return float(number)

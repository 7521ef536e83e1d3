"""What a likelihood declares."""

import sys
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property, partial
from inspect import signature
from types import MappingProxyType
from typing import Any, NamedTuple, Self

import numpy as np

from raiffa._typing import Floats
from raiffa.distributions import Distribution, Domain, Joint, format_parameter
from raiffa.errors import InputError, unknown
from raiffa.kernels import Kernel
from raiffa.sufficient import Row, Rule, Statistic, Statistics
from raiffa.sufficient.terms import Term

CENSORING = ("censored", "events")

# Any variance can be asked for on these scales too: each is a power of it.
VARIANCE_SCALES = {"sd": 0.5, "precision": -1.0}


class Density(NamedTuple):
    """The density of one observation x, in the terms that `derive` takes.

    `learn` follows the order of the likelihood's parameters. `known` gives each constant's value,
    or its set where it varies by row.
    """

    text: str
    support: str
    learn: Mapping[str, str]
    known: Mapping[str, float | str] = MappingProxyType({})


class Likelihood:
    """A sampling model: what you give it is known, and what you leave out is learned.

    A subclass says which rows are valid (`rules`), what to keep of them (`statistics` and
    `log_base`), and which `kernel` that makes. The log density of the rows is the kernel's
    log-likelihood plus the sum of `log_base`. All else is written once, for all likelihoods.

    Attributes:
        parameters: the names of what is learned, as they appear in a summary.
        companions: the columns that `fit` takes beside the values and the weights.
        takes_labels: whether the values are labels, whose categories become the `names`.
        several: the role that takes several columns ("x" or "predictors"), if one does.
        names: the names of those columns, once `named` has fixed them.
        reference_prior: the prior used when none is given.
        mean_range: where the mean may lie, if `Moments` can stand in for rows.
        shares_variance: whether the groups have one variance between them.
        waits: whether a row that is not censored runs until a set number of events.
        factors: the two likelihoods of which this is the product, if it is one.
    """

    parameters: tuple[str, ...]
    companions: tuple[str, ...] = ()
    takes_labels = False
    several: str | None = None
    names: tuple[Any, ...] | None = None
    reference_prior: Any = None
    mean_range: tuple[float, float] | None = None
    shares_variance = False
    waits = False
    factors: tuple["Likelihood", ...] = ()
    _given: tuple[tuple[Any, ...], dict[str, Any]]

    def __new__(cls, *values: Any, **named: Any) -> Self:
        self = object.__new__(cls)
        self._given = values, named
        return self

    @cached_property
    def known(self) -> Mapping[str, Any]:
        """The arguments that rebuild this likelihood: those it was given, unless it sets others."""
        values, named = self._given
        given = dict(zip(signature(self.__init__).parameters, values, strict=False)) | named  # type: ignore[misc]
        return {name: value for name, value in given.items() if value is not None}

    @property
    def conditions(self) -> Sequence[str]:
        """The companions that a prediction takes."""
        return [role for role in self.companions if role not in CENSORING]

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

    def predictive(self, posterior: Any, /, *args: Any, **companions: Any) -> Any:
        """The law of one more observation, for a posterior in the conjugate family."""
        return self.averaged(posterior, **companions)

    def sampling(self, theta: Floats, /, *args: Any, **companions: Any) -> Any:
        """The law of one observation, for a given value of a single parameter."""
        raise InputError(f"{self!r} has a predictive only under its conjugate prior")

    def averaged(self, posterior: Any, /, **companions: Any) -> Any:
        """The law of one more observation, for any posterior of a single parameter."""
        from raiffa.distributions.integrated.compound import compound

        return compound(posterior, self.sampling, **companions)

    def blended(self, mixture: Any) -> Any:
        """The predictive that a mixture of predictives stands for."""
        return mixture

    @property
    def density(self) -> Density:
        raise InputError(f"{self!r} has no density of one number to derive from")

    def expectation(self, theta: Any) -> Any:
        """The expected value of one observation: a number for a number, a law for a law."""
        raise InputError(
            f"the expected value of an observation from {self!r} cannot be compared: "
            f"name a parameter with on=, from {list(self.parameters)}"
        )

    def fisher_information(self, theta: Floats) -> Floats:
        """The information about a single parameter in one observation."""
        raise InputError(f"{self!r} states no Fisher information")

    def as_one_row(self, n: Floats) -> tuple["Likelihood", dict[str, Floats]]:
        """The likelihood of one number that sums up n observations, and that row's companions.

        The larger that number, the more it must favour large values of the single parameter.
        """
        raise InputError(
            f"a trial's outcomes are Bernoulli(), Poisson() or Normal(sd=), not {self!r}"
        )

    def totals(self, statistics: Statistics) -> dict[str, Floats]:
        """The columns that a summary shows beside `n`."""
        return {}

    def clumping(self, statistics: Statistics) -> tuple[Floats, Floats, Floats] | None:
        """For counts: the excess of pairs of events within rows, the events, and their odds.

        The excess is scaled like Pearson's χ², and has mean 0 given the number of events.
        """
        return None

    def named(self, names: Sequence[Any]) -> "Likelihood":
        """This likelihood, for `several` columns of these names (numbers, if they have none)."""
        raise NotImplementedError

    def before_data(self, prior: Any) -> "Likelihood":
        """This likelihood, with its `several` columns numbered if `prior` tells how many."""
        return self

    def widened(self, other: "Likelihood") -> "Likelihood | None":
        """A likelihood that holds the `names` of both, where one may lack what it never met."""
        return None

    def reordered(
        self, names: Sequence[Any], prior: Any, statistics: Statistics
    ) -> tuple["Likelihood", Any, Statistics]:
        """This likelihood, a prior and statistics, with the columns in the order of `names`."""
        return self, prior, statistics

    def marginal(self, posterior: Distribution, name: str) -> Any:
        """The law of one parameter. A variance can also be asked for as "sd" or "precision"."""
        if name in self.parameters:
            joint = isinstance(posterior, Joint) or len(self.parameters) > 1
            return posterior.marginal(self.parameters.index(name)) if joint else posterior  # type: ignore[attr-defined]
        rescaled = self.rescalings()
        if name not in rescaled:
            raise InputError(unknown("parameter", name, [*self.parameters, *rescaled]))
        variance, power = rescaled[name]
        return self.marginal(posterior, variance) ** power

    def prior_on(self, scale: str, prior: Any) -> Any:
        """A prior on a function of the parameter, bar its `rescalings`, as one on the parameter."""
        raise InputError(unknown("scale", scale, [*self.rescalings(), *self.parameters]))

    def rescalings(self) -> dict[str, tuple[str, float]]:
        """For each other scale of a variance, the parameter and the power that give it."""
        return {
            name.replace("variance", scale, 1): (name, power)
            for name in self.parameters
            if name in ("variance", "variance_log")
            for scale, power in VARIANCE_SCALES.items()
        }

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
        arguments = ", ".join(
            f"{name}={format_parameter(value)}" for name, value in self.known.items()
        )
        return f"{self.declared_as.__name__}({arguments})"

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(self.declared_as, **self.known), ()


def constant(domain: Domain, name: str, value: Any) -> float:
    """One known number of a likelihood, checked."""
    if value is None:
        raise InputError(f"this likelihood needs {name}=")
    number = domain(name, value)
    if np.ndim(number):
        raise InputError(f"{name} must be one number, the same for all rows")
    return float(number)

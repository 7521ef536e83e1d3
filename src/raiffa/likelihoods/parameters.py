"""The part of a likelihood that names its parameters, and the other scales that they have."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

from raiffa.distributions import Distribution, Joint, Scalar
from raiffa.errors import InputError, unknown

# Any variance can be asked for on these scales too: each is a power of it.
VARIANCE_SCALES = {"sd": 0.5, "precision": -1.0}


class Rescaling(NamedTuple):
    """A scale that is `parameter` raised to `power`."""

    parameter: str
    power: float


class Parameterised:
    """A model whose `parameters` are the names of what is learned, as a summary shows them."""

    parameters: tuple[str, ...]

    def marginal(self, posterior: Distribution, name: str) -> Distribution:
        """The distribution of one parameter, or of one of its `rescalings`."""
        if name in self.parameters:
            position = self.parameters.index(name)
            return posterior.marginal(position) if isinstance(posterior, Joint) else posterior
        rescalings = self.rescalings()
        if name not in rescalings:
            raise InputError(unknown("parameter", name, [*self.parameters, *rescalings]))
        parameter, power = rescalings[name]
        return self.scalar_marginal(posterior, parameter) ** power

    def marginal_or_formula(
        self,
        posterior: Distribution,
        text: str,
        conditions: Mapping[str, object] = MappingProxyType({}),
    ) -> Distribution:
        """`marginal` if the text is a name, and otherwise the distribution of that formula.

        `conditions` are the predictors and companions at which it takes the sampling model.
        """
        try:
            return self.marginal(posterior, text)
        except InputError:
            if not isinstance(text, str) or (text.isidentifier() and not conditions):
                raise
        from raiffa.inference.grid.quantities import posterior_of

        return posterior_of(self, posterior, text, conditions)

    def scalar_marginal(self, posterior: Distribution, name: str) -> Scalar:
        """`marginal_or_formula`, which must be one number, unlike "coefficients"."""
        marginal = self.marginal_or_formula(posterior, name)
        if not isinstance(marginal, Scalar):
            raise InputError(f"{name!r} is not one number: name one of {list(self.parameters)}")
        return marginal

    def rescalings(self) -> dict[str, Rescaling]:
        """The other scales of the parameters, by name: "sd" and "precision" for a variance."""
        return {
            name.replace("variance", scale, 1): Rescaling(name, power)
            for name in self.parameters
            if name in ("variance", "variance_log")
            for scale, power in VARIANCE_SCALES.items()
        }

    def prior_on(self, scale: str, prior: object) -> Distribution:
        """A prior on a `scale` that is not among the `rescalings`, as one on the parameter."""
        raise InputError(unknown("scale", scale, [*self.rescalings(), *self.parameters]))

"""The part of a likelihood that describes one observation, given the parameters."""

from typing import TypeAlias

from raiffa._typing import Floats, narrowable
from raiffa.distributions import Continuous, Distribution, Mixture, Scalar
from raiffa.errors import InputError
from raiffa.likelihoods.parameters import Parameterised

# A known value, or the distribution of an unknown one. Arithmetic is the same on both.
Quantity: TypeAlias = Floats | Scalar


class SamplingModel(Parameterised):
    """The distribution of one observation, and the predictions that follow from it.

    A subclass gives what it can. Where it gives nothing, the method raises an `InputError`.

    Attributes:
        inverse_sampling: whether a row that is not censored runs until a set number of events, as
            a waiting time does. The number of events is then not random.
    """

    inverse_sampling = False

    @narrowable
    def sampling(self, theta: Floats, /, *history: Floats, **companions: Floats) -> Distribution:
        """The distribution of one observation at a value of a single parameter.

        `history` is the kernel's, and is empty unless the rows depend on one another.
        """
        raise InputError(f"{self!r} has a predictive only under its conjugate prior")

    @narrowable
    def predictive(self, posterior: Distribution, /, **companions: Floats) -> Distribution:
        """The distribution of one more observation, for a posterior in the conjugate family."""
        return self.averaged(posterior, **companions)

    @narrowable
    def averaged(self, posterior: Continuous, /, **companions: Floats) -> Distribution:
        """`sampling` averaged over any posterior of a single parameter, by quadrature."""
        from raiffa.distributions import compound

        return compound(posterior, self.sampling, **companions)

    def mixture_predictive(self, mixture: Mixture) -> Distribution:
        """The predictive under a mixture prior, from the mixture of its components' predictives."""
        return mixture

    @narrowable
    def expectation(self, theta: Floats | Distribution) -> Quantity:
        """The expected value of one observation.

        At a value of the parameters it is a number, and for their posterior it is a distribution.
        """
        raise InputError(
            f"the expected value of an observation from {self!r} cannot be compared: "
            f"name a parameter with on=, from {list(self.parameters)}"
        )

    def quantity(self, posterior: Distribution, on: str | None) -> Scalar:
        """The posterior of the parameter `on` or, given None, of the expected value."""
        if on is not None:
            return self.scalar_marginal(posterior, on)
        expected = self.expectation(posterior)
        assert isinstance(expected, Scalar)
        return expected

    def fisher_information(self, theta: Floats) -> Floats:
        """The information about a single parameter in one observation."""
        raise InputError(f"{self!r} states no Fisher information")

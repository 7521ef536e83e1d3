"""One arm against another, and arithmetic on independent distributions."""

from collections.abc import Callable, Sequence

import numpy as np

from raiffa._typing import Floats
from raiffa.decisions.arms import as_independent
from raiffa.distributions import (
    Beta,
    Continuous,
    Gamma,
    InverseGamma,
    LogNormal,
    PointMass,
    Scalar,
    add,
    as_atoms_and_densities,
    divide,
    is_small_mixture,
    log_prob_less,
    multiply,
    pool_of,
    subtract,
)
from raiffa.errors import InputError
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.tolerances import PROMISED_TAIL


def prob_greater(a: object, b: object) -> Floats:
    """P(A > B) for independent A and B. A tie, which only atoms allow, does not count.

    It is accurate to 1e-9, and to six digits in tails as small as 1e-30. Batches broadcast, and a
    number or an array stands for known values.

    >>> round(prob_greater(rf.Beta(124, 878), rf.Beta(101, 901)), 10)
    0.9486054737
    """
    probability = np.minimum(_prob_greater(*as_independent([a, b])), 1.0)
    return probability if np.ndim(probability) else float(probability)


def difference(a: object, b: object) -> Scalar:
    """The distribution of A − B for independent A and B.

    >>> difference(rf.Normal(mean=5, sd=3), rf.Normal(mean=1, sd=4))
    Normal(mean=4, sd=5)
    >>> np.round(difference(rf.Beta(124, 878), rf.Beta(101, 901)).interval(), 5)
    array([-0.00463,  0.05063])
    """
    return _combine(subtract, [a, b])


def ratio(a: object, b: object) -> Scalar:
    """The distribution of A / B for independent A and B, of either sign.

    >>> ratio(rf.Gamma(shape=30, rate=100), rf.Gamma(shape=12, rate=80))
    BetaPrime(alpha=30, beta=12, scale=0.8)
    """
    return _combine(divide, [a, b])


def total(*terms: object) -> Scalar:
    """The distribution of a sum of independent terms, such as the failure rates of a series.

    Batches broadcast, and a number or an array stands for known values.

    >>> total(rf.Gamma(shape=2, rate=10), rf.Gamma(shape=3, rate=10))
    Gamma(shape=5, rate=10)
    >>> round(total(rf.Uniform(0, 1), rf.Uniform(0, 1), rf.Uniform(0, 1)).cdf(1), 6)
    0.166667
    """
    return _combine(add, terms)


def product(*factors: object) -> Scalar:
    """The distribution of the product of independent factors, such as the reliability of a series.

    Batches broadcast, and a number or an array stands for known values.

    >>> round(product(rf.Beta(20, 2), rf.Beta(30, 1.5), rf.Beta(15, 1)).ppf(0.05), 6)
    0.664146
    """
    return _combine(multiply, factors)


def _combine(operation: Callable[[Scalar, Scalar], Scalar], arms: Sequence[object]) -> Scalar:
    """The operation on all the arms. The result depends on whatever any of them depends on."""

    def of_halves(some: Sequence[Scalar]) -> Scalar:
        # In a balanced tree, errors pass through log₂ n tables and not through n.
        half = (len(some) + 1) // 2
        return (
            some[0] if len(some) == 1 else operation(of_halves(some[:half]), of_halves(some[half:]))
        )

    if not arms:
        raise InputError("a total or a product needs at least one distribution")
    distributions = as_independent(arms)
    return of_halves(distributions).pooled(pool_of(d.pool for d in distributions))


@quiet
def _prob_greater(a: Scalar, b: Scalar) -> Floats:
    """In closed form where there is one, and otherwise by components or from the difference."""
    match a, b:
        case _, PointMass():
            return a.sf(b.mean())
        case PointMass(), Continuous():
            return b.cdf(a.mean())
        case Beta(), Beta():
            return np.exp(log_prob_less(b._alpha, b._beta, a._alpha, a._beta))
        case (Gamma(), Gamma()) | (InverseGamma(), InverseGamma()) | (LogNormal(), LogNormal()):
            return divide(a, b).sf(1.0)
    if _is_taken_by_components(b):
        return _mean_over_components(b, a, lambda component, a: _prob_greater(a, component))
    if _is_taken_by_components(a):
        return _mean_over_components(a, b, _prob_greater)
    return subtract(a, b).sf(0.0)


def _is_taken_by_components(d: Scalar) -> bool:
    """Whether `d` has atoms or is a small mixture, so that a probability is a sum over parts."""
    return not isinstance(d, Continuous) or is_small_mixture(d)


def _mean_over_components(
    d: Scalar, other: Scalar, probability: Callable[[Scalar, Scalar], Floats]
) -> Floats:
    """The mean of `probability(component, other)` over the atoms and the components of `d`."""
    shape = np.broadcast_shapes(d.batch_shape, other.batch_shape)
    mixture = as_atoms_and_densities(d, tail=1e-10 * PROMISED_TAIL).broadcast_to(shape)
    each = mixture.per_component(lambda component: probability(component, other[..., None]))
    return np.asarray(np.vecdot(each, mixture.weights))

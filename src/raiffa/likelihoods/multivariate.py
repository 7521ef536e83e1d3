"""Normal vectors."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from raiffa import distributions
from raiffa._typing import Array
from raiffa.distributions import (
    Distribution,
    Gram,
    InverseWishart,
    Joint,
    MultivariateT,
    NormalInverseWishart,
    read_vector,
)
from raiffa.errors import InputError, unknown
from raiffa.kernels.multivariate import (
    CovarianceKernel,
    MeanVectorKernel,
    NormalInverseWishartKernel,
)
from raiffa.likelihoods.columns import GaussianColumns
from raiffa.likelihoods.parameters import VARIANCE_SCALES, Rescaling
from raiffa.numerics import linalg
from raiffa.numerics.special import LOG_ROOT_TWO_PI
from raiffa.sufficient import Centred, Row, Statistic, Statistics
from raiffa.sufficient.terms import Term

# What each coordinate of a vector or matrix is called.
_COORDINATES = {"mean": "mean", "covariance": "variance"}


class MultivariateNormal(GaussianColumns):
    """Normal vectors: a matrix's rows, or several columns. Give the `mean`, the `covariance`, or
    neither.

    `marginal` takes "mean" and "covariance", or one column's "mean[name]", "variance[name]" or
    "sd[name]". Columns without `names` are called x0, x1, ...

    >>> known = lk.MultivariateNormal(covariance=[[4, 1], [1, 16]])
    >>> fit = rf.fit(known, {"a": [1, 2, 3, 6], "b": [5, 3, 8, 4]})
    >>> fit.marginal("mean").mean(), fit.marginal("mean").std()
    (array([3., 5.]), array([1., 2.]))
    """

    vector_role = "x"
    learned: tuple[str, ...]
    # The number of columns, where a known mean or covariance fixes it.
    _size: int | None = None

    def __new__(cls, **known: object) -> "MultivariateNormal":
        if known.get("mean") is not None:
            return super().__new__(_KnownMean)
        return super().__new__(
            _UnknownMeanAndCovariance if known.get("covariance") is None else _KnownCovariance
        )

    def __init__(
        self,
        *,
        mean: ArrayLike | None = None,
        covariance: ArrayLike | Mapping[str, ArrayLike] | None = None,
        names: Sequence[Hashable] | None = None,
    ) -> None:
        if mean is not None and covariance is not None:
            raise InputError("what you give is known and the rest is learned: give only one")
        if mean is not None:
            self.mean = read_vector("mean", mean)
            self._set_known("mean", self.mean, names, axes=1)
        if covariance is not None:
            self.covariance = Gram.read("covariance", covariance).definite("covariance")
            self._set_known("covariance", self.covariance.matrix, names, axes=2)
        self.labels = self._take_names(names)
        self.parameters = self.learned
        if names is not None:
            if not names:
                raise InputError("MultivariateNormal needs at least one column")
            parts = (_COORDINATES[whole] for whole in self.learned)
            self.parameters = tuple(f"{part}[{label}]" for part in parts for label in self.labels)
            self.reference_prior = self._reference_prior(np.zeros((len(names), len(names))))

    def _set_known(
        self, name: str, value: Array, names: Sequence[Hashable] | None, *, axes: int
    ) -> None:
        if value.ndim > axes:
            raise InputError(f"there must be one {name}, the same for all rows")
        if names is not None and len(value) != len(names):
            raise InputError(f"{name} has {len(value)} coordinates, for {len(names)} columns")
        self.known, self._size = {name: value.tolist()}, len(value)

    def statistics(self, row: Row) -> dict[str, Statistic]:
        return {"x": Centred(*row.vector)}

    def log_base(self, row: Row) -> Term:
        return -len(self.labels) * LOG_ROOT_TWO_PI

    def before_data(self, prior: object) -> Self:
        if self._size and not self.names:
            return self.named(range(self._size))
        return super().before_data(prior)

    def marginal(self, posterior: Distribution, name: str) -> Distribution:
        assert isinstance(posterior, Joint)
        if name in self.learned:
            return posterior.marginal(name) if len(self.learned) > 1 else posterior
        if name in self.parameters:
            whole, position = divmod(self.parameters.index(name), len(self.labels))
            vector = self.marginal(posterior, self.learned[whole])
            assert isinstance(vector, Joint)
            return vector.marginal(position)
        if name in self.rescalings():
            return super().marginal(posterior, name)
        raise InputError(unknown("parameter", name, [*self.learned, *self.parameters]))

    def rescalings(self) -> dict[str, Rescaling]:
        """A precision is left out: 1 / variance is not the diagonal of the precision matrix."""
        labels = self.labels if "covariance" in self.learned else ()
        return {
            f"sd[{label}]": Rescaling(f"variance[{label}]", VARIANCE_SCALES["sd"])
            for label in labels
        }

    def _reference_prior(self, zeros: Array) -> Distribution:
        raise NotImplementedError


class _KnownCovariance(MultivariateNormal):
    learned = ("mean",)

    def log_base(self, row: Row) -> Term:
        return super().log_base(row) - float(linalg.log_determinant(self.covariance.root)) / 2

    def kernel(self, statistics: Statistics) -> MeanVectorKernel:
        x = statistics["x"]
        return MeanVectorKernel(x.weight, x.vector(), x.matrix(), self.covariance)

    def predictive(
        self, posterior: distributions.MultivariateNormal, /
    ) -> distributions.MultivariateNormal:
        mean, spread = posterior.parts
        covariance = spread.plus(self.covariance.root.mT)
        return distributions.MultivariateNormal.unchecked(mean=mean, covariance=covariance)

    def _reference_prior(self, zeros: Array) -> distributions.MultivariateNormal:
        return distributions.MultivariateNormal(mean=zeros[0], precision=0)

    def _known_in(self, order: list[int]) -> dict[str, object]:
        return {"covariance": self.covariance.matrix[np.ix_(order, order)]}


class _KnownMean(MultivariateNormal):
    learned = ("covariance",)

    def statistics(self, row: Row) -> dict[str, Statistic]:
        return {"x": Centred(*(x - m for x, m in zip(row.vector, self.mean.tolist(), strict=True)))}

    def kernel(self, statistics: Statistics) -> CovarianceKernel:
        x = statistics["x"]
        return CovarianceKernel(x.weight, x.vector(), x.matrix())

    def predictive(self, posterior: InverseWishart, /) -> MultivariateT:
        return posterior.normal_marginal(self.mean)

    def _reference_prior(self, zeros: Array) -> InverseWishart:
        return InverseWishart(df=0, scale=zeros)

    def _known_in(self, order: list[int]) -> dict[str, object]:
        return {"mean": self.mean[order]}


class _UnknownMeanAndCovariance(MultivariateNormal):
    learned = ("mean", "covariance")

    def kernel(self, statistics: Statistics) -> NormalInverseWishartKernel:
        x = statistics["x"]
        return NormalInverseWishartKernel(x.weight, x.vector(), x.matrix())

    def predictive(self, posterior: NormalInverseWishart, /) -> MultivariateT:
        mean, strength, *_ = posterior.parts
        covariance = posterior.marginal("covariance")
        assert isinstance(covariance, InverseWishart)
        return covariance.normal_marginal(mean, 1 + 1 / strength)

    def _reference_prior(self, zeros: Array) -> NormalInverseWishart:
        return NormalInverseWishart(mean=zeros[0], strength=0, df=-1, scale=zeros)

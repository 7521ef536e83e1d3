"""Kernels whose named family is that of a function of the parameter, such as σ² or log θ."""

from collections.abc import Sequence
from functools import lru_cache, reduce
from typing import Self

import numpy as np
import sympy
from sympy import Expr, Symbol

from raiffa._typing import Floats
from raiffa.distributions import (
    Affine,
    Chain,
    Continuous,
    Distribution,
    Exp,
    Flat,
    Gamma,
    InverseGamma,
    Log,
    Power,
    Scalar,
    Transform,
    Transformed,
    anywhere,
    everywhere,
)
from raiffa.errors import InputError
from raiffa.kernels import Kernel, NormalKernel
from raiffa.kernels.base import Estimate, Index, as_scalar, not_a_weighted_average, share
from raiffa.symbolic.conjugacy.analysis import Analysis
from raiffa.symbolic.conjugacy.families import Exprs
from raiffa.symbolic.expressions.calculus import PSI, derivative
from raiffa.symbolic.expressions.evaluation import Values, evaluate, value
from raiffa.text.symbols import number


def transformed_by(expr: Expr, variable: Symbol, distribution: Scalar, values: Values) -> Scalar:
    """The distribution of a formula in which a variable with the given one appears once."""
    return reduce(
        lambda d, step: d.transformed(step), transforms(expr, variable, values), distribution
    )


def transforms(expr: Expr, variable: Symbol, values: Values) -> list[Transform]:
    """The operations that a formula applies to its variable, the innermost first."""
    if expr == variable:
        return []
    match expr:
        case sympy.Add() | sympy.Mul() if expr.count(variable) == 1:
            fixed, varying = expr.as_independent(variable)
            constant = evaluate(fixed, values)
            step = Affine(1.0, constant) if expr.is_Add else Affine(constant, 0.0)
            return [*transforms(varying, variable, values), step]
        case sympy.Pow() | sympy.exp() if expr.exp.has(variable):
            return [*transforms(expr.exp * sympy.log(expr.base), variable, values), Exp()]
        case sympy.Pow(args=(base, exponent)):
            return [*transforms(base, variable, values), Power(evaluate(exponent, values))]
        case sympy.log(args=(inner,)):
            return [*transforms(inner, variable, values), Log()]
    raise InputError(f"the distribution of {expr} has no closed form")


def member(a: Analysis, parameters: Exprs) -> Distribution:
    """The distribution in the named family with these parameters, which may make it improper."""
    family = a.named.family
    values = dict(zip(family.keywords, map(value, parameters), strict=True))
    if "variance" in values:
        values["sd"] = values.pop("variance") ** 0.5
    return family.distribution.unchecked(**values)


def _keeps_its_variables(a: Analysis) -> bool:
    """With two parameters, priors and posteriors are always those of the family's variables."""
    return len(a.inverses) > 1 or a.inverses == (PSI,)


def in_parameter(a: Analysis, named: Distribution) -> Distribution:
    """A member of the named family as a distribution of the parameter. `in_family` undoes it."""
    if _keeps_its_variables(a):
        return named
    if everywhere(named.is_proper):
        simplified = transformed_by(a.inverses[0], PSI, as_scalar(named), {})
        if in_family(a, simplified) is not None:
            return simplified
    return Transformed(named, Chain(*transforms(a.inverses[0], PSI, {}))).pooled(named.pool)


def in_family(a: Analysis, distribution: Distribution) -> Distribution | None:
    """A distribution of the parameter as a member of the named family, or None if it is not one."""
    if _keeps_its_variables(a):
        return distribution
    scalar, undo = as_scalar(distribution), Chain(*transforms(a.inverses[0], PSI, {}))
    (lower, upper), (least, most) = a.range_of(*a.named.owners), scalar.support()
    found: Distribution
    if isinstance(scalar, Transformed) and scalar.transform == undo:
        found = scalar.base
    elif anywhere((least < lower) | (most > upper)):
        return None
    else:
        found = transformed_by(a.named.variables[0], a.named.owners[0], scalar, {}).canonical()
    return found if isinstance(found, a.named.family.distribution) else None


@lru_cache(maxsize=64)
def conjugate_prior(a: Analysis, log_density: Expr) -> Distribution | None:
    """A density of the family's variables as a conjugate prior for `fit`, if it is one."""
    found = a.member(log_density)
    return None if found is None else in_parameter(a, member(a, found))


def improper_power(a: Analysis, scale: Expr, prior: object) -> Distribution | None:
    """An improper prior that is a power of `scale`, as a conjugate prior of the parameter."""
    if isinstance(prior, Flat):
        power = 0.0
    elif isinstance(prior, Gamma | InverseGamma) and not prior.batch_shape and not prior.parts[1]:
        power = (1 if isinstance(prior, Gamma) else -1) * float(prior.parts[0]) - 1
    else:
        return None
    log_density = number(power) * a.in_theta.log(scale) - a.log_jacobian
    return conjugate_prior(a, log_density + a.in_theta.log(derivative(scale, *a.named.owners)))


class ReparameterisedKernel(Kernel):
    """The kernel `inner`, whose variables are functions of the parameters."""

    def __init__(self, a: Analysis, inner: Kernel) -> None:
        self.a, self.inner, self.family = a, inner, inner.family

    def __getitem__(self, index: Index) -> Self:
        return type(self)(self.a, self.inner[index])

    def joint_log_likelihood(self, theta: Sequence[Floats]) -> Floats:
        values = dict(zip(self.a.model.parameters, theta, strict=True))
        return self.inner.joint_log_likelihood(
            [evaluate(v, values) for v in self.a.named.variables]
        )

    def maximum(self) -> Estimate:
        a, inner = self.a, self.inner.maximum()
        assert not isinstance(inner, dict)
        found = zip(a.inverses, inner if isinstance(inner, tuple) else [inner], strict=True)
        values = [evaluate(inverse, {PSI: estimate}) for inverse, estimate in found]
        ordered = tuple(values[a.named.owners.index(name)] for name in a.model.parameters)
        return ordered if ordered[1:] else ordered[0]

    def conjugate(self, prior: object) -> Distribution | None:
        return self._flat() if isinstance(prior, Flat) else super().conjugate(prior)

    def _flat(self) -> Distribution | None:
        """The prior that is flat in the parameters, if that is conjugate."""
        return conjugate_prior(self.a, -self.a.log_jacobian)

    def update(self, prior: Distribution) -> Distribution:
        return in_parameter(self.a, self.inner.update(in_family(self.a, prior) or prior))

    def log_evidence(self, prior: Distribution) -> Floats:
        return self.inner.log_evidence(in_family(self.a, prior) or prior)

    def __repr__(self) -> str:
        return f"{self.inner!r} in {self.a.named.variables}"


class ReparameterisedScalarKernel(ReparameterisedKernel):
    """With one parameter, a prior is a distribution of the parameter itself.

    It is conjugate if the change takes it into the named family, as squaring does
    `InverseGamma(...).sqrt()`.
    """

    def __init__(self, a: Analysis, inner: Kernel) -> None:
        super().__init__(a, inner)
        [self.theta], [self.variable] = a.named.owners, a.named.variables
        self.support = a.range_of(self.theta)
        self.family = None if self._flat() is None else Transformed

    def log_likelihood(self, theta: Floats) -> Floats:
        return self.inner.log_likelihood(evaluate(self.variable, {self.theta: theta}))

    def flat(self) -> Distribution:
        return self._flat() or Flat()

    def conjugate(self, prior: object) -> Distribution | None:
        if isinstance(prior, Flat):
            return None if self.family is None and self.a.kernel is None else self.flat()
        if isinstance(prior, Continuous) and in_family(self.a, prior) is not None:
            return prior
        return improper_power(self.a, self.theta, prior)

    def update(self, prior: Distribution) -> Distribution:
        if not isinstance(prior, Flat):
            return super().update(prior)
        # The Jacobian exp(−slope × variable) is no normal prior, but it shifts a Gaussian kernel.
        assert isinstance(self.inner, NormalKernel)
        slope = derivative(self.a.log_jacobian, self.theta) / derivative(self.variable, self.theta)
        shift = share(np.float64(self.a.model.space.values(slope)[0]), self.inner.precision)
        shifted = NormalKernel(self.inner.precision, self.inner.mean - shift, 0.0)
        return in_parameter(self.a, shifted.update(shifted.flat()))

    def in_conjugate_variable(self) -> Kernel:
        return self.inner

    def to_parameter(self, distribution: Scalar) -> Scalar:
        return transformed_by(self.a.inverses[0], PSI, distribution, {})

    def prior_weight(self, prior: Distribution) -> Floats:
        raise not_a_weighted_average(f"for {self.theta}, but only for {self.variable}")

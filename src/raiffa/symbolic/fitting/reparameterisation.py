"""Kernels whose named family is that of a function of the parameter, such as σ² or log θ."""

from collections.abc import Sequence
from functools import lru_cache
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
)
from raiffa.errors import InputError
from raiffa.kernels import Kernel, NormalKernel
from raiffa.kernels.base import Estimate, Index, as_scalar, not_a_weighted_average, share
from raiffa.numerics.elementwise import anywhere, everywhere
from raiffa.symbolic.conjugacy.analysis import Analysis
from raiffa.symbolic.conjugacy.conjugate import ConjugateAnalysis
from raiffa.symbolic.conjugacy.families import Exprs
from raiffa.symbolic.expressions.calculus import PSI, derivative
from raiffa.symbolic.expressions.evaluation import Values, evaluate, value
from raiffa.text.symbols import number


def transformed_by(expr: Expr, variable: Symbol, distribution: Scalar, values: Values) -> Scalar:
    """The distribution of a formula in which a variable with the given one appears once."""
    for step in transforms(expr, variable, values):
        distribution = distribution.transformed(step)
    return distribution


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


def named_distribution(analysis: ConjugateAnalysis, parameters: Exprs) -> Distribution:
    """The distribution in the named family with these parameters, which may make it improper."""
    family = analysis.family
    values = dict(zip(family.keywords, map(value, parameters), strict=True))
    if "variance" in values:
        values["sd"] = values.pop("variance") ** 0.5
    return family.distribution.unchecked(**values)


def _keeps_its_variables(analysis: ConjugateAnalysis) -> bool:
    """With two parameters, priors and posteriors are always those of the family's variables."""
    return len(analysis.inverses) > 1 or analysis.inverses == (PSI,)


def in_parameter(analysis: ConjugateAnalysis, named: Distribution) -> Distribution:
    """A member of the named family as a distribution of the parameter. `in_family` undoes it."""
    if _keeps_its_variables(analysis):
        return named
    if everywhere(named.is_proper):
        simplified = transformed_by(analysis.inverses[0], PSI, as_scalar(named), {})
        if in_family(analysis, simplified) is not None:
            return simplified
    return Transformed(named, Chain(*transforms(analysis.inverses[0], PSI, {}))).pooled(named.pool)


def in_family(analysis: ConjugateAnalysis, distribution: Distribution) -> Distribution | None:
    """A distribution of the parameter as a member of the named family, or None if it is not one."""
    if _keeps_its_variables(analysis):
        return distribution
    scalar, undo = as_scalar(distribution), Chain(*transforms(analysis.inverses[0], PSI, {}))
    (lower, upper), (least, most) = analysis.range_of(*analysis.owners), scalar.support()
    found: Distribution
    if isinstance(scalar, Transformed) and scalar.transform == undo:
        found = scalar.base
    elif anywhere((least < lower) | (most > upper)):
        return None
    else:
        found = transformed_by(analysis.variables[0], analysis.owners[0], scalar, {}).canonical()
    return found if isinstance(found, analysis.family.distribution) else None


@lru_cache(maxsize=64)
def conjugate_prior(analysis: ConjugateAnalysis, log_density: Expr) -> Distribution | None:
    """A density of the family's variables as a conjugate prior for `fit`, if it is one."""
    found = analysis.member(log_density)
    return None if found is None else in_parameter(analysis, named_distribution(analysis, found))


def improper_power(analysis: Analysis, scale: Expr, prior: object) -> Distribution | None:
    """An improper prior that is a power of `scale`, as a conjugate prior of the parameter."""
    if not isinstance(analysis, ConjugateAnalysis):
        return None
    if isinstance(prior, Flat):
        power = 0.0
    elif isinstance(prior, Gamma | InverseGamma) and not prior.batch_shape and not prior.parts[1]:
        power = (1 if isinstance(prior, Gamma) else -1) * float(prior.parts[0]) - 1
    else:
        return None
    log_density = number(power) * analysis.in_theta.log(scale) - analysis.log_jacobian
    log_density += analysis.in_theta.log(derivative(scale, *analysis.owners))
    return conjugate_prior(analysis, log_density)


class ReparameterisedKernel(Kernel):
    """The kernel `inner`, whose variables are functions of the parameters."""

    def __init__(self, analysis: ConjugateAnalysis, inner: Kernel) -> None:
        self.analysis, self.inner, self.family = analysis, inner, inner.family

    def __getitem__(self, index: Index) -> Self:
        return type(self)(self.analysis, self.inner[index])

    def joint_log_likelihood(self, theta: Sequence[Floats]) -> Floats:
        values = dict(zip(self.analysis.parameters, theta, strict=True))
        variables = [evaluate(variable, values) for variable in self.analysis.variables]
        return self.inner.joint_log_likelihood(variables)

    def maximum(self) -> Estimate:
        analysis, inner = self.analysis, self.inner.maximum()
        assert not isinstance(inner, dict)
        found = zip(analysis.inverses, inner if isinstance(inner, tuple) else [inner], strict=True)
        values = [evaluate(inverse, {PSI: estimate}) for inverse, estimate in found]
        ordered = tuple(values[analysis.owners.index(name)] for name in analysis.parameters)
        return ordered if analysis.has_several_parameters else ordered[0]

    def conjugate(self, prior: object) -> Distribution | None:
        return self._flat() if isinstance(prior, Flat) else super().conjugate(prior)

    def _flat(self) -> Distribution | None:
        """The prior that is flat in the parameters, if that is conjugate."""
        return conjugate_prior(self.analysis, -self.analysis.log_jacobian)

    def update(self, prior: Distribution) -> Distribution:
        posterior = self.inner.update(in_family(self.analysis, prior) or prior)
        return in_parameter(self.analysis, posterior)

    def log_evidence(self, prior: Distribution) -> Floats:
        return self.inner.log_evidence(in_family(self.analysis, prior) or prior)

    def __repr__(self) -> str:
        return f"{self.inner!r} in {self.analysis.variables}"


class ReparameterisedScalarKernel(ReparameterisedKernel):
    """With one parameter, a prior is a distribution of the parameter itself.

    It is conjugate if the change takes it into the named family, as squaring does
    `InverseGamma(...).sqrt()`.
    """

    def __init__(self, analysis: ConjugateAnalysis, inner: Kernel) -> None:
        super().__init__(analysis, inner)
        [self.theta], [self.variable] = analysis.owners, analysis.variables
        self.support = analysis.range_of(self.theta)
        self.family = None if self._flat() is None else Transformed

    def log_likelihood(self, theta: Floats) -> Floats:
        return self.inner.log_likelihood(evaluate(self.variable, {self.theta: theta}))

    def flat(self) -> Distribution:
        return self._flat() or Flat()

    def conjugate(self, prior: object) -> Distribution | None:
        if isinstance(prior, Flat):
            is_named = self.family is not None or self.analysis.normalised_likelihood is not None
            return self.flat() if is_named else None
        if isinstance(prior, Continuous) and in_family(self.analysis, prior) is not None:
            return prior
        return improper_power(self.analysis, self.theta, prior)

    def update(self, prior: Distribution) -> Distribution:
        if not isinstance(prior, Flat):
            return super().update(prior)
        # The Jacobian exp(−slope × variable) is no normal prior, but it shifts a Gaussian kernel.
        assert isinstance(self.inner, NormalKernel)
        slope = derivative(self.analysis.log_jacobian, self.theta)
        slope /= derivative(self.variable, self.theta)
        shift = share(np.float64(self.analysis.model.space.values(slope)[0]), self.inner.precision)
        shifted = NormalKernel(self.inner.precision, self.inner.mean - shift, 0.0)
        return in_parameter(self.analysis, shifted.update(shifted.flat()))

    def in_conjugate_variable(self) -> Kernel:
        return self.inner

    def to_parameter(self, distribution: Scalar) -> Scalar:
        return transformed_by(self.analysis.inverses[0], PSI, distribution, {})

    def prior_weight(self, prior: Distribution) -> Floats:
        raise not_a_weighted_average(f"for {self.theta}, but only for {self.variable}")

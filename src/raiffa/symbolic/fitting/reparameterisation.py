"""Kernels whose named family is that of a function of the parameter, such as σ² or log θ."""

from functools import lru_cache, reduce
from typing import Any, Self

import sympy
from sympy import Expr

from raiffa._typing import Floats
from raiffa.distributions import (
    Affine,
    Chain,
    Continuous,
    Exp,
    Flat,
    Gamma,
    InverseGamma,
    Log,
    Power,
    Transform,
    Transformed,
    anywhere,
    everywhere,
)
from raiffa.errors import InputError
from raiffa.kernels import Kernel, NormalKernel
from raiffa.kernels.base import not_a_weighted_average, share
from raiffa.symbolic.conjugacy.analysis import Analysis
from raiffa.symbolic.conjugacy.families import Exprs
from raiffa.symbolic.expressions.calculus import PSI, derivative
from raiffa.symbolic.expressions.evaluation import Values, evaluate
from raiffa.text.mathematics import number


def image(expr: Expr, variable: Expr, law: Any, values: Values) -> Any:
    """The law of a formula in which a variable with the given law appears once."""
    return reduce(lambda d, step: d.transformed(step), maps(expr, variable, values), law)


def maps(expr: Expr, variable: Expr, values: Values) -> list[Transform]:
    """The operations that a formula applies to its variable, the innermost first."""
    if expr == variable:
        return []
    match expr:
        case sympy.Add() | sympy.Mul() if expr.count(variable) == 1:
            fixed, moving = expr.as_independent(variable)
            constant = evaluate(fixed, values)
            step = Affine(1.0, constant) if expr.is_Add else Affine(constant, 0.0)
            return [*maps(moving, variable, values), step]
        case sympy.Pow() | sympy.exp() if expr.exp.has(variable):
            return [*maps(expr.exp * sympy.log(expr.base), variable, values), Exp()]
        case sympy.Pow(args=(base, exponent)):
            return [*maps(base, variable, values), Power(evaluate(exponent, values))]
        case sympy.log(args=(inner,)):
            return [*maps(inner, variable, values), Log()]
    raise InputError(f"the law of {expr} has no closed form")


def member(a: Analysis, parameters: Exprs) -> Any:
    """The distribution in the named family with these parameters, which may make it improper."""
    family = a.named.family
    values = {k: float(evaluate(p, {})) for k, p in zip(family.keywords, parameters, strict=True)}
    if "variance" in values:
        values["sd"] = values.pop("variance") ** 0.5
    return family.distribution.unchecked(**values)


def in_parameter(a: Analysis, law: Any) -> Any:
    """A member of the named family as a law of the parameter, from which `in_family` returns."""
    if len(a.inverses) > 1 or a.inverses == (PSI,):
        return law
    if everywhere(law.is_proper):
        named = image(a.inverses[0], PSI, law, {})
        if in_family(a, named) is not None:
            return named
    return Transformed(law, Chain(*maps(a.inverses[0], PSI, {}))).pooled(law.pool)


def in_family(a: Analysis, law: Any) -> Any:
    """A law of the parameter as a member of the named family, or None if it is not one."""
    if len(a.inverses) > 1 or a.inverses == (PSI,):
        return law
    (lower, upper), ends = a.range_of(*a.named.owners), law.support()
    if isinstance(law, Transformed) and law.parts[1] == Chain(*maps(a.inverses[0], PSI, {})):
        found = law.parts[0]
    elif anywhere((ends[0] < lower) | (ends[1] > upper)):
        return None
    else:
        found = image(a.named.variables[0], a.named.owners[0], law, {}).canonical()
    return found if isinstance(found, a.named.family.distribution) else None


@lru_cache(maxsize=64)
def conjugate_law(a: Analysis, log_density: Expr) -> Any:
    """A density of the family's variables as a conjugate prior for `fit`, if it is one."""
    found = a.member(log_density)
    return found and in_parameter(a, member(a, found))


def power_law(a: Analysis, scale: Expr, prior: Any) -> Any:
    """An improper prior that is a power of `scale`, as a conjugate law of the parameter."""
    if isinstance(prior, Flat):
        power = 0.0
    elif isinstance(prior, Gamma | InverseGamma) and not prior.batch_shape and not prior.parts[1]:
        power = (1 if isinstance(prior, Gamma) else -1) * prior.parts[0] - 1
    else:
        return None
    log_density = number(power) * a.in_theta.log(scale) - a.log_stretch
    return conjugate_law(a, log_density + a.in_theta.log(derivative(scale, *a.named.owners)))


class Changed(Kernel):
    """The kernel `inner`, whose variables are functions of the parameters.

    With two parameters, the prior and the posterior stay laws of those variables.
    """

    def __init__(self, a: Analysis, inner: Any) -> None:
        self.a, self.inner = a, inner
        self.family = inner.family  # type: ignore[misc]

    def __getitem__(self, index: Any) -> Self:
        return type(self)(self.a, self.inner[index])

    def joint_log_likelihood(self, theta: Any) -> Floats:
        values = dict(zip(self.a.model.parameters, theta, strict=True))
        return self.inner.joint_log_likelihood(
            [evaluate(v, values) for v in self.a.named.variables]
        )

    def maximum(self) -> Any:
        a, found = self.a, zip(self.a.inverses, self.inner.maximum(), strict=True)
        values = [evaluate(inverse, {PSI: value}) for inverse, value in found]
        return tuple(values[a.named.owners.index(name)] for name in a.model.parameters)

    def flat(self) -> Any:
        return conjugate_law(self.a, -self.a.log_stretch)

    def update(self, prior: Any) -> Any:
        return in_parameter(self.a, self.inner.update(in_family(self.a, prior)))

    def log_evidence(self, prior: Any) -> Floats:
        return self.inner.log_evidence(in_family(self.a, prior))

    def __repr__(self) -> str:
        return f"{self.inner!r} in {self.a.named.variables}"


class ChangedScalar(Changed):
    """With one parameter, a prior is a law of the parameter itself.

    It is conjugate if the change takes it into the named family, as squaring does
    `InverseGamma(...).sqrt()`.
    """

    def __init__(self, a: Analysis, inner: Any) -> None:
        super().__init__(a, inner)
        [self.theta], [self.new] = a.named.owners, a.named.variables
        self.support = a.range_of(self.theta)
        self.family = self.flat() and Transformed  # type: ignore[misc]

    def log_likelihood(self, theta: Floats) -> Floats:
        return self.inner.log_likelihood(evaluate(self.new, {self.theta: theta}))

    def maximum(self) -> Floats:
        return evaluate(self.a.inverses[0], {PSI: self.inner.maximum()})

    def conjugate(self, prior: Any) -> Any:
        if isinstance(prior, Flat):
            return self.flat() or (self.a.kernel and prior)
        if isinstance(prior, Continuous) and in_family(self.a, prior) is not None:
            return prior
        return power_law(self.a, self.theta, prior)

    def update(self, prior: Any) -> Any:
        if not isinstance(prior, Flat):
            return super().update(prior)
        # Its Jacobian exp(−slope × variable) is no normal prior, but moves a Gaussian kernel.
        per_theta, stretch = (derivative(e, self.theta) for e in (self.new, self.a.log_stretch))
        slope, precision = self.a.model.space.values(stretch / per_theta)[0], self.inner.precision
        moved = NormalKernel(precision, self.inner.mean - share(slope, precision), 0.0)
        return in_parameter(self.a, moved.update(moved.flat()))

    def in_conjugate_variable(self) -> Any:
        return self.inner

    def to_parameter(self, law: Any) -> Any:
        return image(self.a.inverses[0], PSI, law, {})

    def prior_weight(self, prior: Continuous) -> Floats:
        raise not_a_weighted_average(f"for {self.theta}, but only for {self.new}")

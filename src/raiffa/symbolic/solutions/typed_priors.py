"""Priors that are given as text, such as `Gamma(a + 1, rate=b)`. New names in them are positive."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from sympy import Eq, Expr, Ne, S, Symbol

from raiffa.errors import InputError, unknown
from raiffa.symbolic.conjugacy import families
from raiffa.symbolic.conjugacy.analysis import Analysis
from raiffa.symbolic.conjugacy.families import Exprs, Family
from raiffa.symbolic.conjugacy.model import check_sign
from raiffa.symbolic.expressions.algebra import Algebra
from raiffa.symbolic.expressions.evaluation import value
from raiffa.symbolic.expressions.piecewise import truncated
from raiffa.symbolic.expressions.simplification import antilog, merged
from raiffa.symbolic.expressions.space import Space
from raiffa.symbolic.typesetting.notation import TEXT
from raiffa.text.mathematics import MAX_LENGTH, read_call, read_formula
from raiffa.text.sets import REAL, Set
from raiffa.text.symbols import Indicator, canonical, variables_of, with_numbers
from raiffa.text.tokens import left_side
from raiffa.text.vocabulary import Names

# Each name of a distribution, and the spellings that books use for it, in lower case.
_SPELLINGS = {
    "Beta": "beta be",
    "Gamma": "gamma gam ga γ",
    "Exponential": "exponential expon exp",
    "InverseGamma": "inversegamma invgamma ig",
    "Normal": "normal n",
    "Pareto": "pareto pa",
    "Uniform": "uniform unif u",
}
_NAMES = {each: name for name, spellings in _SPELLINGS.items() for each in spellings.split()}
_FAMILIES = {family.name: family for family in (*families.SCALAR, families.PARETO)}
_FAMILIES["Exponential"] = families.GAMMA
_ONE_CALL = re.compile(r"\s*(\w+)\s*\((?:[^()]|\([^()]*\))*\)\s*")
# A name with arguments, such as t(3) or χ²(4), that is no indicator, condition or left side.
_ANY_CALL = re.compile(r"\b(?!(?:I|if|in|and)\b)[^\W\d]\w*\s*\([^()]*\)(?!\s*[=∝])")


class TypedPrior(NamedTuple):
    """A prior `density`, `where` it puts the first parameter, and a `space` with its symbols."""

    density: Expr
    where: Set
    space: Space


def read_prior(analysis: Analysis, text: str, names: Names) -> TypedPrior:
    """A prior of the model's parameters. That of a single one may cut its range short."""
    [theta, *others], named = analysis.parameters, _read_named(analysis, text, names)
    density = read_density(text, names, analysis.parameters) if named is None else named
    refuse_reserved(analysis, [density], (*analysis.parameters, *analysis.model.constants))
    space, where = analysis.data_space(density), analysis.model.space.sets[theta]
    if not others:
        space = space.with_last(theta, where)
        density, where = truncated(density, theta, space)
        where = _listed_values(density, theta, space.including({theta: where})) or where
        space = space.including({theta: where})
    if named is None:
        refuse_constant(text, density, analysis.parameters, where)
    check_sign(density, space, "prior")
    # The density itself would underflow, if its mass were far from the test points.
    logs = space.values(Algebra(space, analysis.parameters).log(density))
    if not (logs[space.indices()] > -np.inf).any():
        raise InputError(f"the prior is 0 throughout the range of {theta}")
    return TypedPrior(density, where, space)


def read_density(text: str, names: Names, subjects: Sequence[Symbol]) -> Expr:
    """A prior's formula, unless its left side makes it a density of something but `subjects`."""
    density = read_formula(text, names, allow_new=True)
    for stated in left_side(text):
        if read_formula(stated, names, allow_new=True) not in subjects:
            own = ", ".join(map(TEXT.write, subjects))
            raise InputError(
                f"this is a density of {stated}, and the prior must be one of {own}: change the "
                "variable, and multiply by the Jacobian"
            )
    return density


def refuse_constant(text: str, density: Expr, subjects: Sequence[Symbol], where: Set) -> None:
    """Refuse a prior that is flat only because a name in it was taken for a number, as the t of
    t(3) would be, or the λ of 1/λ in a prior of θ. Books write a constant as c or k."""
    if density.has(*subjects) or str(density) in ("c", "k"):
        return
    letters = variables_of(density).difference(*map(variables_of, where.ends))
    call = _ANY_CALL.search(text)
    if name := call[0] if call else min(map(str, letters), default=""):
        raise InputError(
            f"{name} would be read as a constant, and the prior as flat. Write a density in "
            f"{TEXT.write(subjects[0])}, or 1 for a flat prior"
        )


def _listed_values(density: Expr, theta: Symbol, space: Space) -> Set | None:
    """The values that a prior picks from a continuous range, as `1/2, θ ∈ {1, 2}` does."""
    where = space.sets[theta]
    equations = [each for each in density.atoms(Eq, Ne) if each.has(theta)]
    if where.is_discrete or not equations:
        return None
    points = {each.rhs for each in equations if each.lhs == theta and not variables_of(each.rhs)}
    if len(points) < max(len(equations), 2) or space.values(density)[space.indices()].any():
        raise InputError(
            f"a typed prior is a density, or the probabilities of two or more values of {theta}. "
            "For a point mass beside a density, give a Mixture with a PointMass, and some data"
        )
    ordered = tuple(sorted(points, key=value))
    if space.sign(where.lower - ordered[0]) > 0 or space.sign(ordered[-1] - where.upper) > 0:
        raise InputError(f"the prior has a value of {theta} that is outside its range")
    return Set(ordered[0], ordered[-1], (True, True), points=ordered)


def read_member(analysis: Analysis, family: Family, text: str, names: Names) -> Exprs:
    """The parameters of the member of a family that `text` names, which must be proper."""
    name, positional, named = read_call(text, names)
    name = _NAMES.get(name.casefold(), name)
    if name != family.name and _FAMILIES.get(name) is not family:
        raise InputError(f"the conjugate family here is {family.name}, not {name}")
    if name == "Exponential":
        positional = [S.One, *positional]
    if family is families.NORMAL and "sd" in named and "variance" not in named:
        named["variance"] = named.pop("sd") ** 2
    for keyword in named.keys() - family.keywords.keys():
        raise InputError(unknown(f"parameter of {name}", keyword, family.keywords))
    given = dict(zip(family.keywords, positional, strict=False)) | named
    if not len(given) == len(positional) + len(named) == len(family.keywords):
        raise InputError(f"{name} takes {', '.join(family.keywords)}, each once")
    parameters = tuple(given[keyword] for keyword in family.keywords)
    refuse_reserved(analysis, parameters, analysis.model.constants)
    if any(with_numbers(each).is_positive is False for each in family.positive(parameters)):
        raise InputError(f"{text} is not a proper prior")
    return parameters


def _read_named(analysis: Analysis, text: str, names: Names) -> Expr | None:
    """The density of the distribution that `text` names, or None if it is a formula."""
    call = _ONE_CALL.fullmatch(str(text)[: MAX_LENGTH + 1])
    name, theta = _NAMES.get(call[1].casefold(), call[1]) if call else "", analysis.parameters[0]
    if name != "Uniform" and name not in _FAMILIES:
        return None
    _, positional, named = read_call(text, names)
    if len(positional) == 1 and positional[0].has(*analysis.parameters):
        return None  # As exp(−θ) is.
    if analysis.has_several_parameters:
        raise InputError(f"{name} is a prior of one parameter: write a density of them all")
    if name == "Uniform":
        if len(ends := positional) != 2 or named:
            raise InputError("Uniform takes its two ends, as in Uniform(0, 10)")
        return Indicator((theta > ends[0]) & (theta < ends[1])) / (ends[1] - ends[0])
    family = _FAMILIES[name]
    member, where = read_member(analysis, family, text, names), family.ranges[0] or REAL
    lower = member[1] if family is families.PARETO else where.lower
    above = S.true if lower.is_infinite else theta > lower
    below = S.true if where.upper.is_infinite else theta < where.upper
    density = merged(antilog(family.log_kernel(theta, *member)) / family.normaliser(*member))
    return density * Indicator(above & below)


def refuse_reserved(analysis: Analysis, formulas: Iterable[Expr], allowed: Iterable[Expr]) -> None:
    """Refuse a name that stands for x, n, a statistic or a parameter, unless it is `allowed`."""
    reserved = {canonical(name.name) for name in set(analysis.data_space().sets) - set(allowed)}
    for name in (name for formula in formulas for name in variables_of(formula)):
        if canonical(name.name) in reserved:
            raise InputError(f"{name} already stands for a parameter or the data: use another name")

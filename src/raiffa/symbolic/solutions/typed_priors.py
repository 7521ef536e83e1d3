"""Priors that are given as text, such as `Gamma(a + 1, rate=b)`. New names in them are positive."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from sympy import Expr, S

from raiffa.errors import InputError, unknown
from raiffa.symbolic.conjugacy import families
from raiffa.symbolic.conjugacy.analysis import Analysis
from raiffa.symbolic.conjugacy.families import Exprs, Family
from raiffa.symbolic.conjugacy.model import check_sign
from raiffa.symbolic.expressions.piecewise import truncated
from raiffa.symbolic.expressions.simplification import antilog, merged
from raiffa.symbolic.expressions.space import Space
from raiffa.text.mathematics import MAX_LENGTH, read_call, read_formula
from raiffa.text.sets import REAL, Set
from raiffa.text.symbols import Indicator, canonical, variables_of, with_numbers
from raiffa.text.vocabulary import Names

_SYNONYMS = {"Exponential": "Gamma", "N": "Normal"}
_FAMILIES = {family.name: family for family in (*families.SCALAR, families.PARETO)}
_ONE_CALL = re.compile(r"\s*(\w+)\s*\((?:[^()]|\([^()]*\))*\)\s*")


class TypedPrior(NamedTuple):
    """A prior `density`, `where` it puts the first parameter, and a `space` with its symbols."""

    density: Expr
    where: Set
    space: Space


def read_prior(analysis: Analysis, text: str, names: Names) -> TypedPrior:
    """A prior of the model's parameters. That of a single one may cut its range short."""
    [theta, *others], density = analysis.parameters, _read_density(analysis, text, names)
    refuse_reserved(analysis, [density], (*analysis.parameters, *analysis.model.constants))
    space, where = analysis.data_space(density), analysis.model.space.sets[theta]
    if not others:
        space = space.with_last(theta, where)
        density, where = truncated(density, theta, space)
        space = space.including({theta: where})
    check_sign(density, space, "prior")
    if not (space.values(density)[space.indices()] > 0).any():
        raise InputError(f"the prior is 0 throughout the range of {theta}")
    return TypedPrior(density, where, space)


def read_member(analysis: Analysis, family: Family, text: str, names: Names) -> Exprs:
    """The parameters of the member of a family that `text` names, which must be proper."""
    name, positional, named = read_call(text, names)
    if _SYNONYMS.get(name, name) != family.name:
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
    if any(with_numbers(value).is_positive is False for value in family.positive(parameters)):
        raise InputError(f"{text} is not a proper prior")
    return parameters


def _read_density(analysis: Analysis, text: str, names: Names) -> Expr:
    """A formula; or the density of a named family, which as a formula would be Γ or B."""
    call = _ONE_CALL.fullmatch(str(text)[: MAX_LENGTH + 1])
    name, theta = call[1] if call else "", analysis.parameters[0]
    if name in ("Uniform", "U"):
        _, ends, named = read_call(text, names)
        if len(ends) != 2 or named:
            raise InputError("Uniform takes its two ends, as in Uniform(0, 10)")
        return Indicator((theta > ends[0]) & (theta < ends[1])) / (ends[1] - ends[0])
    if (family := _FAMILIES.get(_SYNONYMS.get(name, name))) is None:
        return read_formula(text, names, allow_new=True)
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

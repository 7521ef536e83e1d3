"""Priors that are given as text, such as `Gamma(a + 1, rate=b)`. New names in them are positive."""

from collections.abc import Iterable

from sympy import Expr, S

from raiffa.errors import InputError, unknown
from raiffa.symbolic.conjugacy import families
from raiffa.symbolic.conjugacy.analysis import Analysis
from raiffa.symbolic.conjugacy.families import Exprs, Family
from raiffa.text.mathematics import read_call
from raiffa.text.symbols import canonical, variables_of, with_numbers
from raiffa.text.vocabulary import Names

SYNONYMS = {"Exponential": "Gamma", "N": "Normal"}


def read_member(a: Analysis, family: Family, text: str, names: Names) -> Exprs:
    """The parameters of a proper member of a family."""
    name, positional, named = read_call(text, names)
    if SYNONYMS.get(name, name) != family.name:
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
    refuse_reserved(a, parameters, a.model.constants)
    if any(with_numbers(value).is_positive is False for value in family.positive(parameters)):
        raise InputError(f"{text} is not a proper prior")
    return parameters


def refuse_reserved(a: Analysis, formulas: Iterable[Expr], allowed: Iterable[Expr]) -> None:
    """Refuse a name that stands for x, n, a statistic or a parameter, unless it is `allowed`."""
    reserved = {canonical(name.name) for name in set(a.space().sets) - set(allowed)}
    for name in (name for formula in formulas for name in variables_of(formula)):
        if canonical(name.name) in reserved:
            raise InputError(f"{name} already stands for a parameter or the data: use another name")

"""The function of x whose distribution a named kernel fixes.

If θ^a exp(−θ b(x)) h(x) integrates to one for every θ, then b(X) is Gamma(a, θ), since a Laplace
transform determines its distribution. The other kernels have like results.
"""

from typing import Literal, NamedTuple, TypeAlias

from sympy import Expr, S

from raiffa.symbolic.conjugacy import families
from raiffa.symbolic.conjugacy.conjugate import ConjugateAnalysis
from raiffa.symbolic.conjugacy.model import X
from raiffa.symbolic.expressions.simplification import shortest

Kind: TypeAlias = Literal[
    "binomial",
    "failures",
    "successes",
    "poisson",
    "gamma",
    "power",
    "normal",
    "normal with variance",
]


class NamedStatistic(NamedTuple):
    """`term`(X) has a distribution of this `kind`, whose one known parameter is `constant`.

    That is the trials of a binomial, the successes that end a run of "failures" (or the reverse),
    the exposure of a Poisson, the shape of a gamma, the exponent of a power law below a bound, or
    the precision of a normal, relative to any variance that is learned.
    """

    kind: Kind
    term: Expr
    constant: Expr


def named_statistic(analysis: ConjugateAnalysis) -> NamedStatistic | None:
    """The statistic of one observation, if the named kernel fixes its distribution."""
    first, second, *others = analysis.match.exponents
    is_discrete = analysis.model.support.is_discrete

    def is_fixed(term: Expr) -> bool:
        return not analysis.in_x.simplified(term).has(X)

    match analysis.family:
        case families.BETA if is_discrete and is_fixed(first + second):
            return NamedStatistic("binomial", first, analysis.in_x.simplified(first + second))
        case families.BETA if is_discrete and is_fixed(first):
            return NamedStatistic("failures", second, first)
        case families.BETA if is_discrete and is_fixed(second):
            return NamedStatistic("successes", first, second)
        case families.GAMMA | families.INVERSE_GAMMA if is_discrete and is_fixed(second):
            return NamedStatistic("poisson", first, second)
        case families.GAMMA | families.INVERSE_GAMMA if is_fixed(first):
            return NamedStatistic("gamma", shortest(second), first)
        case families.PARETO if is_fixed(first) and not is_discrete:
            return NamedStatistic("power", second, first)
        case families.NORMAL if is_fixed(second):
            return NamedStatistic("normal", analysis.match.centre, second)
        case families.NORMAL_INVERSE_GAMMA if is_fixed(second) and others[0] == S.Half:
            return NamedStatistic("normal with variance", analysis.match.centre, second)
    return None

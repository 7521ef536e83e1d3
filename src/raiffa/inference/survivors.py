"""The sign that a fit of lifetimes has lost its survivors: blank values, and no censored row.

A unit that is still running has no date of failure, so its age is blank and its row is skipped.
What is left is the failures alone, which make life look far too short.
"""

import re
from typing import TYPE_CHECKING

from raiffa._typing import Flags
from raiffa.likelihoods import Exponential, LogLogistic, Weibull
from raiffa.numerics.elementwise import anywhere

if TYPE_CHECKING:
    from raiffa.inference.fitted import Fit

ADVICE = (
    "if a blank is a unit that has not failed, leaving it out makes life look too short: give its "
    "age so far, as in \"days(shipped, fill(returned, '2025-06-30'))\", with "
    'events="not missing(returned)"'
)
_MOST_BLANK_SHARE = 0.05


def may_be_lost(fit: "Fit") -> Flags:
    """Flags the groups of lifetimes that have many blank rows and no censored one."""
    statistics, model = fit.statistics, getattr(fit.likelihood, "model", fit.likelihood)
    blank, counted = statistics["n_missing"], statistics["n"]
    has_blanks = blank > _MOST_BLANK_SHARE * (blank + counted)
    if not anywhere(has_blanks) or fit.provenance.discounted:
        return has_blanks & False
    if fit.provenance.censored:
        return has_blanks & (statistics["n_events"] == counted)
    is_lifetime = model.declared_as in (Exponential, Weibull, LogLogistic) or time_unit(fit)
    return has_blanks & bool(is_lifetime)


def time_unit(fit: "Fit") -> str | None:
    """The unit, if the values are a formula of the days or the hours between two times."""
    values = fit.provenance.reading.columns.get("values")
    found = re.fullmatch(r"(days|hours)\(.*\)( *[-+] *[\d.]+)?", str(values))
    return found[1] if found else None

"""Units that were seen in two arms, which a comparison of independent arms cannot count."""

import numpy as np

from raiffa.decisions.misspecification import Notes, are_many_blanks
from raiffa.errors import DataError
from raiffa.inference import Fit

MANY_CROSSED = "over a fifth of an arm's units were also in another, so the rest may not be typical"
_KEEP = "To count them in each of their arms, give trust_model=True"


def without_crossed_units(fit: Fit, across: str, *, trust_model: bool) -> tuple[Fit, Notes]:
    """The fit to the other units, with a remark that counts these, and a doubt if they are many."""
    if not (count := fit.provenance.rows.crossed.get(across)):
        return fit, Notes()
    units = f"{count:,} unit{'s' * (count != 1)} seen in more than one arm"
    if trust_model:
        return fit, Notes([(True, f"counted in each of their arms: {units}")])
    if (others := fit.provenance.uncrossed.get(across)) is None:
        raise DataError(
            f"this fit holds {units} of {across!r}, and cannot leave any out once it has been "
            f"saved, updated or merged: compare the fit of the rows themselves. {_KEEP}"
        )
    if not np.any(others["n"]):
        raise DataError(
            f"every unit was seen in more than one arm of {across!r}: unit= must name what was "
            f"randomised, with an identifier that no two arms share. {_KEEP}"
        )
    are_many = are_many_blanks(fit.statistics["n"] - others["n"], others["n"])
    rest = Fit(fit.likelihood, fit.stated_prior, others, fit.pool, fit.provenance)
    remark = True, f"left out of the whole table: {units}"
    return rest, Notes([remark], [(True, MANY_CROSSED)] if are_many.any() else [])

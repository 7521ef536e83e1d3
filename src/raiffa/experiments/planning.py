"""Sample sizes for the next experiment: one final look, two-sided, at two equal arms.

With n units in each, a lift δ is found with probability 1 − β at level α if
n δ² = 2 (z(1 − α/2) + z(1 − β))² (σ / μ)², for the baseline's mean μ and sd σ.
"""

import numpy as np
from scipy.special import ndtri

from raiffa.distributions import OPEN_UNIT, Domain
from raiffa.errors import DataError, InputError, unknown
from raiffa.experiments.design import Design
from raiffa.experiments.estimates import Layout, estimate
from raiffa.experiments.scan import Scan


def units_times_squared_lift(scan: Scan, design: Design, metric: str, power: float) -> float:
    """n δ², from the baseline's variance after adjustment, with all segments taken as one."""
    if metric not in design.metrics:
        raise InputError(unknown("metric", metric, design.metrics))
    tail = (1 - design.mass) / 2
    if (power := one_number(OPEN_UNIT, "power", power)) <= tail:
        raise InputError(f"power must be over {tail:g}, which chance alone gives, not {power:g}")
    if (whole := scan.without_segments()) is None:
        raise DataError("cannot plan from segments that share units: run it again without by=")
    layout = Layout(whole.keys, whole.strata, design.baseline)
    estimates = estimate(whole.moments[metric], layout)
    baseline = layout.segments.baselines[0]
    mean, variance = estimates.mean[baseline], estimates.unit_variance[baseline]
    refusal = f"cannot plan from the baseline's {metric!r}"
    if estimates.df[baseline] < 1:
        raise DataError(f"{refusal}: it has too few units")
    if mean == 0:
        raise DataError(f"{refusal}: its mean is 0, so a lift has no meaning")
    if variance == 0:
        raise DataError(f"{refusal}: it does not vary")
    return float(2 * (ndtri(power) - ndtri(tail)) ** 2 * variance / mean**2)


def one_number(domain: Domain, name: str, value: object) -> float:
    """A single number in the domain."""
    if np.ndim(number := domain(name, value)):
        raise InputError(f"{name} must be one number")
    return float(number)

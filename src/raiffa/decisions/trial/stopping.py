"""The outcomes at which a trial stops at one of its looks, for success or for futility."""

from functools import reduce
from operator import and_

import numpy as np
from scipy.special import ndtri

from raiffa._typing import Array
from raiffa.decisions.trial.boundary import Boundary
from raiffa.decisions.trial.outcome_grids import OutcomeGrid, Region
from raiffa.decisions.trial.outcomes import ArmModel, Look
from raiffa.decisions.trial.specification import Rule
from raiffa.distributions import Beta, Gamma, PointMass, Scalar
from raiffa.numerics.roots import solve


def stopping_regions(
    look: Look,
    last: Look,
    treatments: OutcomeGrid,
    controls: Array,
    density: float,
    leniency: tuple[int, int] = (0, 0),
) -> tuple[Region, Region]:
    """Where the trial stops for success, and where it otherwise stops for futility.

    Args:
        look: the look in question.
        last: the trial's last look, which a `Predictive` rule forecasts.
        treatments, controls: the outcomes that matter.
        density: for means, the nodes of a grid in each standard deviation of its integrand.
        leniency: by how many counts to widen the first region, and to narrow the second.
    """
    success = _where_all_hold(look, look.success, treatments, controls).widened(leniency[0])
    if not look.futility:
        return success, Region.between(*np.full((2, len(controls)), np.inf))
    conditions = (
        _where_all_hold(look, (rule,), treatments, controls)
        if isinstance(rule, Rule)
        else _where_success_is_unlikely(look, last, rule.levels[0], treatments, controls, density)
        for rule in look.futility
    )
    return success, reduce(and_, conditions).widened(-leniency[1]) - success


def _where_all_hold(
    look: Look, rules: tuple[Rule, ...], treatments: OutcomeGrid, controls: Array
) -> Region:
    boundary = Boundary.around(*look.arms, rules, treatments.nodes[0], treatments.nodes[-1])
    return Region.between(*boundary(controls))


def _where_success_is_unlikely(
    look: Look, last: Look, level: float, treatments: OutcomeGrid, controls: Array, density: float
) -> Region:
    """Where the predictive probability of success at the last look is below `level`."""
    final_treatments, treatment_masses = _forecast(
        look.treatment, last.treatment, treatments.nodes, density
    )
    final_controls, control_masses = _forecast(look.control, last.control, controls, density)
    success = _where_all_hold(last, last.success, final_treatments, final_controls.nodes)
    # The chance of success, by the treatment's final outcome and the control's present one.
    given_treatment = success.weights(final_treatments) @ control_masses
    chances = treatment_masses.T @ given_treatment

    # The region has an endpoint below each node at which the comparison changes.
    is_endpoint = np.diff(np.maximum(chances, 0.0) < level, axis=0, prepend=False)
    node_below = np.concatenate([[-np.inf], treatments.nodes[:-1]])
    cuts = np.repeat(node_below[:, None], len(controls), axis=1)
    rows, columns = np.nonzero(is_endpoint[1:])
    if treatments.step is not None and rows.size:
        # A mean's endpoint lies between two nodes, where the normal score is nearly linear.
        def score(chance: Array) -> Array:
            return ndtri(np.clip(chance, 1e-15, 1 - 1e-15)) - ndtri(level)

        def value_and_slope(outcomes: Array, columns: Array, slope: Array) -> tuple[Array, Array]:
            final = final_outcome(look.treatment, last.treatment, outcomes)
            chance = np.vecdot(final_treatments.masses(final).T, given_treatment.T[columns])
            return np.sign(slope) * score(chance), abs(slope)

        lower, upper = treatments.nodes[rows], treatments.nodes[rows + 1]
        rise = score(chances[rows + 1, columns]) - score(chances[rows, columns])
        cuts[rows + 1, columns] = solve(
            value_and_slope,
            (lower + upper) / 2,
            lower,
            upper,
            args=[columns, rise / (upper - lower)],
            scale=look.treatment.unit,
            tolerance=1e-9,
        )
    return Region.with_endpoints(cuts, is_endpoint)


def _forecast(
    now: ArmModel, last: ArmModel, outcomes: Array, density: float
) -> tuple[OutcomeGrid, Array]:
    """A grid of final outcomes, and their predictive probabilities (rows) after each outcome."""
    final = final_outcome(now, last, outcomes)
    step = None if last.is_discrete else float(np.min(final.std())) / density
    grid = OutcomeGrid.covering(final, step)
    if last.is_discrete and not now.is_empty and isinstance(now.prior, Beta | Gamma):
        return grid, _predictive_masses(now, last, outcomes, grid.nodes)
    return grid, grid.masses(final)


def _predictive_masses(now: ArmModel, last: ArmModel, counts: Array, finals: Array) -> Array:
    """P(final count | present count), in rows and columns, by the candidate's formula.

    At any θ, it is P(final − present | θ) × p(θ | present) / p(θ | final) (Besag, 1989). That takes
    a density for each count, where the predictive distribution takes one for each pair of them.
    """
    theta = (np.median(finals) + 0.5) / (last.n + 1)
    rest = last.sized(last.n - now.n).sampling(theta)
    increments = (finals[:, None] - counts).astype(np.intp)
    least, most = increments.min(), increments.max()
    log_increments = np.asarray(rest.log_density(np.arange(least, most + 1.0)))
    log_now, log_final = (
        np.asarray(arm.posterior(x).log_density(theta))
        for arm, x in ((now, counts), (last, finals))
    )
    return np.asarray(np.exp(log_increments[increments - least] + log_now - log_final[:, None]))


def final_outcome(now: ArmModel, last: ArmModel, outcomes: Array) -> Scalar:
    """The posterior predictive distribution of an arm's outcome at the last look."""
    if last.is_empty:
        return PointMass(outcomes)
    rest = last.sized(last.n - now.n).outcome_distribution(now.posterior(outcomes))
    if last.is_discrete:
        return rest + outcomes
    share_seen = now.n / last.n
    return rest * (1 - share_seen) + outcomes * share_seen

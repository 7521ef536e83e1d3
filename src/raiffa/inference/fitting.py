"""`fit`: from a likelihood, rows and a prior to a `Fit`."""

from collections.abc import Sequence

from raiffa.distributions import Distribution
from raiffa.errors import InputError
from raiffa.inference.dispatch import is_pooled
from raiffa.inference.fitted import Fit
from raiffa.inference.inputs import guards
from raiffa.inference.inputs.alignment import aligned_prior
from raiffa.inference.inputs.group_predictors import formulas_of
from raiffa.inference.inputs.provenance import FROM_ARRAYS
from raiffa.inference.inputs.recording import record, record_one_row
from raiffa.inference.inputs.request import Request, no_rows
from raiffa.likelihoods import Estimate, Likelihood
from raiffa.likelihoods.columns import NamedColumns
from raiffa.sufficient.selection import key_names


def fit(
    likelihood: Likelihood,
    values: object = None,
    *,
    data: object = None,
    by: object = None,
    where: str | None = None,
    unit: str | Sequence[str] | None = None,
    prior: object = None,
    pool: str | Sequence[str] | None = None,
    force: bool = False,
    **companions: object,
) -> Fit:
    """The exact posterior of a likelihood's parameters, for each group of rows.

    Args:
        likelihood: the sampling model, from `raiffa.likelihoods`.
        values: a number, an array, `Moments` or, with `data`, a column's name or a formula of
            columns, such as `days(started, ended)`. None is no data.
        data: a pandas, Polars, Arrow or Spark frame, a DuckDB relation, an Ibis table, or a path.
        by: the columns or formulas whose values make the groups, or a dict that names them.
            Without `data`: an array, or a dict, a frame or a list of named series.
        where: a formula that is true of the rows to keep.
        unit: the columns that tell what is independent, such as a user. The rows are first rolled
            up to one for each unit in each group, by formulas such as `sum(x)` and `any(x > 0)`.
        prior: by default, the likelihood's reference prior.
        pool: the keys across which a hierarchy or a shared variance pools, if there are several.
        force: count files even if one has the content of another, or starts with it, and pool
            estimates even if one is named like their summary.
        companions: `weights` and, as the likelihood takes them, `trials`, `exposure`, `censored`,
            `events`, `upper`, `entry`, `standard_error` and `predictors`. Each is given as `values`
            is. With `upper`, a value lies in (x, upper]. With `entry`, it was seen only because it
            is above that.

    A row with a missing value is skipped, and counted in `n_missing`.

    >>> fit(lk.Binomial(), 3, trials=10, prior=rf.Beta(1, 1)).posterior
    Beta(alpha=4, beta=8)
    >>> fit(lk.Poisson(), [3, 0, 5], by=["a", "b", "a"])["a"].posterior
    Gamma(shape=8.5, rate=2)
    """
    if not isinstance(likelihood, Likelihood):
        raise InputError(_not_a_likelihood(likelihood))
    has_no_table = data is None and by is None and where is None and unit is None
    if has_no_table and (row := record_one_row(likelihood, values, companions)):
        likelihood, statistics, provenance = row
    elif values is None and data is None and by is None and not (companions or where or unit):
        if isinstance(likelihood, NamedColumns):
            likelihood = likelihood.before_data(prior)
        statistics, provenance = no_rows(likelihood), FROM_ARRAYS
    else:
        request = Request(values, companions, data, by, where, unit, formulas_of(prior))
        likelihood, statistics, provenance = record(likelihood, request, force=force)
        prior = aligned_prior(prior, statistics.groups)
    pool_keys = () if pool is None else tuple(key_names(pool))
    if isinstance(likelihood, Estimate) and is_pooled(likelihood, prior) and not force:
        guards.refuse_pooled_estimate(statistics.groups, pool_keys)
    return Fit(likelihood, prior, statistics, pool_keys, provenance).require_answer()


def _not_a_likelihood(given: object) -> str:
    """The message for a first argument that is not a likelihood."""
    kind = given if isinstance(given, type) else type(given)
    if issubclass(kind, Likelihood):
        return f"call the likelihood: write lk.{kind.__name__}()"
    if issubclass(kind, Distribution):
        name = kind.__name__
        return (
            f"rf.{name} is a distribution, and fit needs a likelihood, such as lk.{name}: "
            "from raiffa import likelihoods as lk"
        )
    return f"fit needs a likelihood first, such as lk.Poisson(), not {kind.__name__}"

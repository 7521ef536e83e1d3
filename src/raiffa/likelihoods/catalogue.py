"""The registry of built-in likelihoods, from which `raiffa models` and the manual's table come."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from raiffa import likelihoods as lk
from raiffa.distributions import Flat, format_parameter
from raiffa.likelihoods import Likelihood
from raiffa.likelihoods.grid import SCALE_PRIOR, GridModel, RowModel

# One example of each form of each likelihood. The shared tests run over these.
FORMS: tuple[Likelihood, ...] = (
    lk.Bernoulli(),
    lk.Binomial(),
    lk.Geometric(start=1),
    lk.Geometric(start=0),
    lk.NegativeBinomial(successes=3),
    lk.BetaBinomial(),
    lk.Hypergeometric(population=100),
    lk.Categorical(categories=["a", "b", "c"]),
    lk.Multinomial(categories=["a", "b", "c"]),
    lk.Poisson(),
    lk.NegativeBinomial(),
    lk.Exponential(),
    lk.Weibull(shape=1.5),
    lk.Weibull(),
    lk.LogLogistic(),
    lk.Rayleigh(),
    lk.Maxwell(),
    lk.Gamma(shape=2.5),
    lk.Gamma(rate=2),
    lk.Gamma(),
    lk.InverseGamma(shape=2.5),
    lk.Pareto(minimum=1.25),
    lk.Normal(),
    lk.Normal(sd=2),
    lk.Normal(mean=1),
    lk.Normal(shared_variance=True),
    lk.Estimate(),
    lk.LogNormal(),
    lk.LogNormal(sd_log=0.75),
    lk.LogNormal(mean_log=1),
    lk.StudentT(df=4),
    lk.Laplace(location=0.5),
    lk.Uniform(),
    lk.Hurdle(lk.Exponential()),
    lk.Beta(),
    lk.VonMises(concentration=2),
    lk.VonMises(direction=0.5),
    lk.MultivariateNormal(names=["a", "b"]),
    lk.MultivariateNormal(mean=[1, 2], names=["a", "b"]),
    lk.MultivariateNormal(covariance=[[2, 1], [1, 3]], names=["a", "b"]),
    lk.Regression(names=["a", "b"]),
    lk.Regression(intercept=False, names=["a", "b"]),
)

BY_NAME: dict[str, type[Likelihood]] = {
    kind.__name__: kind for kind in (*(form.declared_as for form in FORMS), lk.WithPredictors)
}


class Entry(NamedTuple):
    """One line of the table of models."""

    model: str
    learns: str
    conjugate_prior: str
    reference_prior: str
    companions: str


# What the example of a form cannot show, because it changes with the constants or the columns.
_IN_WORDS = {
    "Hypergeometric(population=)": {"reference_prior": "uniform, 0 to population"},
    "Categorical()": {"reference_prior": "every alpha 0.5"},
    "Multinomial()": {"reference_prior": "every alpha 0.5"},
    "Normal(sd=)": {"reference_prior": "flat"},
    "Estimate()": {"reference_prior": "flat"},
    "LogNormal(sd_log=)": {"reference_prior": "flat"},
    "Normal()": {"reference_prior": "1 / variance"},
    "Normal(shared_variance=True)": {"reference_prior": "1 / variance"},
    "LogNormal()": {"reference_prior": "1 / variance_log"},
    "VonMises(concentration=)": {"reference_prior": "uniform"},
    "MultivariateNormal()": {
        "learns": "mean, covariance",
        "reference_prior": "df -1, strength and scale 0",
    },
    "MultivariateNormal(mean=)": {"learns": "covariance", "reference_prior": "df 0, scale 0"},
    "MultivariateNormal(covariance=)": {"learns": "mean", "reference_prior": "flat"},
    "Regression()": {"learns": "intercept, slopes, variance", "reference_prior": "1 / variance"},
    "Regression(intercept=False)": {
        "learns": "slopes, variance",
        "reference_prior": "1 / variance",
    },
    "Hurdle(positive=)": {
        "learns": "probability_nonzero, ...",
        "conjugate_prior": "(Beta, that of positive)",
        "reference_prior": "(Beta(0.5, 0.5), ...)",
    },
}


def entries() -> Iterator[Entry]:
    """A line for each form."""
    for form in FORMS:
        model = _written(form)
        learns = dict.fromkeys(re.sub(r"\[.*\]", "[name]", name) for name in form.parameters)
        entry = Entry(model, ", ".join(learns), *_priors(form), ", ".join(form.all_companions))
        yield entry._replace(**_IN_WORDS.get(model, {}))


def _priors(form: Likelihood) -> tuple[str, str]:
    """The conjugate prior and the default one."""
    if (prior := form.reference_prior) is not None:
        return type(prior).__name__, repr(prior)
    conjugate = "none" if isinstance(form, RowModel) else "PseudoObservations"
    defaults = form.default_priors if isinstance(form, GridModel) else {}
    in_words = "; ".join(_default_in_words(name, prior) for name, prior in defaults.items())
    return conjugate, in_words or "none: give a prior"


def _default_in_words(parameter: str, prior: object) -> str:
    if prior == SCALE_PRIOR:
        return f"1 / {parameter}"
    return "flat" if prior == Flat() else repr(prior)


def markdown() -> str:
    """The table of models, as docs/models.md has it."""
    heading = [name.replace("_", " ").capitalize() for name in Entry._fields]
    rows = [heading, ["---"] * len(heading), *([f"`{model}`", *rest] for model, *rest in entries())]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _written(form: Likelihood) -> str:
    """A form as a call, such as `Normal(sd=)`.

    Only the arguments that choose a form keep their values. Those that data supply are left out.
    """
    arguments = (
        f"{name}={format_parameter(value)}"
        if name == "start" or isinstance(value, bool)
        else f"{name}="
        for name, value in form.known.items()
        if name not in ("names", "categories")
    )
    return f"{form.declared_as.__name__}({', '.join(arguments)})"

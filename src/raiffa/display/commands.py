"""The command, or the Python call, that a report quotes so that its reader can repeat it."""

import os
import re
import shlex
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from raiffa.display.views import View
from raiffa.errors import RaiffaError
from raiffa.inference import Fit
from raiffa.saving.metadata import likelihood_in_form
from raiffa.saving.vocabulary import exact_text, read_prior

if TYPE_CHECKING:
    from raiffa.experiments import Experiment


def command_line(words: Iterable[str]) -> str:
    """Words quoted for a shell, in double quotes where that is safe and easier to read.

    >>> print(command_line(["raiffa", "--where", "site != 'pilot'", "it's $HOME"]))
    raiffa --where "site != 'pilot'" 'it'"'"'s $HOME'
    """
    return " ".join(
        f'"{word}"'
        if "'" in word and not re.search(r'[$`\\!"]', word.replace("!=", ""))
        else shlex.quote(word)
        for word in words
    )


def command_for(view: View) -> str:
    """The command that reads the same files, or else one that reads the saved fit."""
    provenance, options = view.fit.provenance, _view_options(view)
    if provenance.repeatable and not provenance.discounted:
        # A model or a prior may have no text that gives it back exactly.
        with suppress(RaiffaError):
            paths = [os.path.relpath(path) for path in provenance.inputs]
            options_of_both = _fit_options(view.fit) | options
            return _command("compare" if view.compares else "fit", paths, options_of_both)
    line = _command("compare" if view.compares else "show", ["fit.parquet"], options)
    return f'# After fit.save("fit.parquet") in Python:\n{line}'


def _view_options(view: View) -> dict[str, object]:
    """The options that say what to show."""
    if not view.compares:
        return {
            "mass": view.mass,
            "interval": view.interval,
            "on": view.summarised,
            "funnel": view.funnel,
        }
    return {
        "mass": view.mass,
        "across": view.across or view.keys[0],
        "baseline": None if view.baseline is None else str(view.baseline),
        "best": view.best,
        "on": view.on,
        "trust_model": view.trust_model,
        "metric": view.metric,
    }


def _fit_options(fit: Fit) -> dict[str, object]:
    """The options that give the model, the columns, and how to read the files."""
    reading, selection = fit.provenance.reading, fit.provenance.reading.selection
    read_likelihood = partial(likelihood_in_form, companions=fit.provenance.companions)
    columns = dict(reading.columns)
    if isinstance(predictors := columns.get("predictors"), dict):
        columns["predictors"] = _assignments(predictors)
    return {
        "model": exact_text(fit.likelihood, read_likelihood),
        **columns,
        "by": _assignments(selection.by),
        "where": selection.where,
        "unit": selection.unit,
        "pool": fit.pool,
        "prior": None if fit.stated_prior is None else exact_text(fit.stated_prior, read_prior),
        **{name: value for name, value in reading.options.items() if name != "totals"},
        "no_totals": reading.options.get("totals") is False,
    }


def _assignments(formulas: Mapping[str, str]) -> list[str]:
    """Each as NAME=FORMULA, or alone if it is its own name."""
    return [name if name == text else f"{name}={text}" for name, text in formulas.items()]


def _command(name: str, paths: list[str], options: Mapping[str, object]) -> str:
    """A command with a flag for each option: bare if True, absent if False, repeated if a list."""
    words = ["raiffa", name, *paths]
    for option, given in options.items():
        flag = f"--{option.replace('_', '-')}"
        values = given if isinstance(given, list | tuple) else [given]
        words += [
            flag if value is True else f"{flag}={value}"
            for value in values
            if value is not None and value is not False
        ]
    return command_line(words)


def call_for(result: "Experiment") -> str:
    """The call that gives this result, less the arguments that are at their defaults."""
    design, (by, where, unit) = result.design, result.design.selection
    files = [_file(os.path.relpath(path), given) for path, given in result.scan.inputs.items()]
    metrics = "".join(f"\n        {name!r}: rf.{m!r}," for name, m in design.metrics.items())
    options = {
        "by": list(by) if all(name == text for name, text in by.items()) else by,
        "strata": design.strata,
        "split": design.split,
        "where": where,
        "shrink": design.shrink,
        "final": design.final,
        "mass": None if design.mass == 0.95 else design.mass,
    }
    arguments = [
        f"[{', '.join(files)}]" if len(files) > 1 else "".join(files) or "data",
        f"across={design.across!r}, baseline={design.baseline!r}, unit={list(unit) or None}",
        f"metrics={{{metrics}\n    }}",
        *(f"{name}={value!r}" for name, value in options.items() if value),
    ]
    if priors := ", ".join(f"{name!r}: rf.{prior!r}" for name, prior in design.priors.items()):
        arguments.append(f"prior={{{priors}}}")
    return "rf.experiment(\n" + "".join(f"    {argument},\n" for argument in arguments) + ")"


def _file(path: str, options: Mapping[str, object]) -> str:
    """A path in Python, within `File` if it has options."""
    given = "".join(f", {name}={value!r}" for name, value in options.items())
    return f"rf.File({path!r}{given})" if given else repr(path)

"""`raiffa derive`."""

import gc
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Group, Parameter

import raiffa
from raiffa.cli.inputs import Assignments, DensitySpace, Formula, given_prior
from raiffa.cli.outputs import RESULTS, Target, emit, ending_of
from raiffa.errors import InputError
from raiffa.saving.vocabulary import read_likelihood

if TYPE_CHECKING:
    from raiffa.symbolic import Derivation
    from raiffa.symbolic.typesetting.steps import Explanation

Style = Literal["text", "markdown", "latex"]
Numbers = Annotated[str | None, Parameter(metavar="NUMBERS", allow_leading_hyphen=True)]
Priors = Annotated[tuple[str, ...], Parameter(metavar="PRIOR", show_default=False)]
Flag = Annotated[bool, Parameter(show_default=False)]

_BY_ENDING: dict[str, Style] = {"md": "markdown", "tex": "latex"}
# Each derivation, with the options that go with it.
_OPTIONS = {
    "worked": ("prior", "with_prior", "weights", "constant", "mass", "interval"),
    "with_prior": (),
    "mixture": ("weights",),
    "transformed": (),
    "hierarchy": ("hyperparameter", "hyperprior"),
    "chi_squared": (),
    "marginal": (),
    "sampling_distribution": (),
    "de_finetti": ("statistic", "base"),
}


@Parameter(name="*", group=Group("Other derivations, one at a time", sort_key=2))
@dataclass(frozen=True, kw_only=True)
class Request:
    worked: Numbers = None
    """Work through these data, such as "1, 0, 0, 1", with the numbers in."""
    prior: str | None = None
    """With --worked: such as "Beta(2, 8)". By default, the reference prior."""
    constant: Assignments = ()
    """With --worked: a constant's value, or one for each observation, such as "trials=10, 12"."""
    mass: float = 0.95
    """With --worked: the probability within the interval."""
    interval: Literal["equal-tailed", "hdi"] = "equal-tailed"
    """With --worked: equal tails, or the shortest interval."""
    with_prior: Formula = None
    """The posterior under a prior density of your own, such as "6θ(1-θ)". It may go with
    --worked."""
    mixture: Priors = ()
    """The posterior under a mixture. Repeat it for each component, such as "Beta(a + 1, b)"."""
    weights: str | None = None
    """With commas between: those of the --mixture, or how often each --worked value was seen."""
    transformed: Formula = None
    """The posterior of a function of the parameter, such as "1/θ"."""
    hierarchy: str | None = None
    """The posterior of a hyperparameter in this prior, such as "Exponential(rate=λ)"."""
    hyperparameter: Assignments = ()
    """With --hierarchy: its name and where it lies, such as "λ > 0"."""
    hyperprior: Annotated[str, Parameter(allow_leading_hyphen=True)] = "1"
    """With --hierarchy: its prior density, up to a constant."""
    chi_squared: Flag = False
    """The update in chi-squared notation."""
    marginal: str | None = None
    """The posterior of this one of a normal mean and variance, with the other integrated out."""
    sampling_distribution: Flag = False
    """The distribution of the statistics given the parameters, and pivots."""
    de_finetti: Flag = False
    """Read DENSITY as an exchangeable one in n and s, and find its sampling model and prior."""
    statistic: Annotated[str, Parameter(allow_leading_hyphen=True)] = "x"
    """With --de-finetti: the function of x that s is the sum of."""
    base: str = "1"
    """With --de-finetti: any factor that each observation has to itself, such as "1/x!"."""

    def chosen(self) -> str | None:
        """The one derivation that was asked for, if any was."""
        given = [name for name, value in vars(self).items() if value != getattr(Request, name)]
        asked = [name for name in given if name in _OPTIONS]
        first = next(iter(asked), None)
        if others := [name for name in asked[1:] if name not in _OPTIONS[asked[0]]]:
            raise InputError(
                f"give one derivation at a time, not {_flag(first)} and {_flag(others[0])}"
            )
        for name in set(given) - {first, *_OPTIONS.get(first or "", ())}:
            owners = (_flag(owner) for owner, options in _OPTIONS.items() if name in options)
            raise InputError(f"{_flag(name)} goes with {' or '.join(owners)}")
        return first

    def answer(self, d: "Derivation") -> "Explanation":
        """That derivation, or else the conjugate analysis itself."""
        from raiffa.text.declarations import declarations

        shares = self.weights.split(",") if self.weights else None
        hyperparameter = declarations(self.hyperparameter, "--hyperparameter")
        answers: dict[str | None, Callable[[], Explanation]] = {
            None: lambda: d,
            "worked": lambda: self._worked(d),
            "with_prior": lambda: d.with_prior(self.with_prior or ""),
            "mixture": lambda: d.mixture(self.mixture, shares),
            "transformed": lambda: d.transformed(self.transformed or ""),
            "hierarchy": lambda: d.hierarchy(
                self.hierarchy or "", learn=hyperparameter, hyperprior=self.hyperprior
            ),
            "chi_squared": d.chi_squared,
            "marginal": lambda: d.marginal(self.marginal or ""),
            "sampling_distribution": d.sampling_distribution,
        }
        if self.hierarchy and not hyperparameter:
            raise InputError('--hierarchy needs --hyperparameter, such as "λ > 0"')
        return answers[self.chosen()]()

    def _worked(self, d: "Derivation") -> "Explanation":
        if self.prior is not None and self.with_prior is not None:
            raise InputError("give --prior or --with-prior, not both")
        texts = {name.strip(): text for name, _, text in (c.partition("=") for c in self.constant)}
        texts |= {"weights": self.weights} if self.weights else {}
        columns = {name: _numbers(text, name) for name, text in texts.items()}
        return d.worked(
            _numbers(self.worked or "", "the data"),
            self.with_prior if self.prior is None else given_prior(self.prior),
            mass=self.mass,
            interval=self.interval,
            **{name: column if column[1:] else column[0] for name, column in columns.items()},
        )


def derive(
    density: Formula = None,
    /,
    *,
    model: str | None = None,
    space: DensitySpace = DensitySpace(),
    request: Request = Request(),
    style: Annotated[Style | None, Parameter(name="--format", group=RESULTS)] = None,
    output: Target = None,
) -> None:
    """Derive the conjugate analysis of a density, step by step.

    Example: `raiffa derive "θ(1-θ)^(x-1), x = 1, 2, ..., 0 < θ < 1"`

    Args:
        density: The density of one observation x, as you would write it. Where x lies and each
            parameter's range may follow it after commas, in place of --support and --learn.
        model: In place of a density: a built-in model, such as Poisson.
        style: How to write the derivation. By default, as --output ends: .md, .tex, or else text.
        output: Write it here, and not to standard output.
    """
    style = style or _BY_ENDING.get(ending_of(output or ""), "text")
    with _without_collecting():
        steps = _steps(density, model, space, request)
        writers = {"text": steps.__str__, "markdown": steps.to_markdown, "latex": steps.to_latex}
        text = writers[style]()
    emit(text.rstrip("\n") + "\n", output)


@contextmanager
def _without_collecting() -> Iterator[None]:
    """SymPy makes many lasting objects. Searching them for garbage takes a fifth of the run."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _steps(
    density: str | None, model: str | None, space: DensitySpace, request: Request
) -> "Explanation":
    if request.chosen() == "de_finetti":
        if density is None or space.support is None or model or space.learn:
            raise InputError("--de-finetti takes a joint density and --support, but no --learn")
        terms = {"statistic": request.statistic, "base": request.base, "support": space.support}
        return raiffa.de_finetti(density, **terms, known=space.constants())
    if density is not None and model is None:
        return request.answer(space.derive(density))
    if density is None and model is not None and space == DensitySpace():
        return request.answer(raiffa.derive(read_likelihood(model)))
    raise InputError("give a density with its ranges, or else only --model")


def _flag(name: str | None) -> str:
    return f"--{name}".replace("_", "-")


def _numbers(text: str, what: str) -> Sequence[float]:
    """Numbers with commas or spaces between."""
    try:
        numbers = [float(word) for word in text.replace("−", "-").replace(",", " ").split()]
    except ValueError:
        numbers = []
    if not numbers:
        raise InputError(f'give {what} as numbers with commas between, such as "1, 0, 2.5"')
    return numbers

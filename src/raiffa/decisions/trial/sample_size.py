"""The least size of a trial that has a given power.

The power of a trial of counts rises and falls with its size in a sawtooth, because the boundary
moves by whole counts. Moving the boundary by one count, in favour of success or against it, bounds
the sawtooth from above or below. So the search follows a bound through sizes in geometric steps,
and tries every size only where the bound leaves the answer open.
"""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from math import ceil, exp, isqrt, sqrt

import numpy as np
from scipy.special import ndtri

from raiffa._typing import Array, Floats
from raiffa.decisions.trial.one_look import OneLook
from raiffa.decisions.trial.outcomes import Look
from raiffa.decisions.trial.sawtooth import bound_on_power
from raiffa.decisions.trial.several_looks import SeveralLooks, evaluator
from raiffa.distributions import Scalar

# The terms that are worth computing ahead, to spare the cost of a call for each size.
_TERMS_AHEAD = 4000
# Each step of the scan multiplies the size by a factor in this range: less near the target.
_LEAST_GROWTH, _MOST_GROWTH = 1.25, 2.0
# A power that has lasted up to this size, and to this multiple of its own, is taken to last.
_LASTING_SIZE, _LASTING_MULTIPLE = 100_000, 16


class SampleSizeSearch:
    """A search for the power `target` among the sizes from `smallest` to `largest`.

    `looks_of(n)` gives the looks of the trial with n on treatment, where n may be an array, and
    `truths` are the distributions of the arms' parameters. A result above `largest` means that no
    size will do. `largest` falls if the search reaches a trial that is too large to sum over.
    """

    def __init__(
        self,
        looks_of: Callable[[Floats], Sequence[Look]],
        truths: Sequence[Scalar],
        target: float,
        smallest: int,
        largest: int,
    ) -> None:
        self._looks_of, self._truths = looks_of, truths
        self._target, self._smallest, self.largest = target, smallest, largest
        # Counts have a sawtooth, which moving the boundary by one of them bounds. Means have none.
        self._leniency = int(looks_of(smallest)[0].treatment.is_discrete)
        self._trial = lru_cache(8)(self._trial_of)
        self.power = cache(self._power)

    def first(self) -> int:
        """The least size that reaches the target."""
        # The smallest trials are always tried, since there the priors may outweigh the data.
        n = self._smallest
        while n <= self.largest:
            sizes = range(n, min(n + self._block(n), self.largest + 1))
            if (found := self._first_of(sizes, reaching=True)) is not None:
                return found
            n = sizes.stop
            if self._excess(sizes[-1], self._leniency) < 0:
                n = self._end_of_shortfall(sizes[-1]) + 1
        return n

    def lasting(self) -> int:
        """The least size that reaches the target, as every larger one does."""
        strict, n = -self._leniency, self._smallest
        short = enough = None
        while True:
            if self._excess(n, strict) < 0:
                short, enough = n, None
            elif enough is None:
                enough = n
            if n == self.largest or (
                enough and n >= max(_LASTING_SIZE, _LASTING_MULTIPLE * enough)
            ):
                break
            n = self._next_size(n, strict)
        if short is None:
            return self._smallest
        n = self.largest + 1 if enough is None else self._narrowed(short, enough, strict)[1]
        while n > self._smallest:
            sizes = range(n - 1, max(n - self._block(n - 1), self._smallest) - 1, -1)
            if (found := self._first_of(sizes, reaching=False)) is not None:
                return found + 1
            n = sizes[-1]
        return n

    def _end_of_shortfall(self, start: int) -> int:
        """A size just before the upper bound first reaches the target, from `start` on."""
        leniency, sizes = self._leniency, [start]
        while sizes[-1] < self.largest:
            sizes.append(self._next_size(sizes[-1], leniency))
            if self._excess(sizes[-1], leniency) >= 0:
                return self._narrowed(sizes[-2], sizes[-1], leniency)[0]
            if len(sizes) > 2 and (peak := self._brief_rise(*sizes[-3:])):
                return self._narrowed(sizes[-3], peak, leniency)[0]
        return self.largest

    def _brief_rise(self, left: int, middle: int, right: int) -> int | None:
        """A size at which the upper bound reaches the target, if it peaks between two that do not.

        Priors in conflict with the truth make such peaks. The bracket is halved, as in a golden
        section search, until its values show that the peak is too low.
        """
        while right - left > 2:
            before, top, after = (self._excess(n, self._leniency) for n in (left, middle, right))
            if top <= max(before, after) or top + 2 * (top - min(before, after)) < 0:
                break
            wider = left if middle - left > right - middle else right
            probe = (middle + wider) // 2
            if (excess := self._excess(probe, self._leniency)) >= 0:
                return probe
            sizes = sorted((left, middle, probe, right))
            best = sizes.index(probe if excess > top else middle)
            left, middle, right = sizes[best - 1 : best + 2]
        return None

    def _narrowed(self, short: int, enough: int, leniency: int) -> tuple[int, int]:
        """Sizes at most a block apart, of which the bound reaches the target at the second alone.

        The power's normal score is nearly linear in √n, so this is the method of false position,
        with a bisection whenever that gains too little.
        """
        bisect = False
        while (width := enough - short) > (block := self._block(short)):
            below, above = (self._excess(n, leniency) for n in (short, enough))
            share = 0.5 if bisect else below / (below - above)
            n = (sqrt(short) + share * (sqrt(enough) - sqrt(short))) ** 2
            # Erring towards the farther end makes that the end that moves.
            n += block / 3 if n - short < enough - n else -block / 3
            probe = min(max(round(n), short + 1), enough - 1)
            short, enough = (probe, enough) if self._excess(probe, leniency) < 0 else (short, probe)
            bisect = not bisect and enough - short > 0.75 * width
        return short, enough

    def _next_size(self, n: int, leniency: int) -> int:
        """The next size of the geometric scan, which takes shorter steps near the target."""
        growth = min(exp(abs(self._excess(n, leniency)) / 2), _MOST_GROWTH, self._safe_growth(n))
        size = min(ceil(n * max(growth, _LEAST_GROWTH)), self.largest)
        if self._safe_growth(size) < _LEAST_GROWTH:
            self.largest = size
        return size

    def _safe_growth(self, n: int) -> float:
        return self._trial(n).safe_growth if self._leniency else np.inf

    def _block(self, n: int) -> int:
        """How many sizes near n to try at once."""
        trial = self._trial(n)
        if self._leniency and trial.can_be_linearised:
            return 2 * isqrt(n)
        if self._leniency and isinstance(trial, OneLook):
            return int(min(_TERMS_AHEAD // trial.terms, 32 + n // 8))
        return 1

    def _first_of(self, sizes: range, reaching: bool) -> int | None:
        """The first of a block of sizes that reaches the target, or that does not."""
        candidates = np.array(sizes)
        if len(sizes) > 3:
            if self._trial(sizes[0]).can_be_linearised:
                power = self._bound(candidates, 1 if reaching else -1)
            else:
                power = np.ravel(self._trial_of(candidates).prob_success())
            candidates = candidates[(power >= self._target) == reaching]
        tried = (n for n in candidates.tolist() if (self.power(n, 0) >= self._target) == reaching)
        return next(tried, None)

    def _bound(self, sizes: Array, side: int) -> Array:
        """A close bound on the power at adjacent sizes: from above if `side` is 1, else below."""
        anchors = [self._trial(int(n)).linearised(side) for n in sizes[[0, len(sizes) // 2, -1]]]
        return bound_on_power(anchors, self._looks_of(sizes), self._truths[1].median(), side)

    def _trial_of(self, n: Floats) -> OneLook | SeveralLooks:
        return evaluator(self._looks_of(n), self._truths)

    def _excess(self, n: int, leniency: int) -> float:
        """By how much the power, or a bound on it, exceeds the target, in normal scores."""
        power = min(max(self.power(n, leniency), 1e-16), 1 - 1e-16)
        return float(ndtri(power) - ndtri(self._target))

    def _power(self, n: int, leniency: int) -> float:
        return float(self._trial(n).prob_success(leniency))

"""Why some members of a batch have no posterior."""

from collections.abc import Mapping

import numpy as np

from raiffa._typing import Flags, Floats
from raiffa.distributions import Batched, Distribution, Field
from raiffa.errors import RaiffaError


class Faults(Batched):
    """For each member a `code`: 0 if it has a posterior, and k if `errors[k - 1]` applies."""

    __slots__ = ()
    code = Field[Floats]()
    errors = Field[tuple[tuple[type[RaiffaError], str], ...]]()

    def adding(self, flags: Flags, kind: type[RaiffaError], message: str) -> "Faults":
        """These faults, and another for the flagged members that have none yet."""
        if not np.any(flags := flags & (self.code == 0)):
            return self
        errors = (*self.errors, (kind, message))
        return Faults(np.where(flags, float(len(errors)), self.code), errors)


class WithFaults(Distribution):
    """A batch in which a member that could not be computed is improper, and says why."""

    __slots__ = ()

    def _own_faults(self) -> Faults:
        raise NotImplementedError

    def _proper(self) -> Flags:
        return self._own_faults().code == 0

    def faults(self) -> Mapping[int, RaiffaError]:
        faults = self._own_faults()
        codes = np.broadcast_to(faults.code, self.batch_shape).astype(int).ravel()
        errors = [kind(message) for kind, message in faults.errors]
        return {position: errors[codes[position] - 1] for position in codes.nonzero()[0].tolist()}

    def require_proper(self) -> None:
        if np.all(self._proper()):
            return
        for position, fault in self.faults().items():
            where = f"at position {position} in the batch, " if self.batch_shape else ""
            raise type(fault)(f"{where}{fault}")

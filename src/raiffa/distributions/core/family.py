"""Parametric families, and the reading of the arguments that users give them."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Self

from raiffa._typing import Floats
from raiffa.distributions.core.base import Distribution
from raiffa.errors import InputError


class Family(Distribution):
    """A parametric family: each of its fields is a number, or a batch of numbers.

    One that users build lists its `forms`, the canonical one first, and its constructor hands its
    arguments to `_configure`. The canonical form has the parameters in the order of the fields.
    """

    __slots__ = ()

    if TYPE_CHECKING:  # The inherited attributes, whose items are known here to be numbers.
        _parts: tuple[Floats, ...]

        @property
        def _values(self) -> tuple[Floats, ...]: ...
        @property
        def parts(self) -> tuple[Floats, ...]: ...
        @property
        def params(self) -> Mapping[str, Floats]: ...

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        # A special case, such as `ChiSquared`, keeps the canonical parameters of its parent.
        if cls.forms and not any(getattr(parent, "forms", ()) for parent in cls.__bases__):
            cls._names = tuple(cls.forms[0].domains)

    def __new__(cls, *values: object, **named: object) -> Self:
        # Python's own error for too many positional arguments would not list the forms.
        if cls.forms and len(values) >= cls.__init__.__code__.co_argcount:
            raise cls._no_such_form(f"{len(values)} without a name")
        return object.__new__(cls)

    def _configure(self, **arguments: object) -> None:
        """Take the parameters from the form that has just those arguments that are not None."""
        given = {name: value for name, value in arguments.items() if value is not None}
        for form in self.forms:
            if form.domains.keys() == given.keys():
                self._set_parts(form.read(given))
                if self.batch_shape:
                    self._batch_labels = self._labelled_like(*given.values()).batch_labels
                return
        raise self._no_such_form(", ".join(given) or "nothing")

    @classmethod
    def _no_such_form(cls, given: str) -> InputError:
        """The error for arguments that match none of the family's forms."""
        forms = " or ".join(map(str, cls.forms))
        return InputError(f"{cls.__name__} takes {forms}, but was given {given}")

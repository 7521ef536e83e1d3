"""How times are written as text.

In a query, a time is the number of microseconds since 1970 in UTC, held in a double. That is exact
from 1685 to 2255, and lets every engine do the same arithmetic on it.
"""

import re
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from raiffa.errors import InputError

HOUR = 3600e6
DAY = 24 * HOUR

_DATE = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
_CLOCK = "[T ][0-9]{2}:[0-9]{2}(:[0-9]{2}([.][0-9]+)?)?"
ISO_LOCAL = f"{_DATE}({_CLOCK})?"
ISO_ZONED = f"{_DATE}{_CLOCK} ?(Z|UTC|[-+][0-9]{{2}}(:?[0-9]{{2}})?)"


class Directive(NamedTuple):
    """One field of a `strptime` format: the text that it matches, and its name in other dialects.

    A name is None where that dialect would read the field differently.
    """

    pattern: str
    java: str | None
    postgres: str | None


DIRECTIVES = {
    "%Y": Directive("[0-9]{4}", "yyyy", "YYYY"),
    "%y": Directive("[0-9]{2}", None, None),
    "%m": Directive("(0?[1-9]|1[0-2])", "M", "MM"),
    "%b": Directive("[A-Za-z]{3}", "MMM", "Mon"),
    "%B": Directive("[A-Za-z]{3,9}", "MMMM", "FMMonth"),
    "%d": Directive("[0-3]?[0-9]", "d", "DD"),
    "%H": Directive("[0-2]?[0-9]", "H", "HH24"),
    "%I": Directive("[01]?[0-9]", "h", "HH12"),
    "%p": Directive("[AaPp][Mm]", "a", "AM"),
    "%M": Directive("[0-5][0-9]", "mm", "MI"),
    "%S": Directive("[0-5][0-9]", "ss", "SS"),
    "%z": Directive("[-+][0-9]{2}:?[0-9]{2}", None, None),
}


def split_format(time_format: str) -> list[str]:
    """The directives and the single characters of a format, which must name a whole date."""
    found = re.findall("%.?|.", time_format, re.DOTALL)
    for piece in found:
        if piece[0] == "%" and piece not in DIRECTIVES:
            raise InputError(f"a format may use {' '.join(DIRECTIVES)}, but not {piece}")
        if piece in "\\'\"":
            raise InputError(f"a format may not hold {piece}")
    given = {piece[1] for piece in found if piece in DIRECTIVES}
    if not (given & set("Yy") and given & set("mbB") and "d" in given):
        raise InputError("a format needs a year, a month and a day, as in '%d/%m/%Y'")
    if given & set("HIpMS") not in map(set, ("", "HM", "HMS", "IpM", "IpMS")):
        raise InputError("a time of day needs %H and %M, or %I, %M and %p")
    return found


def pattern_of(time_format: str) -> str:
    """A regular expression for the text that fits a format. Each engine's parser accepts more."""

    def pattern(piece: str) -> str:
        if piece in DIRECTIVES:
            return DIRECTIVES[piece].pattern
        return re.sub(r"([][.^$*+?(){}|])", r"\\\1", piece)

    return "".join(map(pattern, split_format(time_format)))


def read_time(text: str, time_format: str | None = None) -> float | None:
    """The time that `text` gives, in ISO 8601 unless there is a format; None if it gives none."""
    try:
        if time_format is not None:
            time = datetime.strptime(text, time_format)
        elif re.fullmatch(f"{ISO_LOCAL}|{ISO_ZONED}", text):
            time = datetime.fromisoformat(re.sub(" (?=[-+Z])", "", text.replace("UTC", "Z")))
        else:
            return None
    except ValueError:
        return None
    elapsed = time.replace(tzinfo=time.tzinfo or UTC) - datetime(1970, 1, 1, tzinfo=UTC)
    return elapsed / timedelta(microseconds=1)

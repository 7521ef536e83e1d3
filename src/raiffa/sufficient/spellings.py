"""Labels that differ only in spelling, and so may stand for one thing."""

import re
from collections import defaultdict
from collections.abc import Iterable


def spelled_alike(labels: Iterable[object]) -> list[list[str]]:
    """The sets of distinct labels that differ only in letter case, spaces, hyphens or underscores.

    >>> spelled_alike(["control", "B+", "B-", "Control ", "new-page", "new_page"])
    [['control', 'Control '], ['new-page', 'new_page']]
    """
    spellings = defaultdict(list)
    for label in labels:
        if isinstance(label, str):
            spellings[re.sub(r"[\s_-]+", " ", label.strip().casefold())].append(label)
    return [names for names in spellings.values() if len(names) > 1]

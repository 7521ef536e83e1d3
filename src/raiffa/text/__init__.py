"""The one parser of users' text, which is read from its syntax tree and never evaluated.

`read_model` builds models and priors. Typed mathematics and sets need SymPy, so they are imported
from `raiffa.text.mathematics` and `raiffa.text.sets` when they are wanted.
"""

from raiffa.text.models import read_model

__all__ = ["read_model"]

"""Building a prior, and weighing one.

Start with `eliciting`, which matches an expert's quantiles. `approximating` fits a mixture to a
distribution or its draws, and both search over the same `parameterisations`. `sample_size` says how
many observations a prior is worth, and `rbest` reads and writes the mixtures of RBesT.
"""

from raiffa.priors.approximating import approximate
from raiffa.priors.eliciting import elicit, robustify
from raiffa.priors.sample_size import effective_sample_size

__all__ = ["approximate", "effective_sample_size", "elicit", "robustify"]

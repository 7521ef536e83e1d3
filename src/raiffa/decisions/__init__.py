"""What to do, given the posteriors: comparisons between arms, and the design of trials."""

from raiffa.decisions.comparison import compare
from raiffa.decisions.evidence import log_bayes_factor
from raiffa.decisions.pairs import difference, prob_greater, product, ratio, total
from raiffa.decisions.ranking import expected_loss, prob_best

__all__ = [
    "compare",
    "difference",
    "expected_loss",
    "log_bayes_factor",
    "prob_best",
    "prob_greater",
    "product",
    "ratio",
    "total",
]

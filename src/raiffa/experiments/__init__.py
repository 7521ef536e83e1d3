"""`experiment`: from an event log to a verdict on each metric, with no model to choose.

`scan` reduces the log to the `moments` of each arm, `estimates` makes a mean and its standard error
of those, `lifts` weighs the evidence for a change, and `analysis` gives the table and verdicts.
"""

from raiffa.experiments.design import Metric
from raiffa.experiments.result import Experiment, experiment

__all__ = ["Experiment", "Metric", "experiment"]

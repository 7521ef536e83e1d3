"""The design of trials that are judged by their posteriors.

| Module | Job |
|---|---|
| `design`, `specification`, `validation` | `Trial`, its arms and rules, and whether they fit |
| `outcomes`, `outcome_grids` | an arm's outcome before the trial, and sums over it |
| `boundary`, `stopping`, `protocol` | the outcomes at which rules hold and the trial stops |
| `one_look`, `several_looks` | the chances of stopping |
| `sample_size`, `sawtooth` | the least size that has a given power |
| `calibration` | the threshold that gives a stated type I error |
"""

from raiffa.decisions.trial.design import Trial
from raiffa.decisions.trial.specification import Arm, Predictive, Rule

__all__ = ["Arm", "Predictive", "Rule", "Trial"]

"""The design of trials that are judged by their posteriors."""

from raiffa.decisions.trial.design import Trial
from raiffa.decisions.trial.specification import Arm, Predictive, Rule

__all__ = ["Arm", "Predictive", "Rule", "Trial"]

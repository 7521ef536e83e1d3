"""Statistics as mergeable values, and their reduction over arrays and frames."""

from raiffa.sufficient.centred import Centred, RoughCentred, Skewed
from raiffa.sufficient.distinct import DistinctRows, RaggedRows
from raiffa.sufficient.groups import Groups, Pools
from raiffa.sufficient.kinds import Count, Maximum, Products, RoughSum, Statistic, Sum
from raiffa.sufficient.moments import Moments
from raiffa.sufficient.rows import Row, Rule
from raiffa.sufficient.statistics import Statistics

__all__ = [
    "Centred",
    "Count",
    "DistinctRows",
    "Groups",
    "Maximum",
    "Moments",
    "Pools",
    "Products",
    "RaggedRows",
    "RoughCentred",
    "RoughSum",
    "Row",
    "Rule",
    "Skewed",
    "Statistic",
    "Statistics",
    "Sum",
]

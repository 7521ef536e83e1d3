"""Priors that pool groups: `Hierarchy` and `EmpiricalBayes`.

Each group is integrated out under a `Population`, which leaves a `Hyperposterior` of two
hyperparameters for each pool. Weighted nodes stand for it, and a group's posterior is the compound
of its conjugate posteriors over those nodes. All is batched over pools. Start with
`Hierarchy.analyse`, in `full_bayes`.

| Step | Modules |
|---|---|
| the two priors, and what they share | `full_bayes`, `empirical_bayes`, `pooling` |
| their arguments | `families`, `hyperpriors`, and `design` for predictors |
| a group's likelihood, a pool's data, and their algebra | `groups`, `pools`, `populations` |
| the joint density, and which of its integrals are finite | `hyperposterior`, `tail_rates` |
| its nodes; or for empirical Bayes, its maximum | `integration`; `maximum` |
| the distributions that users get, computed on first use | `posteriors`, `batches` |
| normal means, whose coefficients integrate out in closed form | `gaussian` |
| the tables of `fit.population()` and `fit.ranks()` | `population_table`, `ranks` |

A group's parameter is θ, and z on the unconstrained scale. A hyperparameter on that scale is x. As
the population's spread vanishes, the hyperposterior narrows like a funnel (Neal, 2003), and that
region is called its neck.
"""

from raiffa.inference.hierarchy.empirical_bayes import EmpiricalBayes
from raiffa.inference.hierarchy.full_bayes import Hierarchy

__all__ = ["EmpiricalBayes", "Hierarchy"]

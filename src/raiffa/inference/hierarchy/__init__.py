"""Priors that pool groups: `Hierarchy` and `EmpiricalBayes`.

Each group is integrated out under a `Population`, which leaves a `Hyperposterior` of two
hyperparameters for each pool. `Grids` give weighted nodes that stand for it, and a group's
posterior is the compound of its conjugate posteriors over those nodes. All is batched over pools.

| Module | Job |
|---|---|
| `families`, `hyperpriors` | the families with their defaults, and the hyperpriors as axes |
| `groups`, `pools`, `populations` | a group's likelihood, a pool's data, and their algebra |
| `smooth_sums` | sums over a pool's groups that cost the same for any number of them |
| `hyperposterior`, `tail_rates` | the joint density, its integrals, and which are finite |
| `nested`, `grids`, `points` | a rule in two dimensions, and its nodes at each level |
| `selection`, `batches` | the choice of a level for each pool, when it is first needed |
| `densities`, `tables`, `posteriors` | the distributions that users get |
| `gaussian` | normal means, whose normal coefficients are integrated out in closed form |
| `design`, `maximum` | the predictors of the groups, and the maximum of the evidence |
| `pooling`, `full`, `empirical` | the two priors and their analyses |
| `population` | the table of what was learned about each pool |
| `ranks`, `rank_probabilities`, `many_ranks` | each group's rank: exact, and among very many |
"""

from raiffa.inference.hierarchy.empirical import EmpiricalBayes
from raiffa.inference.hierarchy.full import Hierarchy

__all__ = ["EmpiricalBayes", "Hierarchy"]

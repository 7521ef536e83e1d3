"""Normal means under a normal population whose mean is linear in some predictors, or constant.

Given the variances, the coefficients and the groups are jointly normal, so they are integrated out
in closed form. That leaves the population's spread and, under `Normal()`, the variance within the
groups. Every other posterior is a mixture of normals over nodes in those two.

| Module | Job |
|---|---|
| `collapsed` | generalised least squares, and the posterior of the variances |
| `nodes` | nodes in the variances, and in the coefficients too where groups must be independent |
| `mixtures` | the distributions that users get |
| `analysis` | the analysis that holds them |
"""

"""Distributions of several numbers, and of some functions of them.

Start with `normal_inverse_gamma`, the simplest.

| Of | Modules |
|---|---|
| a mean and a variance | `normal_inverse_gamma`, and `coefficients` for a regression |
| vectors and matrices | `elliptical` and `wishart`, on the base of `multivariate` and `gram` |
| categories and their shares | `categories`, `dirichlet` |
| two independent parts | `pair` |
| one number that is computed from several | `mean_score`, `skew_student` |
"""

"""Sums, differences, products and ratios of independent variables.

Start with `arithmetic`, which gives a closed form where there is one, and otherwise a `Contrast`.

| Job | Modules |
|---|---|
| the distributions | `contrast`, `difference`, `quotient`, `reciprocal` |
| each variable, prepared for integration | `operand`, `effective_support`, `breakpoints` |
| the cdf on a fixed grid, which is tried first | `grid_sequence`, `convolution`, `grid_densities` |
| the cdf by adaptive quadrature | `common_support` |
| a start for a quantile; a closed-form cdf | `cornish_fisher`; `normal_ratio` |
"""

"""Special functions, root finding, quadrature and interpolation.

Functions take floats or float arrays, which broadcast, and give back the same. They never warn
and check no parameters: that is done where a distribution is made. Start with `roots` and
`quadrature`, on which most of the rest is built. docs/numerics.md compares the methods.

| Job | Modules |
|---|---|
| densities, tails and quantiles | `normal`, `student`, `beta`, `gamma`, `counts`, `contour` |
| what those share | `special`, `tails`, `quantiles`, `interpolation` |
| roots and maxima | `roots`, `probit`, `modes` |
| integrals and sums | `quadrature`, `series`, `integrand` |
| a cdf and quantiles from a density | `density_table`, `log_panels` |
| a polynomial in place of a function | `chebyshev`, `total_degree`, `smoothing` |
| work on batches | `elementwise`, `ragged`, `linalg`, `threads`, `memory` |
| the error that each may leave | `tolerances` |
"""

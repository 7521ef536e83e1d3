"""Posteriors of up to four parameters, and formulas of them, by quadrature that checks its error.

docs/numerics.md gives the method. A model's declaration and its `priors` make a `density`, whose
modes `starts` and `frames` find. `marginals` tabulates the density of a parameter or of one of the
`formulas`: `substitution` makes it the first coordinate, and `slices` integrates out the others.
`conjugacy` does that in closed form where it can. `posterior` and `analysis` hold the results.
"""

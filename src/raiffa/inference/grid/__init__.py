"""Posteriors of up to four parameters, and formulas of them, by quadrature that checks its error.

docs/numerics.md gives the method. From the bottom up:

- `model_density` makes a `density` of a model's declaration and its `priors`. `frames` and
  `hidden_modes` find the modes, and `interpolation` puts a polynomial in the place of many rows.
- `tables` tabulates the density of a parameter or of one of the `formulas`. `substitution` makes
  that the first coordinate, and `slices` integrates out the others.
- `conjugacy` integrates out a parameter in closed form, where it can.
- `posterior`, `marginal` and `analysis` hold the results, and `predictive`, `draws` and
  `survival_curve` build on them.
"""

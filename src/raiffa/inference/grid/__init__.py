"""Posteriors of up to four parameters, and formulas of them, by quadrature that checks its error.

docs/numerics.md gives the method. Start at `analysis`, which answers a fit, and at `posterior`,
whose `Integrals` compute each `marginal` once. The subpackages are the steps on the way:

- `density`: likelihood × prior on the unconstrained scale, and its modes.
- `formulas`: a formula of the parameters, read from its text.
- `integration`: the marginal density of a parameter or a formula, from integrals over the rest.
- `quantities`: the posterior of a formula, by the most exact route that it allows.
- `predictive`: the distribution of the next observation.

The other modules each serve one call: `draws`, `maximum`, `scores` for `compare`, and
`survival_curve` for a plot. `natural` and `points` are for two further kinds of prior.
"""

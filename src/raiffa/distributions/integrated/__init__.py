"""Distributions that are known only through quadrature. There are two kinds.

- A density that has no closed-form cdf is read from a table. Start with `numerical`.
  `unconstrained` prepares a bare function for it, `nesting` puts tables inside other integrals,
  and `wrapped` is one on the circle.
- A closed form that is averaged over its parameters is a `compound`. `mixing` takes the average,
  and `compound_tails` decides which moments exist.
"""

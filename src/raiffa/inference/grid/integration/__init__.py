"""The marginal density of a parameter, or of a formula.

1. `substitution` makes it the first coordinate. A formula is solved for along `directions` in which
   it is monotone, by `line_roots`.
2. `slices` integrates out the other coordinates about the `slice_modes`: by `hermite` rules, by the
   trapezoid rule, or `between_kinks`.
3. `tables` interpolates those integrals, with `tail_lines` where rounding spoils them.

A parameter that is gamma given the others is first integrated out exactly, in `collapsed`. Its own
marginal is then a `gamma_average`.
"""

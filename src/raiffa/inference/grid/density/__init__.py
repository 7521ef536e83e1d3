"""The joint density of the parameters, on the unconstrained scale, and all of its modes.

`joint` is the interface that the integrals see, and `model` builds one from a likelihood and its
`priors`. Modes are found by `climbing`, from further starts that `peak_modes` and `hidden_modes`
supply, and `frames` standardises the coordinates about them. For many rows, `interpolation` puts a
polynomial in the place of their sum.
"""

"""Quadrature over the two hyperparameters of each pool.

Start with `selection`, which refines a pool's nodes until its groups' posteriors converge. `grids`
lays out the nodes at each level, as weighted `points`, on the `nested` rule that follows the
hyperposterior's ridge or funnel.
"""

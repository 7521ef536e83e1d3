"""The distributions that a hierarchy gives. Nothing is integrated until one is asked a question.

Start with `group`. A group's posterior is a sum over its pool's nodes (`on_nodes`) where those are
few, and is otherwise read from one of the `tables`, which interpolate the `densities`. The
posterior of a `hyperparameter` is always read from a table.
"""

"""Formulas of parameters: the `reader` turns text into a `tree`, which computes values."""

"""Distributions of several numbers, and of some functions of them."""

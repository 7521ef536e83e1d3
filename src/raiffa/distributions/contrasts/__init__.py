"""Sums, differences, products and ratios of independent variables."""

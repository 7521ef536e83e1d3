"""Finite mixtures: of densities, of counts, and of both.

Start with `mixture`, whose `Mixture` chooses the class that suits its components. `scalar` has the
weighted sums, `continuous` and `shortest` find quantiles and intervals, and `spike_and_slab` allows
point masses.
"""

"""Formulas, filters and units: from a user's table to the rows that a model reads.

`sources` finds columns, `compiler` turns a formula into an expression, `units` does so for rows
that are rolled up, `checks` refuses what has no value, and `preparation` puts them in one query.
"""

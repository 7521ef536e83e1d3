"""The named distributions of one number, and the base classes that several of them share.

Start with `gamma`, which shows the pattern: a standard form states the formulas, and the family
that users build is a transform of it. The base classes are in `standard`, `positive`, `symmetric`
and `fast_path`.
"""

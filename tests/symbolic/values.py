"""Numbers and words from the results of a derivation, through SymPy alone."""

import sympy


def at(expr, **numbers):
    """An expression's value, with its symbols given by name."""
    given = {name: sympy.Rational(str(numbers[name.name])) for name in expr.free_symbols}
    return float(expr.subs(given).evalf(20))


def statistics(d, values):
    """n and the sufficient statistics of some values. M is the extreme that is furthest inside."""
    found = {"n": len(values)}
    extremes = dict(zip(d._analysis.extremes, d._analysis.form.bounds, strict=True))
    for name, term in d.sufficient.items():
        combine = sum if name not in extremes else max if extremes[name].above else min
        found[name.name] = combine(at(term, x=x) for x in values)
    return found


def words(steps):
    return " ".join(str(steps).split())

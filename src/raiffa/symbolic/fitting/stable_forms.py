"""Forms of a log density that neither overflow nor cancel, however far out a grid reaches.

The algebra takes logs factor by factor, which suits a derivation but loses digits wherever a family
tends to a limit: Student's t to the normal, or the generalised Pareto to the exponential.
"""

from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from itertools import permutations, product

import sympy
from sympy import Add, Expr, Mul, S, Symbol
from sympy.codegen.cfunctions import log1p

from raiffa.symbolic.conjugacy.model import Model, X
from raiffa.symbolic.expressions.algebra import Algebra
from raiffa.symbolic.expressions.simplification import Terms, total
from raiffa.text.symbols import Indicator, variables_of

# SymPy knows nothing of these functions, so leaves them alone. `evaluate` finds them by name.
_LOG_RISING = sympy.Function("log_rising")
_LOG_GAMMA_TAILS = {
    sympy.lowergamma: sympy.Function("loggamma_logcdf"),
    sympy.uppergamma: sympy.Function("loggamma_logsf"),
}


def log_symbol(parameter: Symbol) -> Symbol:
    """It stands for the log of a parameter, which is exact where the value has overflowed."""
    return Symbol(f"log({parameter})")


def stable_form(formula: Expr, model: Model) -> Expr:
    """The same function, of the parameters and the `log_symbol` of each."""
    logs = {sympy.log(name): log_symbol(name) for name in model.parameters}

    def of_sum(summed: Expr) -> Expr:
        weights = _log_weights(summed, logs)
        better = _with_rising_factorials(_with_log1p(weights, model, logs), model)
        return summed if better == weights else total(better)

    def of_power(power: Expr) -> Expr:
        is_near_one = S.One in Add.make_args(power.base) and power.base.is_rational_function()
        if is_near_one and power.exp.has(*model.parameters) and not model.space.is_whole(power.exp):
            return sympy.exp(power.exp * log1p(power.base - 1))
        return power

    formula = _with_gamma_tails(_with_exponentials(formula, model, logs), model).xreplace(logs)
    return formula.replace(lambda e: e.is_Add, of_sum).replace(lambda e: e.is_Pow, of_power)


def with_differences(formula: Expr, model: Model) -> Expr:
    """The formula with powers of x − θ put back, wherever the algebra has multiplied them out.

    x² − 2θx + θ² cancels to nothing if the rows lie far from 0. The differences that are tried are
    those of the density as it was typed, in which a parameter stands with a constant factor.
    """
    stand_in = sympy.Dummy()

    def restored(difference: Expr, theta: Symbol, summed: Expr) -> Expr:
        if not summed.is_polynomial(theta) or sympy.degree(summed, theta) < 2:
            return summed
        root = sympy.expand(theta + (stand_in - difference) / difference.diff(theta))
        shifted = sympy.expand(summed.xreplace({theta: root}), log=False, power_exp=False)
        is_shorter = len(Add.make_args(shifted)) < len(summed.args)
        return shifted.xreplace({stand_in: difference}) if is_shorter else summed

    sums = sorted(model.density.atoms(Add), key=sympy.default_sort_key)
    for difference, theta in product(sums, model.parameters):
        slope = difference.diff(theta)
        if difference.has(X) and slope != 0 and not slope.has(*model.parameters):
            formula = formula.replace(lambda e: e.is_Add, partial(restored, difference, theta))
    return formula


def _with_exponentials(expr: Expr, model: Model, logs: Mapping[Expr, Expr]) -> Expr:
    """Variable powers as exponentials, where they would overflow in large units.

    A product such as x^k / s^k becomes one, and `evaluate` takes the log of x^k + s^k safely.
    """

    def is_variable_power(part: Expr) -> bool:
        is_power = isinstance(part, sympy.Pow | sympy.exp)
        return is_power and bool(variables_of(part.exp)) and part.base != -1

    def exponential(*powers: Expr) -> Expr:
        exponent = sympy.factor_terms(Add(*(f.exp * sympy.log(f.base) for f in powers)))
        return sympy.exp(exponent.xreplace(logs), evaluate=False)

    def of_power(power: Expr) -> Expr:
        """An integral to the end of a range leaves terms such as 0^k."""
        if power.base in (S.Zero, S.Infinity) and variables_of(power) <= {*model.parameters}:
            return power if model.space.values(power).any() else S.Zero
        return sympy.exp(power.base.exp * power.exp) if isinstance(power.base, sympy.exp) else power

    def of_product(term: Expr) -> Expr:
        powers, rest = sympy.sift(term.args, is_variable_power, binary=True)
        return Mul(*rest, exponential(*powers)) if len(powers) > 1 else term

    def of_sum(summed: Expr) -> Expr:
        are_powers = all(map(is_variable_power, summed.args))
        return Add(*map(exponential, summed.args)) if are_powers else summed

    expr = expr.replace(lambda e: e.is_Pow, of_power).replace(lambda e: e.is_Mul, of_product)
    return expr.replace(lambda e: e.is_Add, of_sum)


def _with_gamma_tails(expr: Expr, model: Model) -> Expr:
    """The log of an incomplete gamma function as log Γ plus a log tail, which cannot underflow."""
    new = {}
    for log in expr.atoms(sympy.log):
        if (log_tail := _LOG_GAMMA_TAILS.get(type(log.args[0]))) is not None:
            shape, x = log.args[0].args
            if model.space.sign(shape) > 0:
                log_x = x.exp if isinstance(x, sympy.exp) else sympy.log(x)
                new[log] = sympy.log(sympy.gamma(shape)) + log_tail(log_x, shape)
    return expr.xreplace(new)


def _log_weights(summed: Expr, logs: Mapping[Expr, Expr]) -> Terms:
    """The coefficient of each log in a sum. That of 1 is the rest of the sum."""
    weights: Terms = defaultdict(lambda: S.Zero)
    for term in Add.make_args(summed):
        found = (f for f in Mul.make_args(term) if isinstance(f, sympy.log) or f in logs.values())
        log = S.One if term.has(Indicator) else next(found, S.One)
        weights[log] += term / log
    return dict(weights)


def _with_log1p(weights: Terms, model: Model, logs: Mapping[Expr, Expr]) -> Terms:
    """log(a + b) as log a + log1p(b / a), where that cancels other terms in log a."""

    def size(terms: Terms) -> int:
        return sum(1 + len(variables_of(weight)) for weight in terms.values() if weight != 0)

    algebra = Algebra(model.space, model.parameters)
    for log in [log for log in weights if isinstance(log, sympy.log)]:
        inner, forms = log.args[0], [weights]
        for a in inner.args if inner.is_Add and inner.is_polynomial() else ():
            if a.free_symbols <= {*model.parameters} and model.space.sign(a) > 0:
                form, ratio = dict(weights), sympy.factor_terms(inner - a) / a
                form[log1p(ratio)] = weight = form.pop(log)
                for part, power in _log_weights(algebra.log(a).xreplace(logs), logs).items():
                    form[part] = sympy.expand_mul(form.get(part, S.Zero) + weight * power)
                forms.append(form)
        weights = min(forms, key=size)
    return weights


def _with_rising_factorials(weights: Terms, model: Model) -> Terms:
    """log Γ(a + k) − log Γ(a) as one function, where a parameter may make a far larger than k."""

    def count(expr: Expr) -> int:
        return len(expr.free_symbols & {*model.parameters})

    gammas = [log for log in weights if log.args and isinstance(log.args[0], sympy.gamma)]
    arguments, weights = {log: log.args[0].args[0] for log in gammas}, dict(weights)
    pairs = permutations(sorted(gammas, key=lambda log: log.count_ops()), 2)
    gaps = {(one, other): sympy.expand(arguments[other] - arguments[one]) for one, other in pairs}
    for (one, other), k in sorted(gaps.items(), key=lambda pair: count(pair[1])):
        are_opposite = {one, other} <= weights.keys() and weights[one] == -weights[other]
        if are_opposite and count(k) < count(arguments[one]):
            weights[_LOG_RISING(arguments[one], k)] = weights.pop(other)
            del weights[one]
    return weights

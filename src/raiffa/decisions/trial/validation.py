"""Whether the arms and the rules of a trial fit together."""

from collections.abc import Iterable, Sequence

from raiffa.decisions.trial.specification import Arm, Predictive, Rule
from raiffa.errors import InputError


def listed(name: str, given: object, *kinds: type) -> tuple[object, ...]:
    """One rule or several, as a tuple."""
    rules = tuple(given) if isinstance(given, Iterable) else (given,)
    if not all(isinstance(rule, kinds) for rule in rules):
        wanted = " or ".join(kind.__name__ for kind in kinds)
        raise InputError(f"each of the rules in {name} is a {wanted}, but it is {given!r}")
    return rules


def check_looks(
    treatment: Arm,
    control: Arm | None,
    success: Sequence[Rule],
    futility: Sequence[Rule | Predictive],
) -> None:
    """Refuse sizes or probabilities that do not match the looks, which the treatment's n sets."""
    looks = len(treatment.sizes)
    if not success:
        raise InputError("success is a list of one Rule or more")
    if control is not None and control.n != 0 and len(control.sizes) != looks:
        raise InputError(
            f"n must list the same looks in both arms, but the treatment has {looks} "
            f"and the control has {len(control.sizes)}"
        )
    if looks > 1 and not treatment.sizes[0]:
        raise InputError(
            "with several looks, the first needs a subject on treatment: n starts at 0"
        )
    if futility and looks == 1:
        raise InputError(
            "a trial stops for futility before its last look, and this has only one: "
            "give n as a list, such as [20, 40]"
        )
    for rule in (*success, *futility):
        name, given = (
            ("probability", rule.probability) if isinstance(rule, Rule) else ("below", rule.below)
        )
        if isinstance(given, Sequence) and len(given) != looks:
            raise InputError(
                f"{name} lists {len(given)} values, but the trial has {looks} "
                f"look{'s' * (looks > 1)}: give one for each look, or one number for all"
            )

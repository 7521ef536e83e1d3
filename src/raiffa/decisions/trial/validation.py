"""Whether the arms and the rules of a trial fit together."""

from collections.abc import Iterable, Sequence

from raiffa.decisions.trial.specification import Arm, Predictive, Rule
from raiffa.errors import InputError


def as_rules(name: str, given: object, *kinds: type) -> tuple[object, ...]:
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
    signs = {rule.sign if isinstance(rule, Rule) else 0 for rule in (*success, *futility)}
    if futility and len(signs) == 1:
        opposite = "less" if success[0].sign > 0 else "greater"
        raise InputError(
            "the rules for futility point the same way as those for success, so the trial would "
            "stop when the treatment looks good. To stop when the chance that it is better falls "
            f"below 0.2, write Rule(probability=0.8, alternative={opposite!r})"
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


def check_threshold(rule: Rule, parameter_range: tuple[float, float], has_control: bool) -> None:
    """Refuse a lift that means nothing here, or a margin that is no possible value."""
    least, most = parameter_range
    if rule.lift and not (has_control and least == 0):
        raise InputError(
            "a rule on the lift compares two probabilities or rates: use margin=, and for a "
            "ratio of means measure on the log scale"
        )
    least, most = (least - most, most - least) if has_control else (least, most)
    if not least <= rule.margin <= most:
        subject = "treatment − control" if has_control else "the treatment's parameter"
        raise InputError(
            f"{subject} lies between {least:g} and {most:g}, so the rule needs a margin between "
            f"those, not {rule.margin:g}"
        )

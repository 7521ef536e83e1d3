from pathlib import Path

import pytest
from scipy import stats

ONE_ARM = (
    'trial --model Bernoulli --treatment "Arm(n=[15, 30], prior=Beta(1, 1))" '
    '--success "Rule(margin=0.2, probability=0.9)"'
)
TWO_ARMS = (
    'trial --model "Normal(sd=2)" --treatment "Arm(n=1)" --control "Arm(n=1)" '
    '--success "Rule(probability=0.9)"'
)


def test_each_case_has_a_row_for_each_look(raiffa):
    run = raiffa(f"{ONE_ARM} --assume 0.2 --assume 'Beta(4, 6)' --format csv --plot design.png")
    early = [stats.binom.sf(4, 15, 0.2), stats.betabinom.sf(4, 15, 4, 6)]
    assert run.column("prob_success")[::2] == pytest.approx(early)
    assert float(run.rows[1]["expected_n"]) == pytest.approx(30 - 15 * early[0])
    assert float(run.rows[1]["total_success"]) == pytest.approx(sum(run.column("prob_success")[:2]))
    assert Path("design.png").read_bytes().startswith(b"\x89PNG")


def test_the_stopping_rules_are_listed(raiffa):
    assert raiffa(f"{ONE_ARM} --stopping-rules --format csv").column("lowest") == [5, 9]


def test_a_trial_is_calibrated_and_then_sized(raiffa):
    cases = "--assume 0,0 --assume 1,0 --calibrate 0.025 --power 0.9"
    run = raiffa(f"{TWO_ARMS} {cases} --format csv")
    assert run.column("n_treatment") == [85, 85]  # 2 × 2² × (1.96 + 1.2816)² is 84.06
    assert run.column("total_success")[0] == pytest.approx(0.025, abs=1e-8)


def test_a_trial_of_counts_meets_its_level_and_its_power_together(raiffa):
    cases = "--assume 0.2 --assume 0.45 --calibrate 0.05 --power 0.8"
    rows = raiffa(f"{ONE_ARM} {cases} --format csv").rows
    assert float(rows[1]["total_success"]) <= 0.05
    assert float(rows[3]["total_success"]) >= 0.8


def test_a_case_may_start_with_a_minus_sign(raiffa):
    chance = stats.norm.sf(stats.norm.ppf(0.9) + 1 / 8**0.5)
    run = raiffa(f"{TWO_ARMS} --assume -1,0 --format csv")
    assert run.column("prob_success") == pytest.approx([chance])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{ONE_ARM} --futility 0.1", "--futility takes Rule(...) or Predictive(...)"),
        (f"{ONE_ARM} --assume 0.1,0.2", "one arm"),
        (f"{ONE_ARM} --assume 1,2,3", "--assume takes"),
        (f"{ONE_ARM} --plot design.gif", "--plot writes"),
        (f"{TWO_ARMS} --stopping-rules", "depend on the control"),
        (TWO_ARMS, "with --assume"),
        (f"{TWO_ARMS} --assume 1", "and the control's"),
    ],
)
def test_bad_input_is_named(raiffa, line, message):
    assert message in raiffa(line).refusal


def test_a_type_i_error_is_not_set_where_the_treatment_works(raiffa):
    for line in (f"{ONE_ARM} --assume 0.45 --assume 0.2", f"{TWO_ARMS} --assume 1,0"):
        assert "the treatment works in that case" in raiffa(f"{line} --calibrate 0.05").refusal

"""`raiffa compare`."""

import pytest

import raiffa as rf

ADMISSIONS = "ucb_admissions.csv --model Bernoulli --values admitted --weights applicants"


def test_a_table_and_its_saved_fit_give_what_python_does(raiffa):
    options = "--across gender --baseline male --best lowest --mass 0.9 --format csv"
    run = raiffa(f"compare {ADMISSIONS} --by department {options} --save fit.parquet")
    table = rf.compare(rf.load("fit.parquet"), "gender", baseline="male", best="lowest", mass=0.9)
    assert run.column("prob_best") == pytest.approx(table["prob_best"].to_list())
    assert float(run.rows[0]["lift_upper"]) == pytest.approx(table["lift_upper"][0])
    assert raiffa(f"compare fit.parquet {options}").rows == run.rows
    assert raiffa(f"compare fit.parquet {options} --prior 'Beta(9, 9)'").rows != run.rows
    assert "has its model" in raiffa("compare fit.parquet --model Poisson").refusal


def test_a_whole_number_names_the_baseline(raiffa):
    model = "--model 'Normal(shared_variance=True)' --values extra"
    row = raiffa(f"compare sleep.csv {model} --across group --baseline 1 --format csv").rows[1]
    assert float(row["difference_upper"]) == pytest.approx(3.363874)


def test_bad_input(raiffa):
    assert "--across" in raiffa(f"compare {ADMISSIONS}").refusal
    assert "'male'" in raiffa(f"compare {ADMISSIONS} --across gender --baseline mail").refusal


def test_people_get_a_table_that_fits_and_programs_every_column(raiffa, monkeypatch):
    monkeypatch.setenv("COLUMNS", "72")
    line = f"compare {ADMISSIONS} --across gender --baseline male --by department"
    text = raiffa(f"{line} --metric admission").out
    assert text.startswith("By department, on admission: female beats male in 1 of 6 segments.")
    assert max(map(len, text.splitlines())) <= 72
    assert {"expected_loss", "dispersion"} < raiffa(f"{line} --format csv").rows[0].keys()


def test_the_model_may_be_trusted(raiffa):
    line = "compare ships.csv --model Poisson --values incidents --exposure months --across type"
    default, trusting = (raiffa(f"{line} --format csv {flag}") for flag in ("", "--trust-model"))
    fit = rf.fit(
        rf.likelihoods.Poisson(), "incidents", exposure="months", data="ships.csv", by="type"
    )
    assert trusting.column("prob_best") == pytest.approx(rf.prob_best(fit.posterior))
    assert max(default.column("prob_best")) < max(trusting.column("prob_best")) - 0.1

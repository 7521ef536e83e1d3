"""What version 0.2.0 saved opens whole, and goes on from where it was."""

import pytest

import raiffa as rf
from tests.saving.fixtures.write_format_2 import FITS, FOLDER, ROWS, fit_of, write_rows


def limits(fit):
    return fit.summary().select("n", "lower", "upper").to_numpy()


@pytest.mark.parametrize("name", FITS)
def test_a_saved_fit_opens_and_takes_more_rows(name, tmp_path):
    saved = rf.load(FOLDER / f"{name}.parquet")
    assert limits(saved) == pytest.approx(limits(fit_of(name, ROWS[:8])), rel=1e-9)
    # A fit of units cannot know that none recurs, so it must be told.
    updated = saved.update(
        data=write_rows(ROWS[8:], tmp_path / "second.csv"), force=name == "units"
    )
    assert limits(updated) == pytest.approx(limits(fit_of(name, ROWS)), rel=1e-9)


def test_a_saved_fit_knows_its_file_again(tmp_path):
    with pytest.raises(rf.RaiffaError, match="force=True"):
        rf.load(FOLDER / "scores.parquet").update(data=write_rows(ROWS[:8], tmp_path / "copy.csv"))

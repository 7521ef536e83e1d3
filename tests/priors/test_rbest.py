"""Mixtures in RBesT's JSON form."""

import json

import pytest

import raiffa as rf

NORMAL = {
    "meta": {
        "dim": [3, 2],
        "dimnames": [["w", "m", "s"], ["comp1", "comp2"]],
        "link": ["identity"],
        "sigma": [5],
        "class": ["normMix", "mix"],
        "likelihood": ["normal"],
    },
    "comp": [[0.75, 0.25], [2, -1], [0.5, 4]],
}


def test_the_layout_of_a_file(tmp_path):
    mixture = rf.Mixture([rf.Normal(mean=2, sd=0.5), rf.Normal(mean=-1, sd=4)], [0.75, 0.25])
    rf.write_rbest(mixture, tmp_path / "prior.json", sigma=5)
    assert json.loads((tmp_path / "prior.json").read_text()) == NORMAL


@pytest.mark.parametrize(
    "components",
    [[rf.Beta(1 / 3, 7), rf.Beta(2, 2), rf.Beta(9, 1)], [rf.Gamma(shape=2, rate=0.1)]],
)
def test_a_mixture_comes_back_exactly(components, tmp_path):
    rf.write_rbest(rf.Mixture(components), tmp_path / "prior.json")
    assert rf.read_rbest(tmp_path / "prior.json") == rf.Mixture(components)


def test_three_components_have_no_names(tmp_path):
    rf.write_rbest(rf.Mixture([rf.Beta(k, 2) for k in (1, 2, 3)]), tmp_path / "prior.json")
    meta = json.loads((tmp_path / "prior.json").read_text())["meta"]
    assert meta["dimnames"] == [["w", "a", "b"], None]


@pytest.mark.parametrize("comp", [[[1], [2], [0.5]], [1, 2, 0.5]])
def test_vectors_of_one_may_lack_their_brackets(comp, tmp_path):
    unboxed = {"dimnames": [["w", "m", "s"], "comp1"], "link": "identity", "sigma": 5}
    (tmp_path / "prior.json").write_text(
        json.dumps({"meta": NORMAL["meta"] | unboxed, "comp": comp})
    )
    assert rf.read_rbest(tmp_path / "prior.json") == rf.Mixture([rf.Normal(mean=2, sd=0.5)])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[1, 2", "not an RBesT mixture"),
        ("{}", "no 'meta'"),
        (json.dumps(NORMAL).replace("normMix", "mvnormMix"), "mvnormMix"),
        (json.dumps(NORMAL).replace("identity", "logit"), "link"),
        (json.dumps(NORMAL).replace("0.5", "-0.5"), "sd must be positive"),
        (json.dumps(NORMAL).replace("[2, -1]", "[2]"), "not an RBesT mixture"),
    ],
)
def test_other_files_are_refused(text, message, tmp_path):
    (tmp_path / "prior.json").write_text(text)
    with pytest.raises(rf.DataError, match=message):
        rf.read_rbest(tmp_path / "prior.json")


def test_other_mixtures_are_refused(tmp_path):
    with pytest.raises(rf.InputError, match="all Beta"):
        rf.write_rbest(rf.Mixture([rf.Beta(1, 2), rf.PointMass(0)]), tmp_path / "prior.json")
    assert not list(tmp_path.iterdir())

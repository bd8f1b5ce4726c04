import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from pydantic import ValidationError

from bids_app.errors import DataError, UsageError
from bids_app.settings.study import Study
from bids_app.workflows.job import Job
from bids_app.workflows.people import people_tables

SCORES = {
    "sub-1": ("patient", 30, 15),
    "sub-2": ("patient", 31, 16),
    "sub-3": ("patient", 0.3, 0.15),
    "sub-4": ("patient", 40, "n/a"),
    "sub-5": ("patient", "n/a", 3),
    "sub-6": ("patient", 3, 2.1),
    "sub-7": ("control", 2, "n/a"),
}
PATIENTS = {"group": "patient"}


def tables(folder, scores=SCORES, long=False, name="m", **measure):
    wide = "".join(f"{who}\t{g}\t{a}\t{b}\n" for who, (g, a, b) in scores.items())
    header = "participant_id\tgroup\t" + ("x\ty\n" if long else "bdi_pre\tbdi_post\n")
    (folder / "participants.tsv").write_text(header + wide)
    if long:
        rows = [f"{w}\tses-pre\t{a}\n{w}\tses-post\t{b}\n" for w, (_, a, b) in scores.items()]
        (folder / "phenotype").mkdir()
        (folder / "phenotype/s.tsv").write_text(
            "participant_id\tsession_id\tbdi\n" + "".join(reversed(rows))
        )
    task = {"name": "t", "choice": "c", "outcome": "o"}
    measure = {"before": "bdi_pre", "after": "bdi_post"} | measure
    study = Study.model_validate({"task": task, "measures": {name: measure}})
    return people_tables(Job(study, folder / "study.toml", *[folder] * 4))


def values(people, who=SCORES):
    return people.table(["m"], who, None, "here")["m"].fillna("-").tolist()


@pytest.mark.parametrize("long", [False, True])
@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("baseline", [30, 31, 0.3, 40, np.nan, 3, 2]),
        ("change", [-15, -15, -0.15, np.nan, np.nan, -0.9, np.nan]),
        ("improvement", [0.5, 15 / 31, 0.5, np.nan, np.nan, 0.3, np.nan]),
    ],
)
def test_measures_equal_hand_calculations_in_wide_and_long_tables(tmp_path, kind, expected, long):
    table = tables(tmp_path, long=long, kind=kind).table(["m", "group"], SCORES, "post", "here")
    assert_allclose(table["m"].astype(float), expected)
    assert list(table) == ["m", "group"]


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ({"dropouts": "nonresponder"}, "1010-0-"),
        ({"dropouts": "exclude"}, "101--0-"),
        ({"dropouts": "exclude", "fall": 0.3}, "111--1-"),
    ],
)
def test_a_fall_of_exactly_the_threshold_is_a_response(tmp_path, more, expected):
    assert values(tables(tmp_path, kind="response", subset=PATIENTS, **more)) == list(expected)


def test_dropouts_need_a_rule(tmp_path):
    with pytest.raises(UsageError, match="sub-4, sub-7 have bdi_pre but no bdi_post"):
        values(tables(tmp_path, kind="response"))
    assert values(tables(tmp_path, {"sub-1": SCORES["sub-1"]}, kind="response"))[0] == "1"


def test_a_residual_is_that_of_everyone_with_both_scores_whoever_is_analysed(tmp_path):
    people = tables(tmp_path, kind="residual")
    expected = sm.OLS([15, 16, 0.15, 2.1], sm.add_constant([30, 31, 0.3, 3])).fit().resid
    assert_allclose(np.array(values(people, ["sub-6", "sub-1"]), float), expected[[3, 0]])


def test_the_sensitivity_samples_split_the_nonresponders(tmp_path):
    people = tables(tmp_path, kind="response", subset=PATIENTS, dropouts="nonresponder")
    assert people.samples("m", SCORES, None, "here") == {
        "all": ["sub-1", "sub-2", "sub-3", "sub-4", "sub-6"],
        "without_dropouts": ["sub-1", "sub-2", "sub-3", "sub-6"],
        "against_dropouts": ["sub-1", "sub-3", "sub-4"],
    }
    assert people.samples("group", SCORES, None, "here") == {"all": list(SCORES)}
    assert list(people.samples("m", ["sub-1", "sub-2"], None, "here")) == ["all"]


@pytest.mark.parametrize("scores", [(0, 0), (20, -99), (20, "gone")])
def test_a_score_that_gives_no_proportion_is_named(tmp_path, scores):
    with pytest.raises(DataError, match="sub-2"):
        values(tables(tmp_path, SCORES | {"sub-2": ("patient", *scores)}, kind="improvement"))


def test_faulty_measures_are_named(tmp_path):
    with pytest.raises(UsageError, match='Did you mean "bdi_pre"'):
        values(tables(tmp_path, kind="change", before="bdi_prre"))
    with pytest.raises(UsageError, match='Did you mean "better"'):
        tables(tmp_path, name="better", kind="change").table(["beter"], SCORES, None, "here")
    with pytest.raises(UsageError, match="Rename the measure"):
        tables(tmp_path, name="group", kind="change")
    with pytest.raises(ValidationError, match="needs follow-up scores"):
        tables(tmp_path, kind="change", after=None)


def test_a_slip_in_a_table_does_not_make_a_dropout(tmp_path):
    response = {"kind": "response", "dropouts": "nonresponder"}
    twins = SCORES | {"sub-04": ("patient", "n/a", 5)}
    with pytest.raises(DataError, match="sub-4 and sub-04 look like one person"):
        values(tables(tmp_path, twins, **response))
    assert "sub-4, sub-7" in tables(tmp_path, long=True, **response).presumed_nonresponders()[0]
    scores = tmp_path / "phenotype/s.tsv"
    scores.write_text(scores.read_text().replace("sub-1\tses-post", "sub-1\tses-Post"))
    study = tables(tmp_path, name="m", **response)
    with pytest.raises(DataError, match="Spell each in one way"):
        study.table(["s_bdi_post"], SCORES, None, "here")

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from bids_app.dataset.participants import read_participants
from bids_app.errors import RlfmriError
from bids_app.formula import design_matrix
from bids_app.settings.sample import Sample
from bids_app.subset import outside_subset

TABLE = pd.DataFrame(
    {
        "age": ["20", "30", "40", "55", "60", None],
        "months": [240, 360, 480, 660, 720, 10],
        "BDI-II": ["1", "9", "4", "2", "7", "3"],
        "arm": ["drug", "control"] * 3,
        "score": ["1", "2", "absent", "4", "5", "6"],
        "site": "a",
    },
    list("abcdef"),
)


def test_columns_are_centred_on_the_people_who_remain():
    design = design_matrix("age + arm + scale(`BDI-II`)", TABLE, "here")
    assert design.left_out == {"f": "no value for age"}
    assert_allclose(design.matrix.mean(), [1, 0, 0, 0], atol=1e-12)
    assert "is drug than where it is control" in design.meanings[design.column("arm", "here")]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("agee", 'mean "age"'),
        ("site", '"site" is a for all'),
        ("age + months", "age, months are collinear"),
        ("score", r'"absent" \(c\)'),
        ("age:arm", "without its parts"),
        ("0 + arm", "no intercept"),
        ("age +", "not understood"),
        ("print(age)", "not allowed"),
        ("{age.sum()}", "not allowed"),
        ("scale(print(1))", "not allowed"),
    ],
)
def test_a_faulty_formula_is_refused_by_name(formula, message):
    with pytest.raises(RlfmriError, match=message):
        design_matrix(formula, TABLE, "here")


def test_a_median_split_is_taken_among_those_whom_other_conditions_keep():
    subset = Sample(subset={"median_split(age)": "high", "months": {"min": 300}}).subset
    assert set(outside_subset(subset, TABLE, "here")) == set("abcf")


def test_long_tables_join_by_identifier_and_session(tmp_path):
    (tmp_path / "phenotype").mkdir()
    rows = "participant_id\tsession_id\tbdi\nsub-2\tses-pre\t5\n1\tses-post\t3\nsub-1\tpre\t9\n"
    (tmp_path / "phenotype/mood.tsv").write_text(rows)
    people = ["sub-1", "sub-2"]
    table = read_participants(tmp_path).table(["bdi", "bdi_post"], people, "pre", "here")
    assert table.fillna("").to_numpy().tolist() == [["9", "3"], ["5", ""]]
    (tmp_path / "participants.tsv").write_text("participant_id\tbdi\nsub-1\t1\n")
    with pytest.raises(RlfmriError, match="different values"):
        read_participants(tmp_path).table(["bdi"], people, "pre", "here")
    (tmp_path / "phenotype/mood.tsv").write_text(rows + "sub-2\tses-pre\t6\n")
    with pytest.raises(RlfmriError, match="several rows for sub-2"):
        read_participants(tmp_path).table(["bdi_pre"], people, None, "here")


def test_letter_case_and_unicode_forms_in_a_table_of_people_make_no_difference(tmp_path):
    groups = ["caf\u00e9", "tea", "cafe\u0301", "TEA", "CAF\u00c9", "\uff54ea", "caf\u00e9", "tea"]
    rows = [f"{'SUB' if i % 3 else 'sub'}-{i}\t{group}\n" for i, group in enumerate(groups)]
    (tmp_path / "participants.tsv").write_text("".join(["PARTICIPANT_ID\tGroup\n", *rows]), "utf-8")
    table = read_participants(tmp_path).table(["group"], [f"sub-{i}" for i in range(8)], None, "")
    assert list(table["group"]) == ["caf\u00e9", "tea"] * 4
    with pytest.raises(RlfmriError, match="Spell each level one way"):
        design_matrix("group", table.assign(group=[*table["group"][:7], "tea."]), "")

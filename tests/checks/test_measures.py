import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

from bids_app.checks.measures import person_measures, scored_choices
from bids_app.errors import DataError, UsageError
from bids_app.settings.study import Study
from bids_app.workflows.behavior.exclusions import apply_exclusions
from bids_app.workflows.job import Job


def played(choices, outcomes=1, who="sub-01", **more):
    """A dash is a missed trial."""
    columns = {"participant_id": who, "block": 1, "options": "A|B", "outcome": outcomes} | more
    return pd.DataFrame({"choice": [None if c == "-" else c for c in choices]} | columns)


def measures(trials, *settings):
    return person_measures(scored_choices(trials, *settings)).iloc[0]


def test_measures_equal_a_hand_count_that_passes_over_misses():
    trials = played("AA-BBAA", [1, 0, np.nan, 1, 1, 0, 1], right=[1, 1, 0, 0, 0, 1, 1])
    found = measures(trials, "right")
    assert found[["accuracy", "switch_rate", "win_stay", "lose_shift"]].tolist() == pytest.approx(
        [4 / 6, 2 / 5, 2 / 3, 1 / 2]
    )
    assert found["accuracy_p"] == pytest.approx(binomtest(4, 6, alternative="greater").pvalue)


@pytest.mark.parametrize(
    "trials",
    [
        played("AABB", block=[1, 1, 2, 2]),
        played("ACAC", options=["A|B", "C|D"] * 2),
        played("ABAB", state=["x", "y"] * 2),
    ],
)
def test_a_new_block_pair_or_cue_is_no_switch(trials):
    assert measures(trials)["switch_rate"] == 0


def test_accuracy_is_not_invented():
    assert measures(played("ABAB"))[["accuracy", "accuracy_p"]].isna().all()


def test_nothing_is_a_win_under_a_loss_cue_and_a_loss_under_a_gain_cue():
    trials = played("AABABB", [0, -1, 0, 0, 1, 0], state=["loss"] * 3 + ["gain"] * 3)
    assert measures(trials)[["win_stay", "lose_shift"]].tolist() == [1, 1]


def test_graded_outcomes_have_wins_only_if_a_threshold_is_given():
    trials = played("AABB", [2, 0, 8, 3])
    assert np.isnan(measures(trials)["win_stay"])
    assert measures(trials, None, 0)[["win_stay", "lose_shift"]].tolist() == [1, 1]


def test_a_learning_curve_starts_again_at_a_reversal():
    trials = played("AABAB", right=[1, 1, 0, 0, 1])
    assert scored_choices(trials, "right")["age"].tolist() == [1, 2, 3, 1, 2]


def excluding(trials, tmp_path, **exclude):
    task = {"name": "x", "choice": "c", "outcome": "o"}
    study = Study.model_validate({"task": task, "behavior": {"exclude": exclude}})
    kept, left_out = apply_exclusions(Job(study, *[tmp_path] * 5), trials.reset_index(drop=True))
    assert kept.index.equals(pd.RangeIndex(len(kept)))
    return kept, {(each.participant_id, each.session): each.reason for each in left_out}


def test_switching_under_the_limit_in_one_condition_excludes_and_at_the_limit_does_not(tmp_path):
    trials = pd.concat(
        [
            played("A" * 21 + "B", who="sub-01", condition="loss"),
            played("AB" * 10, who="sub-01", condition="reward"),
            played("A" * 20 + "B", who="sub-02", condition="loss"),
        ]
    )
    assert not excluding(trials, tmp_path)[1]
    kept, left_out = excluding(trials, tmp_path, least_switch_rate=0.05)
    assert list(left_out) == [("sub-01", None)]
    assert set(kept["participant_id"]) == {"sub-02"}


def test_a_follow_up_leaves_the_baseline_as_it_was(tmp_path):
    baseline = pd.concat(
        [played("ABAB", session="pre"), played("AAAA", who="sub-02", session="pre")]
    )
    later = [played("AAAA", session="post"), played("ABAB", who="sub-02", session="post")]
    alone, _ = excluding(baseline, tmp_path, least_switch_rate=0.05)
    kept, left_out = excluding(pd.concat([baseline, *later]), tmp_path, least_switch_rate=0.05)
    pd.testing.assert_frame_equal(kept[kept["session"] == "pre"], alone)
    assert set(left_out) == {("sub-02", "pre"), ("sub-01", "post")}


VISITS = pd.concat(played("AB", who=w, session=s) for w in ("sub-01", "sub-02") for s in "12")


def test_named_people_and_sessions_leave_with_their_reasons(tmp_path):
    named = {"people": {"01": "asleep"}, "sessions": {"sub-02": {"ses-2": "wrong task"}}}
    kept, left_out = excluding(VISITS, tmp_path, **named)
    assert len(kept) == 2
    assert left_out == {
        ("sub-01", "1"): "asleep",
        ("sub-01", "2"): "asleep",
        ("sub-02", "2"): "wrong task",
    }


@pytest.mark.parametrize(
    ("exclude", "fault", "message"),
    [
        ({"people": {"sub-1": "x"}}, UsageError, 'Did you mean "sub-01"'),
        ({"sessions": {"sub-01": {"3": "x"}}}, UsageError, 'no session "3"'),
        ({"people": {"01": "x", "02": "x"}}, DataError, "leaves nobody"),
    ],
)
def test_a_mistyped_name_or_an_empty_study_is_refused(tmp_path, exclude, fault, message):
    with pytest.raises(fault, match=message):
        excluding(VISITS, tmp_path, **exclude)

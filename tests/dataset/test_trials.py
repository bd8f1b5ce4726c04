import numpy as np
import pytest
from pandas.testing import assert_frame_equal
from pydantic import ValidationError

from bids_app.dataset.trial_table import COLUMNS, TEXT, read_trial_table
from tests.dataset.studies import FILE, load, task, values, write, write_people


def test_the_plain_form_gives_the_whole_table(tmp_path):
    table = {"duration": [1, 1, 2], "choice": [1, None, 2.0], "reward": [2.5, 0, None]}
    table |= {"rt": [0.5, 0, 0.7], "shown": [2, 7, None], "b": "xxy", "valence": ["gain"] * 3}
    write(tmp_path, FILE, table)
    settings = 'response_time = "rt"\noutcome_onset = "shown"\nblock = "b"\ncondition = "valence"'
    trials = load(tmp_path, settings)
    assert {name: values(trials[name]) for name in trials} == {
        "participant_id": ["sub-01"] * 3,
        "trial": [1, 2, 3],
        "block": [1, 1, 2],
        "condition": ["gain"] * 3,
        "options": ["1|2"] * 3,
        "choice": ["1", None, "2"],
        "outcome": [2.5, None, None],
        "onset": [0, 5, 10],
        "duration": [1, 1, 2],
        "response_time": [0.5, None, 0.7],
        "outcome_onset": [2, 7, None],
        "outcome_duration": [None] * 3,
        "source": [FILE] * 3,
    }
    assert list(trials) == [name for name in COLUMNS if name in trials]
    assert all(trials[name].dtype == "str" for name in TEXT if name in trials)
    trials.to_csv(tmp_path / "trials.tsv", sep="\t", index=False, na_rep="n/a")
    assert_frame_equal(read_trial_table(tmp_path / "trials.tsv"), trials)


def test_unequal_lengths_and_a_missed_trial_keep_their_rows(tmp_path):
    choices = ["A", "B", None, *"AB" * 9]
    write_people(
        tmp_path, *({"choice": choices[:n], "reward": np.arange(n) % 2} for n in (20, 17, 9))
    )
    trials = load(tmp_path)
    assert trials.groupby("participant_id").size().tolist() == [20, 17, 9]
    assert values(trials.loc[trials["choice"].isna(), "onset"]) == [10] * 3


def test_a_block_that_returns_is_a_new_block_and_one_that_spans_runs_is_not(tmp_path):
    for run, blocks in [(1, "ab"), (2, "ba")]:
        name = FILE.replace("_events", f"_run-{run}_events")
        write(tmp_path, name, {"choice": "AB", "reward": [1, 0], "block": blocks})
    assert values(load(tmp_path, 'block = "block"')["block"]) == [1, 2, 2, 3]


def test_a_side_is_read_as_the_option_that_stood_there(tmp_path):
    table = {"l": "ACB", "m": ["B", None, "C"], "r": "CAA", "choice": "RRM", "reward": [1, 0, 1]}
    write(tmp_path, FILE, table)
    settings = """options = { columns = ["l", "m", "r"] }
        choice = { column = "choice", positions = ["l", "m", "r"] }"""
    trials = load(tmp_path, settings)
    assert values(trials["options"]) == ["A|B|C", "A|C", "A|B|C"]
    assert values(trials["choice"]) == ["C", "A", "C"]


def test_no_press_can_be_a_choice(tmp_path):
    write(tmp_path, FILE, {"key": ["space", None, "x"], "cue": [1, 2, 1], "reward": [1, -1, 0]})
    settings = """go = "go"
        choice = { column = "key", missing = "x", recode = { space = "go", "n/a" = "nogo" } }
        state = 'cue'"""
    trials = load(tmp_path, settings)
    assert values(trials["choice"]) == ["go", "nogo", None]
    assert values(trials["state"]) == ["1", "2", "1"]


def test_costs_delays_extremes_and_further_columns(tmp_path):
    table = {"choice": "ABA", "pain": [8, 0, 3], "rt": [500, 250, 750], "big": ["TRUE", "false", 0]}
    write(tmp_path, FILE, table | {"stake": ["x10", "x20", "x30"]})
    settings = """outcome = { column = "pain", scale = -1 }
        response_time = { column = "rt", scale = 0.001 }
        outcome_onset = { value = 2, since = "response" }
        outcome_duration = 1.5
        extreme = "big"
        columns.stake = { column = "stake", extract = "x{}" }"""
    trials = load(tmp_path, settings)
    assert values(trials["outcome"]) == [-8, 0, -3]
    assert values(trials["outcome_onset"]) == [2.5, 7.25, 12.75]
    assert values(trials["outcome_duration"]) == [1.5] * 3
    assert values(trials["extreme"]) == [1, 0, 0]
    assert values(trials["stake"]) == [10, 20, 30]


def test_a_run_without_feedback_may_lack_the_column(tmp_path):
    write(tmp_path, FILE.replace("_ev", "_run-1_ev"), {"choice": "AB", "reward": [1, 0]})
    write(tmp_path, FILE.replace("_ev", "_run-2_ev"), {"choice": "BA"})
    trials = load(tmp_path, 'outcome = { column = "reward", optional = true }')
    assert values(trials["choice"]) == list("ABBA")
    assert values(trials["outcome"]) == [1, 0, None, None]


def test_marker_rows_give_phases_blocks_and_conditions(tmp_path):
    codes = [
        "practice",
        "A",
        "won",
        "gain",
        "B",
        "lost",
        "A",
        "won",
        "loss",
        "A",
        "lost",
        "test",
        "B",
    ]
    write(tmp_path, FILE, {"code": codes})
    settings = """trial = { starts = { code = ["A", "B"] } }
        choice = { column = "code", rows = { code = ["A", "B"] } }
        outcome = { column = "code", rows = { code = ["won", "lost"] }, recode = {won=1, lost=0} }
        block = { starts = { code = ["gain", "loss"] } }
        condition = { column = "code", rows = { code = ["gain", "loss"] }, carry = true }
        options = ["A", "B"]
        leave_out_phases = [{ ends = { code = "gain" } }, { starts = { code = "test" } }]"""
    trials = load(tmp_path, settings)
    assert values(trials["choice"]) == list("BAA")
    assert values(trials["outcome"]) == [0, 1, 0]
    assert values(trials["block"]) == [1, 1, 2]
    assert values(trials["condition"]) == ["gain", "gain", "loss"]


def test_the_feedback_of_a_trial_left_out_does_not_join_the_one_before(tmp_path):
    table = {"choice": ["A", "B", None, "B", None], "reward": [None, None, 1, None, 0]}
    write(tmp_path, FILE, table | {"catch": [0, 1, None, 0, None]})
    trials = load(tmp_path, 'trial = { starts = { choice = "*" } }\nleave_out = { catch = 1 }')
    assert values(trials["outcome"]) == [None, 0]


def test_labels_stay_text(tmp_path):
    labels = ["<b>$(x)</b>", "a.*[{}"]
    write(tmp_path, FILE, {"choice": labels, "reward": [1, 0]})
    assert values(load(tmp_path, f"options = {labels}")["choice"]) == labels


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ('choice = { colum = "c" }', 'Did you mean "column"'),
        ('choice = { column = "c", value = 1 }', "exactly one of"),
        ('choice = { column = "c", positions = [1, 2] }', "needs options"),
        ('choice = { column = "c", extract = "{}-{}" }', "takes one"),
        ('outcome = { column = "r", scale = 0 }', "scale of 0"),
        ('outcome_onset = { value = 1, since = "response" }', "needs response_time"),
        ('name = "../t"', "no BIDS label"),
        *((f'columns.{name} = "x"', "already has a meaning") for name in COLUMNS),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, cause):
    with pytest.raises(ValidationError, match=cause):
        task(settings)


@pytest.mark.acceptance
def test_a_thousand_people_load_whole(tmp_path):
    random = np.random.default_rng(0)
    for person, run in np.ndindex(1000, 2):
        onsets = np.cumsum(random.uniform(4, 8, 100))
        table = {"onset": onsets, "shown": onsets + 2, "rt": random.random(100)}
        table |= {"choice": random.integers(2, size=100), "reward": random.integers(2, size=100)}
        write(tmp_path, f"sub-{person}/func/sub-{person}_task-t_run-{run}_events.tsv", table)
    trials = load(tmp_path, 'response_time = "rt"\noutcome_onset = "shown"')
    assert len(trials) == 200_000

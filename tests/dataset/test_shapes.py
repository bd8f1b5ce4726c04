"""Trials written in any supported shape read back as the same trials."""

import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bids_app.errors import DataError
from tests.dataset.studies import FILE, load, values, write

TRIAL = st.fixed_dictionaries(
    {
        "pair": st.permutations(["ant", "bee", "cat", "7"]).map(lambda names: names[:2]),
        "side": st.sampled_from([0, 1, None]),
        "outcome": st.sampled_from([-1, 0, 2.5, None]),
        "delay": st.sampled_from([0.25, 0.5, 1.75]),
        "new_block": st.booleans(),
    }
)
FIRST = {"pair": ["ant", "bee"], "side": 0, "outcome": 0, "delay": 0.5, "new_block": True}
WORDS = {-1: "loss", 0: "nothing", 2.5: "big win", None: None}


def completed(drawn):
    trials, block = [], 0
    for i, trial in enumerate([FIRST, *drawn]):
        block += trial["new_block"]
        missed = trial["side"] is None
        trials.append(
            trial
            | {"number": i + 1, "onset": 2 + 6 * i, "block": block}
            | {"choice": None if missed else trial["pair"][trial["side"]]}
            | ({"outcome": None, "delay": None} if missed else {})
        )
    return trials


def one_row(t):
    """options = { columns = ["left", "right"] }
    missed = { choice = "n/a" }
    response_time = "rt"
    outcome_onset = "shown"
    block = "block"
    """
    row = {"onset": t["onset"], "left": t["pair"][0], "right": t["pair"][1], "rt": t["delay"]}
    shown = None if t["outcome"] is None else t["onset"] + 3
    yield row | {"choice": t["choice"], "reward": t["outcome"], "shown": shown, "block": t["block"]}


def coded_row(t):
    """options = { column = "pair", separator = "/" }
    choice = { column = "key", positions = [1, 2] }
    missed = { late = true }
    outcome = { column = "cost", scale = -0.01, missing = -99 }
    response_time = { column = "ms", scale = 0.001 }
    outcome_onset = { column = "wait", since = "response", missing = -99 }
    block = { column = "round", carry = true }
    leave_out = { pair = "rest" }
    """
    fed = t["outcome"] is not None
    yield {
        "onset": t["onset"],
        "pair": " / ".join(t["pair"]),
        "key": float((t["side"] or 0) + 1),
        "late": t["side"] is None,
        "cost": -100 * t["outcome"] if fed else -99,
        "ms": 1000 * (t["delay"] or 0),
        "wait": 3 - t["delay"] if fed else -99,
        "round": t["block"] if t["new_block"] else None,
    }
    yield {"onset": t["onset"] + 4, "pair": "rest"}


def two_rows(t):
    """trial = "n"
    options = { column = "image", extract = "{}_{}.png" }
    missed = { choice = "none" }
    response_time = "rt"
    outcome_onset = { column = "onset", rows = [{ reward = "*" }] }
    block = "block"
    """
    both = {"n": t["number"], "block": t["block"], "choice": t["choice"] or "none"}
    yield both | {"onset": t["onset"], "image": "_".join(t["pair"]) + ".png", "rt": t["delay"]}
    yield both | {"onset": t["onset"] + 3, "reward": t["outcome"]}
    yield {"onset": t["onset"] + 4}


def triggers(t):
    """trial = { starts = { code = "cue *" } }
    block = { starts = { code = "start" } }
    missed = { code = "too slow" }
    options = { column = "code", rows = { code = "cue *" }, extract = "cue {} {}" }
    choice = { column = "code", rows = { code = "key *" }, positions = ["* left", "* right"] }
    response_time = { column = "onset", rows = { code = "key *" }, since = "scan" }
    outcome_onset = { column = "onset", rows = { code = "fb *" } }
    [outcome]
    column = "code"
    rows = { code = "fb *" }
    extract = "fb {}"
    recode = { loss = -1, nothing = 0, "big win" = 2.5 }
    """
    if t["new_block"]:
        yield {"onset": t["onset"] - 1, "code": "start"}
    yield {"onset": t["onset"], "code": "CUE " + " ".join(t["pair"])}
    if t["choice"]:
        yield {"onset": t["onset"] + t["delay"], "code": f"Key  {['left', 'right'][t['side']]}"}
    else:
        yield {"onset": t["onset"] + 2, "code": "too slow"}
    if t["outcome"] is not None:
        yield {"onset": t["onset"] + 3, "code": f"FB {WORDS[t['outcome']]}"}


@pytest.mark.parametrize("shape", [one_row, coded_row, two_rows, triggers])
@settings(max_examples=20, derandomize=True, deadline=None, database=None)
@given(drawn=st.lists(TRIAL, max_size=12), random=st.randoms(use_true_random=False))
def test_any_shape_in_any_order_reads_back_as_the_same_trials(shape, drawn, random):
    """Each shape's docstring is its study file."""
    truth = completed(drawn)
    rows = [row for trial in truth for row in shape(trial)]
    random.shuffle(rows)
    names = sorted({name for row in rows for name in row})
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder), FILE, {name: [row.get(name) for row in rows] for name in names})
        trials = load(Path(folder), shape.__doc__)
    for column, key in {"trial": "number", "response_time": "delay"}.items():
        assert values(trials[column]) == pytest.approx([trial[key] for trial in truth])
    for key in ("choice", "outcome", "onset", "block"):
        assert values(trials[key]) == [trial[key] for trial in truth]
    assert values(trials["options"]) == ["|".join(sorted(trial["pair"])) for trial in truth]
    assert values(trials["outcome_onset"]) == [
        None if trial["outcome"] is None else trial["onset"] + 3 for trial in truth
    ]


@pytest.mark.parametrize("shape", [one_row, coded_row, two_rows, triggers])
@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(drawn=st.lists(TRIAL, max_size=4), random=st.randoms(use_true_random=False))
def test_a_damaged_table_gives_consistent_trials_or_a_message(shape, drawn, random):
    rows = [row for trial in completed(drawn) for row in shape(trial)]
    names = sorted({name for row in rows for name in row})
    for _ in range(random.randint(1, 3)):
        name, junk = random.choice(names), random.choice([None, "x", -99, 0, "1e999", "a|b", "/"])
        for row in random.sample(rows, random.choice([1, len(rows)])):
            row[name] = junk
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder), FILE, {name: [row.get(name) for row in rows] for name in names})
        try:
            trials = load(Path(folder), shape.__doc__)
        except DataError as error:
            assert "task." in str(error) or FILE in str(error)
            return
    for trial in trials.dropna(subset="choice").itertuples():
        assert trial.choice in trial.options.split("|")
    assert trials.loc[trials["choice"].isna(), "outcome"].isna().all()

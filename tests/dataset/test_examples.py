"""The study files in examples/, on the public datasets they describe."""

import re
import tomllib
from functools import cache

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from bids_app.dataset.raw import without_events
from bids_app.dataset.trials import load_trials
from bids_app.settings.study import load_study
from bids_app.settings.task import Task
from tests.dataset.studies import refusal
from tests.shared import REPOSITORY, shared


def example(name):
    return load_study(REPOSITORY / "examples" / f"{name}.toml").task


@cache
def trials_of(name):
    return load_trials(shared(f"data/{name}"), example(name))


def rows_of(name):
    sources = trials_of(name)["source"].unique()
    return pd.concat(pd.read_csv(shared(f"data/{name}/{source}"), sep="\t") for source in sources)


@pytest.mark.parametrize(
    ("name", "people", "count", "missed", "without_feedback", "options"),
    [
        ("ds005364", 95, 11_968, 105, 0, {"1|2"}),
        ("ds002543", 45, 13_174, 98, 0, {"A|B", "C|D", "E|F"}),
        ("ds004647", 44, 5_280, 0, 0, {"go|nogo"}),
        ("ds000222", 79, 10_112, 295, 0, {"1|2"}),
        ("ds004295", 26, 14_568, 0, 31, {"left|right"}),
        ("ds004315", 50, 11_997, 48, 0, {"A|B", "C|D", "E|F"}),
    ],
)
def test_examples_give_the_known_counts(name, people, count, missed, without_feedback, options):
    trials = trials_of(name)
    assert trials["participant_id"].nunique() == people
    assert len(trials) == count
    assert trials["choice"].isna().sum() == missed
    assert trials["outcome"].isna().sum() == missed + without_feedback
    assert set(trials["options"]) == options


def test_derived_outcome_onsets_agree_with_the_outcome_rows():
    trials, rows = trials_of("ds005364"), rows_of("ds005364")
    cues = (rows["value"] == 10).to_numpy()
    derived = trials["outcome_onset"].to_numpy()[cues.cumsum()[~cues] - 1]
    assert len(trials) - len(derived) == 118
    assert_allclose(derived, rows["onset"][~cues], atol=0.002)
    absences = without_events(shared("data/ds005364"), example("ds005364"))
    assert {"sub-074", "sub-100"} <= set(absences.people)


def test_trials_reproduce_the_authors_prediction_errors():
    learned, errors = {}, []
    rows = rows_of("ds002543")
    for trial, row in zip(trials_of("ds002543").itertuples(), rows.itertuples(), strict=True):
        if pd.notna(trial.choice):
            value = learned.get((trial.participant_id, trial.choice), 0.5)
            error = trial.outcome - value
            rate = row.alpha_gain if error > 0 else row.alpha_loss
            learned[trial.participant_id, trial.choice] = value + rate * error
            errors.append(error - row.RPE)
    assert_allclose(errors, 0, atol=0.002)


def test_sides_become_the_stimuli_with_the_designed_payoffs():
    rates = trials_of("ds004315").groupby("choice")["outcome"].mean()
    assert_allclose(rates[list("ABCDEF")], [0.8, 0.2, 0.7, 0.3, 0.6, 0.4], atol=0.05)


@pytest.mark.parametrize(
    ("name", "settings", "cause"),
    [
        ("ds005364", 'name="rl"\ntrial="nt"\nchoice="Resp"\noutcome="F"', "not be options: 3."),
        ("ds002543", 'name="RLlearningphase"\nchoice="Choice"\noutcome="Balance"', '"Pair"'),
    ],
)
def test_real_options_that_cannot_be_implied_are_asked_for(name, settings, cause):
    assert cause in refusal(shared(f"data/{name}"), settings)


def test_the_manual_has_every_key_and_its_examples_are_valid():
    manual = (REPOSITORY / "docs" / "events.md").read_text()
    studies = re.findall("```toml(.*?)```", manual, re.DOTALL)
    assert len([Task(**tomllib.loads(study)["task"]) for study in studies]) >= 5
    for table in [Task, *Task.model_json_schema()["$defs"].values()]:
        for key in table["properties"] if isinstance(table, dict) else table.model_fields:
            assert re.search(f"`{key}[` ]", manual), key

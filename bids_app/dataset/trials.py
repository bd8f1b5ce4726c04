"""From a raw BIDS dataset to the trial table."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from bids_app.dataset import trial_checks
from bids_app.dataset.cells import spellings
from bids_app.dataset.events import read_events
from bids_app.dataset.gathering import gather
from bids_app.dataset.implied_options import implied_options
from bids_app.dataset.options import read_choices
from bids_app.dataset.problems import Problems
from bids_app.dataset.raw import Run, wanted_runs
from bids_app.dataset.run_order import in_order_of_play
from bids_app.dataset.tables import read_table
from bids_app.dataset.trial_rows import TrialRows
from bids_app.dataset.trial_table import COLUMNS
from bids_app.settings.columns import Column, Number
from bids_app.settings.task import Task

SAMPLED_FILES = 20


def load_trials(bids_dir: Path, task: Task) -> pd.DataFrame:
    """Return the whole cohort's trial table, or raise one error that lists all its problems."""
    problems = Problems()
    runs = [run for run in wanted_runs(bids_dir, task, problems) if run.file]
    runs = in_order_of_play(bids_dir, runs, task, problems)
    rows = gather(read_events(bids_dir, runs, task, problems), task)

    trials = _identify(rows, runs).join(read_choices(rows, task))
    visit = trial_checks.visits(trials)
    trials["trial"] = visit.groupby(visit).cumcount() + 1
    trials["block"] = _blocks(rows, task, visit)
    for key, column in [("condition", task.condition), ("state", task.state)]:
        if column:
            trials[key] = _labels(rows, column, key)
    answered = rows.only(trials["choice"].notna())
    trials["outcome"] = answered.numbers(task.outcome, "outcome")
    if task.extreme:
        trials["extreme"] = _extreme(rows, task.extreme, trials["outcome"].notna())
    trials = trials.join(_times(rows, answered, task, trials["outcome"].notna()))
    extra = {name: rows.numbers(each, f"columns.{name}") for name, each in task.columns.items()}

    if task.options is None:
        sample = cache(lambda: _sampled_cells(bids_dir, trials))
        trials["options"] = implied_options(trials, sample, problems)
    trial_checks.check_length(trials, problems)
    if task.block:
        trial_checks.check_blocks(trials, problems)
    trial_checks.check_options(trials, task, problems)
    trial_checks.check_misses(trials, task, problems)
    trial_checks.check_times(trials, problems)
    trial_checks.check_outcomes(trials, task.outcome, problems)
    if problems:
        raise problems.error()
    own = trials[[name for name in COLUMNS if name in trials]]
    return own.join(pd.DataFrame(extra, own.index)).reset_index(drop=True)


def _identify(rows: TrialRows, runs: list[Run]) -> pd.DataFrame:
    """Return whose each trial is, and its file and line."""
    table = pd.DataFrame(
        {
            "participant_id": [run.participant_id for run in runs],
            "session": [run.entities.get("session") for run in runs],
            "run": [str(run.entities["run"]) if "run" in run.entities else None for run in runs],
            "source": [run.source for run in runs],
        },
        dtype="str",
    ).dropna(axis="columns", how="all")
    places = rows.places
    return table.iloc[places["run"]].set_axis(places.index).join(places[["file", "line"]])


def _labels(rows: TrialRows, column: Column, key: str) -> pd.Series:
    """Read a label that every trial must have."""
    labels = rows.labels(column, key)
    rows.events.problems.add_rows(
        f"task.{key} is n/a on a trial. Fill it in, or add the row to task.leave_out. "
        "If it is written once for several trials, give it carry = true.",
        rows.places[labels.isna()],
    )
    return labels.map(spellings(labels, column.recode.values())).astype("str")


def _blocks(rows: TrialRows, task: Task, visit: pd.Series) -> pd.Series:
    marks = pd.DataFrame({"visit": visit})
    if task.reset_each_run:
        marks["run"] = rows.places["run"]
    if task.block and task.block.starts:
        marks["block"] = rows.events.select(task.block.starts, "block.starts").cumsum()
    elif task.block:
        marks["block"] = _labels(rows, task.block, "block")
    return marks.ne(marks.shift()).any(axis="columns").groupby(visit).cumsum()


def _extreme(rows: TrialRows, column: Number, fed: pd.Series) -> pd.Series:
    if not column.recode:
        truth = {"1": "1", "0": "0", "true": "1", "false": "0"}
        column = column.model_copy(update={"recode": truth})
    flags = rows.only(fed).numbers(column, "extreme").reindex(fed.index).where(fed, 0)
    rows.events.problems.add_rows(
        "task.extreme must be 0 or 1 on each trial with an outcome. Give it a recode.",
        rows.places[~flags.isin([0, 1])],
        flags,
    )
    return (flags == 1).astype(int)


def _times(rows: TrialRows, answered: TrialRows, task: Task, fed: pd.Series) -> pd.DataFrame:
    """Return the five times of each trial, in seconds."""
    times = pd.DataFrame(np.nan, rows.places.index, list(trial_checks.LONGEST))
    cue = task.onset or Number(column="onset")
    first_rows = TrialRows(rows.events, rows.trial.drop_duplicates())
    cue_rows = first_rows if cue.column == "onset" and not (cue.rows or cue.take) else rows
    times["onset"] = cue_rows.numbers(cue, "onset")
    if task.duration:
        times["duration"] = rows.numbers(task.duration, "duration")
    elif duration := _duration_beside(cue):
        times["duration"] = cue_rows.numbers(duration, "duration")

    origins = {"scan": 0, "cue": times["onset"]}
    if response := task.response_time:
        times["response_time"] = answered.numbers(response, "response_time")
        if response.since == "scan":
            times["response_time"] -= times["onset"]
        origins["response"] = times["onset"] + times["response_time"]
    if outcome := task.outcome_onset:
        onset = rows.numbers(outcome, "outcome_onset") + origins[outcome.since]
        # Where nothing was shown, logs often have 0 or -99 for its time.
        times["outcome_onset"] = onset.where(fed | (onset > times["onset"]))
    duration = task.outcome_duration
    if outcome and outcome.rows:
        duration = duration or _duration_beside(outcome)
    if duration:
        shown = rows.only(fed | times["outcome_onset"].notna())
        times["outcome_duration"] = shown.numbers(duration, "outcome_duration")
    return times


def _duration_beside(onset: Number) -> Number | None:
    """BIDS's duration is that of the event at the row's own onset, and of no other."""
    if onset.column != "onset" or onset.plus or onset.minus:
        return None
    return Number(column="duration", rows=onset.rows, take=onset.take)


def _sampled_cells(bids_dir: Path, trials: pd.DataFrame) -> pd.DataFrame:
    """Return every column of the first row of each trial, for some of the files."""
    files = trials["file"].unique()
    lines = trials.groupby("file")["line"]
    return pd.concat(
        read_table(bids_dir / file).reindex(lines.get_group(file)).set_axis(lines.groups[file])
        for file in files[:: max(1, len(files) // SAMPLED_FILES)]
    )

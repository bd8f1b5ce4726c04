"""Which rows are read, and which of them form each trial."""

import numpy as np
import pandas as pd

from bids_app.dataset.cells import fits, identity
from bids_app.dataset.events import Events
from bids_app.dataset.trial_rows import TrialRows
from bids_app.settings.columns import Column
from bids_app.settings.task import Phase, Task


def gather(events: Events, task: Task) -> TrialRows:
    """Leave out what is not wanted, and form trials from the rest."""
    places = events.places
    kept = ~events.select(task.leave_out, "leave_out")
    if task.keep:
        kept &= events.select(task.keep, "keep")
    for phase in task.leave_out_phases:
        kept &= ~_during(phase, events)
    row, loose = places.index.to_series(), kept.copy()
    if task.trial is None:
        trial = row[kept]
    elif task.trial.starts:
        starts = events.select(task.trial.starts, "trial.starts")
        trial = row.where(starts).groupby(places["run"]).ffill().dropna().astype(int)
        # The rest of a trial goes with its first row, and does not join the trial before.
        trial = trial[kept[trial.index] & kept[trial].to_numpy()]
        loose &= ~starts.groupby(places["run"]).cummax()
    else:
        keys = [
            events.convert(events.cells[name][kept], identity, "") for name in task.trial.columns
        ]
        numbered = pd.concat([places["run"], *keys], axis=1, join="inner", ignore_index=True)
        trial = row[numbered.index].groupby([numbered[i] for i in numbered]).transform("min")
    rows = TrialRows(events, trial)
    _check_loose_rows(events, loose & ~row.isin(trial.index), task)
    _check_runs(rows, kept, task)
    return rows


def _during(phase: Phase, events: Events) -> pd.Series:
    inside = pd.Series(np.nan, events.places.index)
    inside[events.select(phase.starts, "leave_out_phases.starts")] = 1
    inside[events.select(phase.ends, "leave_out_phases.ends")] = 0
    inside = inside.groupby(events.places["run"]).ffill().fillna(0 if phase.starts else 1) == 1
    if phase.ends:
        last = ~events.places["run"].duplicated(keep="last")
        events.problems.add_rows(
            "A phase of task.leave_out_phases has not ended by the last row. "
            "Add its marker, or list the run in task.leave_out_files.",
            events.places[inside & last],
        )
    return inside


def _check_loose_rows(events: Events, loose: pd.Series, task: Task) -> None:
    """Refuse to pass over a row that was meant as a choice or outcome but is part of no trial."""
    fields: dict[str, Column] = {"A choice": task.choice}
    # Where triggers start trials, an outcome before the first has only lost its own trigger.
    if task.trial and task.trial.columns:
        fields["An outcome"] = task.outcome
    for what, field in fields.items():
        if field.column:
            own = loose & events.select(field.rows) if field.rows else loose
            texts = events.cells[field.column][own].dropna()
            meant = [not fits(text, field.missing) for text in texts]
            events.problems.add_rows(
                f"{what} belongs to no trial. Check task.trial, or add the row to task.leave_out.",
                events.places.loc[texts.index[meant]],
                texts,
            )


def _check_runs(rows: TrialRows, kept: pd.Series, task: Task) -> None:
    places, problems = rows.events.places, rows.events.problems
    timed = rows.places if task.trial and task.trial.columns else places.loc[rows.trial.index]
    problems.add_rows(
        "A row has no onset in a file that is not sorted by onset, so its place is unknown. "
        "Give it an onset, or sort the file.",
        timed[timed["unsorted"] & timed["time"].isna()],
    )
    for file in places.loc[kept & ~places["run"].isin(rows.places["run"]), "file"].unique():
        problems.add(
            "No trial was found. Check task.trial, or list the run in task.leave_out_files.", file
        )
    if rows.trial.empty:
        problems.add("No trials are left. Check task.trial, task.keep and task.leave_out.")
        raise problems.error()

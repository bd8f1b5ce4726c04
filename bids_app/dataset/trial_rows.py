"""Rows gathered into trials, and one value read from each trial's rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bids_app.dataset.cells import NOT_AVAILABLE, CellError, fits, identity, meanings, number, tidy
from bids_app.dataset.events import Events
from bids_app.settings.columns import Column, Number, Rows
from bids_app.settings.task import Phase, Task

Parser = Callable[[list[str]], Any]


@dataclass(frozen=True)
class TrialRows:
    """Trials are known by the index of their first row, and so are all the values returned."""

    events: Events
    kept: pd.Series
    """Whether each row is read at all."""
    trial: pd.Series
    """The trial of each row that is part of one."""

    @property
    def places(self) -> pd.DataFrame:
        return self.events.places.loc[self.trial.unique()]

    def only(self, trials: pd.Series) -> "TrialRows":
        """Narrow to the marked trials, so that cells of the others are not even looked at."""
        narrowed = self.trial[self.trial.isin(trials.index[trials])]
        return TrialRows(self.events, self.kept, narrowed)

    def having(self, rows: Rows) -> pd.Series:
        """Mark the trials that have such a row."""
        return self.events.select(rows)[self.trial.index].groupby(self.trial).any()

    def labels(self, column: Column, key: str) -> pd.Series:
        return self.read(column, key, lambda parts: tidy(parts[0])).astype("str")

    def numbers(self, column: Number, key: str) -> pd.Series:
        def read(term: Number) -> pd.Series:
            return self.read(term, key, lambda parts: number(parts[0])).astype(float)

        total = read(column)
        for name, sign in [(column.plus, 1), (column.minus, -1)]:
            if name:
                plain = {"column": name, "value": None, "extract": None, "recode": {}}
                total += sign * read(column.model_copy(update=plain))
        return total * column.scale + 0.0

    def read(self, column: Column, key: str, parse: Parser) -> pd.Series:
        """Return each trial's value, or NaN. `parse` gets what a cell says after recoding."""
        events = self.events
        subject = f"task.{key}" + (f' (column "{column.column}")' if column.column else "")
        wanted = self.kept & events.select(column.rows, f"{key}.rows") if column.rows else self.kept
        texts = (
            events.cells[column.column] if column.column else pd.Series(column.value, wanted.index)
        )
        if not column.carry:
            wanted = wanted & wanted.index.isin(self.trial.index)
        values = events.convert(
            texts[wanted],
            lambda text: parse(parts) if (parts := meanings(text, column)) else None,
            subject,
        )
        trials = self.trial.unique()
        if column.carry:
            found = values.reindex(wanted.index).groupby(events.places["run"]).ffill()[trials]
        else:
            found = self._one_a_trial(values, column, subject).reindex(trials)
        for code, meaning in column.recode.items():
            if fits(None, [code]) and meaning.lower() != NOT_AVAILABLE:
                try:
                    default = parse([meaning])
                except CellError as error:
                    events.problems.add(f'task.{key}.recode: "{meaning}" {error}')
                else:
                    blank = found.isna() & ~found.index.isin(
                        self.trial.reindex(texts[wanted].dropna().index)
                    )
                    found[blank] = pd.Series(
                        [default] * blank.sum(), found.index[blank], dtype=object
                    )
        return found

    def _one_a_trial(self, values: pd.Series, column: Column, subject: str) -> pd.Series:
        trial = self.trial[values.index]
        chosen = ~trial.duplicated(keep=column.take or "first")
        found = values[chosen].set_axis(trial[chosen])
        if not column.take and not chosen.all():
            others, firsts = values[~chosen], found[trial[~chosen]].to_numpy()
            differs = [
                a != b and str(a).casefold() != str(b).casefold()
                for a, b in zip(others, firsts, strict=True)
            ]
            self.events.problems.add_rows(
                f"{subject} has several values in one trial. Check task.trial, "
                "or say which to read with rows or take.",
                self.events.places.loc[others.index[differs]],
                others,
            )
        return found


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
    rows = TrialRows(events, kept, trial)
    _check_loose_rows(events, loose & ~row.isin(trial.index), task)
    _check_runs(rows, task)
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
    """Refuse to pass over a row that was meant as a choice but is part of no trial."""
    if task.choice.rows:
        loose = loose & events.select(task.choice.rows)
    if task.choice.column:
        choices = events.cells[task.choice.column][loose].dropna()
        meant = [not fits(text, task.choice.missing) for text in choices]
        events.problems.add_rows(
            "A choice belongs to no trial. Check task.trial, or add the row to task.leave_out.",
            events.places.loc[choices.index[meant]],
            choices,
        )


def _check_runs(rows: TrialRows, task: Task) -> None:
    places, problems = rows.events.places, rows.events.problems
    timed = rows.places if task.trial and task.trial.columns else places.loc[rows.trial.index]
    problems.add_rows(
        "A row has no onset in a file that is not sorted by onset, so its place is unknown. "
        "Give it an onset, or sort the file.",
        timed[timed["unsorted"] & timed["time"].isna()],
    )
    for file in places.loc[rows.kept & ~places["run"].isin(rows.places["run"]), "file"].unique():
        problems.add(
            "No trial was found. Check task.trial, or list the run in task.leave_out_files.", file
        )
    if rows.trial.empty:
        problems.add("No trials are left. Check task.trial, task.keep and task.leave_out.")
        raise problems.error()

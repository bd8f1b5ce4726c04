"""The rows of all of a cohort's events files, as one table of text."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bids_app.dataset.cells import MISSING_CODES, CellError, fits, number
from bids_app.dataset.problems import Problems
from bids_app.dataset.raw import Run
from bids_app.dataset.tables import Cells, read_cells
from bids_app.errors import DataError, listing
from bids_app.settings.columns import Rows
from bids_app.settings.task import Task

MOST_ROWS = 200_000


@dataclass(frozen=True)
class Events:
    """Rows in order of play. Both tables have the same RangeIndex."""

    places: pd.DataFrame
    """Each row's `run` (a position in the list of runs), `file`, `line` and `time`."""
    cells: pd.DataFrame
    """The columns that the study file names, under those names."""
    problems: Problems

    def select(self, rows: Rows, key: str | None = None) -> pd.Series:
        """Mark the rows that fit. Given the setting's key, a selector that fits none is a fault."""
        selected = pd.Series(False, self.cells.index)
        for selector in rows:
            fitting = pd.Series(True, self.cells.index)
            for name, patterns in selector.items():
                codes, texts = pd.factorize(self.cells[name])
                fitting &= np.array([fits(text, patterns) for text in [*texts, None]])[codes]
            if key and not fitting.any():
                seen = (
                    f"{name} has: {listing(self.cells[name].dropna().unique())}."
                    for name in selector
                )
                self.problems.add(f"task.{key} fits no row. Correct or remove it. {' '.join(seen)}")
            selected |= fitting
        return selected

    def convert(self, texts: pd.Series, meaning: Callable[[str], Any], subject: str) -> pd.Series:
        """Return the meanings of the cells that have one, and report those that are faulty."""
        codes, distinct = pd.factorize(texts)
        values = np.full(len(distinct) + 1, None)
        faults: dict[str, list[int]] = {}
        for code, text in enumerate(distinct):
            try:
                values[code] = meaning(text)
            except CellError as error:
                faults.setdefault(str(error), []).append(code)
        for fault, faulty in faults.items():
            places = self.places.loc[texts.index[np.isin(codes, faulty)]]
            self.problems.add_rows(f"{subject} {fault}", places, texts)
        return pd.Series(values[codes], texts.index, dtype=object).dropna()


def read_events(bids_dir: Path, runs: list[Run], task: Task, problems: Problems) -> Events:
    """Read the runs' files, passing over those that have problems, and sort each by onset."""
    needs = _needed_columns(task)
    columns: dict[str, list[str | None]] = {name: [] for name in needs}
    places: dict[str, list] = {"run": [], "file": [], "line": []}
    for position, run in enumerate(runs):
        file = run.file or run.source
        try:
            cells = read_cells(bids_dir / file)
        except DataError as error:
            problems.add(str(error))
            continue
        if (names := _match_header(cells, needs, file, problems)) is None:
            continue
        count = len(cells.lines)
        for name, written in names.items():
            columns[name] += cells.column(written) if written else [None] * count
        places["run"] += [position] * count
        places["file"] += [file] * count
        places["line"] += cells.lines
    if not places["line"]:
        if not problems:
            problems.add("No events files are left to read. Check task.leave_out_files.")
        raise problems.error()
    table = pd.DataFrame(columns, dtype=object)
    return _in_time_order(Events(pd.DataFrame(places), table, problems), task)


def _needed_columns(task: Task) -> dict[str, str | None]:
    """Return the columns to read, each with the setting that requires it, if one does."""
    selectors = {"missed": task.missed, "keep": task.keep, "leave_out": task.leave_out}
    selectors["leave_out_phases"] = sum((p.starts + p.ends for p in task.leave_out_phases), ())
    selectors["trial"] = task.trial.starts if task.trial else ()
    selectors["block.starts"] = task.block.starts if task.block else ()
    optional = ["duration"]
    required: dict[str, Iterable[str]] = {"trial": task.trial.columns if task.trial else ()}
    for key, reading in task.readings().items():
        selectors[f"{key}.rows"] = reading.rows
        optional += reading.named_columns()
        required[key] = [] if reading.optional else reading.named_columns()
    for key, rows in selectors.items():
        required[key] = [*required.get(key, ()), *(name for each in rows for name in each)]
    remedies = {name: f"Correct task.{key}." for key, names in required.items() for name in names}
    return dict.fromkeys(optional) | remedies | {"onset": "BIDS requires it; its cells may be n/a."}


def _match_header(
    cells: Cells, needs: dict[str, str | None], file: str, problems: Problems
) -> dict[str, str | None] | None:
    """Return the file's spelling of each needed column, or None if the file cannot be used."""
    if not 0 < len(cells.rows) <= MOST_ROWS:
        problems.add(
            f"An events file must have from 1 to {MOST_ROWS:,} rows. "
            "Correct it, or list it in task.leave_out_files.",
            file,
        )
        return None
    names: dict[str, str | None] = {}
    for name, remedy in needs.items():
        alike = [written for written in cells.header if written.casefold() == name.casefold()]
        if name in alike or len(alike) == 1:
            names[name] = name if name in alike else alike[0]
        elif alike:
            problems.add(f'"{name}" could be {listing(alike)}. Spell it as one of them.', file)
        elif remedy:
            has = listing(cells.header, most=40)
            problems.add(f'There is no column "{name}". {remedy} The columns are: {has}.', file)
        else:
            names[name] = None
    return names if len(names) == len(needs) else None


def _in_time_order(events: Events, task: Task) -> Events:
    """Sort rows by onset. One without an onset stays behind the row above it."""
    codes = task.onset.missing if task.onset else ()

    def seconds(text: str) -> float | None:
        if fits(text, codes):
            return None
        if (value := number(text)) < 0 and value in MISSING_CODES:
            raise CellError("looks like a code for n/a. List it in task.onset.missing.")
        return value

    time = events.convert(events.cells["onset"], seconds, 'The column "onset"').astype(float)
    places = events.places.assign(time=time)
    filled = places.groupby("run")["time"].ffill().fillna(-np.inf)
    places["unsorted"] = (
        (filled.groupby(places["run"]).diff() < 0).groupby(places["run"]).transform("any")
    )
    # A marker applies to a trial at its own onset, whichever of the two the file lists first.
    markers = task.block.starts if task.block else ()
    markers += sum((field.rows for field in task.readings().values() if field.carry), ())
    order = np.lexsort([~events.select(markers), filled, places["run"]])
    return Events(
        places.iloc[order].reset_index(drop=True),
        events.cells.iloc[order].reset_index(drop=True),
        events.problems,
    )

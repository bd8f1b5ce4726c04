"""One value for each trial, read from its rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from bids_app.dataset.cells import NOT_AVAILABLE, CellError, fits, meanings, number, tidy
from bids_app.dataset.events import Events
from bids_app.settings.columns import Column, Number, Rows

YES, NO = ["1", "true", "yes", "t", "y"], ["0", "false", "no", "f", "n", NOT_AVAILABLE]
Parser = Callable[[list[str]], Any]


@dataclass(frozen=True)
class TrialRows:
    """Trials are known by the index of their first row, and so are all the values returned."""

    events: Events
    trial: pd.Series
    """The trial of each row that is part of one."""

    @property
    def places(self) -> pd.DataFrame:
        return self.events.places.loc[self.trial.unique()]

    def only(self, trials: pd.Series) -> "TrialRows":
        """Narrow to the marked trials, so that cells of the others are not even looked at."""
        narrowed = self.trial[self.trial.isin(trials.index[trials])]
        return TrialRows(self.events, narrowed)

    def having(self, rows: Rows, key: str) -> pd.Series:
        """Mark the trials that have such a row.

        There may be none, but a flag that is sometimes raised and never fits is misspelt.
        """
        flags = (self.events.cells[name].drop_duplicates() for each in rows for name in each)
        raised = any(map(_is_raised, flags))
        selected = self.events.select(rows, key if raised else None)
        return selected[self.trial.index].groupby(self.trial).any()

    def labels(self, column: Column, key: str) -> pd.Series:
        return self.read(column, key, lambda parts: tidy(parts[0])).astype("str")

    def numbers(self, column: Number, key: str) -> pd.Series:
        def read(term: Number) -> pd.Series:
            return self.read(term, key, lambda parts: number(parts[0])).astype(float)

        total = read(column)
        for name, sign in [(column.plus, 1), (column.minus, -1)]:
            if name:
                plain: dict[str, Any] = {
                    "column": name,
                    "value": None,
                    "extract": None,
                    "recode": {},
                }
                total += sign * read(column.model_copy(update=plain))
        return total * column.scale + 0.0

    def read(self, column: Column, key: str, parse: Parser) -> pd.Series:
        """Return each trial's value, or NaN. `parse` gets what a cell says after recoding."""
        events, trials = self.events, self.trial.unique()
        subject = f"task.{key}" + (f' (column "{column.column}")' if column.column else "")
        rows = events.places.index
        texts = events.cells[column.column] if column.column else pd.Series(column.value, rows)
        if column.rows:
            texts = texts[events.select(column.rows, f"{key}.rows")]
        # A value that is carried may stand on a marker row, which is part of no trial.
        texts = texts.dropna() if column.carry else texts.reindex(self.trial.index).dropna()
        values = events.convert(
            texts, lambda text: parse(parts) if (parts := meanings(text, column)) else None, subject
        )
        if column.carry:
            found = values.reindex(rows).groupby(events.places["run"]).ffill()[trials]
        else:
            found = self._one_a_trial(values, column, subject).reindex(trials)
        blank = found.isna() & ~found.index.isin(self.trial.reindex(texts.index))
        if (default := self._meaning_of_blank(column, key, parse)) is not None:
            found[blank] = pd.Series([default] * blank.sum(), found.index[blank], dtype=object)
        return found

    def _meaning_of_blank(self, column: Column, key: str, parse: Parser) -> Any:
        for code, meaning in column.recode.items():
            if fits(None, [code]) and meaning.lower() != NOT_AVAILABLE:
                try:
                    return parse([meaning])
                except CellError as error:
                    self.events.problems.add(f'task.{key}.recode: "{meaning}" {error}')
        return None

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


def _is_raised(values: pd.Series) -> bool:
    """Tell whether a column's distinct values are those of a flag that is sometimes set."""
    yes, no = ([fits(text, meaning) for text in values] for meaning in (YES, NO))
    return any(yes) and any(no) and sum(yes) + sum(no) == len(values)

"""What is known of each person: participants.tsv, sessions tables and phenotype/.

Rows are joined by identifier. A column measured by session, such as `bdi`, is also offered for
each session, as `bdi_pre`; a phenotype column is also offered under its table's name, as
`bdi_total` for `total` in phenotype/bdi.tsv. A table's faults matter only if it is used.
"""

from collections import UserDict, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from bids_app.dataset.cells import spellings
from bids_app.dataset.tables import read_table
from bids_app.errors import DataError, UsageError, listing, suggestion

KEYS = ["participant_id", "session_id"]


@dataclass(frozen=True)
class _Column:
    place: str
    rows: pd.DataFrame
    name: str
    session: str | None = None

    def values(self, session: str | None, place: str) -> pd.Series:
        """Return the values that are not missing, by participant."""
        keys = [key for key in KEYS if key in self.rows]
        if (repeated := self.rows[self.rows.duplicated(keys)]).size:
            who = listing(dict.fromkeys(repeated[keys].fillna("n/a").agg(" ".join, axis=1)))
            raise DataError(
                f"{self.place} has several rows for {who}. Keep one row a person, or tell "
                "visits apart by a session_id column."
            )
        rows = self.rows.dropna(subset=self.name)
        if "session_id" in rows and rows["session_id"].notna().any():
            sessions = list(rows["session_id"].dropna().unique())
            if len({label.lower() for label in sessions}) < len(sessions):
                raise DataError(
                    f"{self.place} has the sessions {listing(sessions)}. Spell each in one way."
                )
            wanted = self.session or session or (sessions[0] if len(sessions) == 1 else None)
            if wanted not in sessions:
                why = f'has no value in session "{wanted}"' if wanted else "differs by session"
                raise UsageError(
                    f'{place}: "{self.name}" in {self.place} {why}. '
                    f"Name one of: {listing(f'{self.name}_{label}' for label in sessions)}."
                )
            rows = rows[rows["session_id"] == wanted]
        cells = rows.set_index("participant_id")[self.name]
        return cells.map(spellings(cells)).astype("str")


class _Columns(UserDict[str, list[_Column]]):
    """Columns by name, in any letter case unless two differ by that alone."""

    def _spelt(self, name: object) -> str | None:
        alike = [known for known in self.data if known.lower() == str(name).lower()]
        return str(name) if name in alike else alike[0] if len(alike) == 1 else None

    def __contains__(self, name: object) -> bool:
        return self._spelt(name) is not None

    def __getitem__(self, name: str) -> list[_Column]:
        return self.data[self._spelt(name) or name]


@dataclass(frozen=True)
class Participants:
    """The columns of a dataset's tables of people."""

    columns: _Columns
    faults: list[str]

    def table(
        self, names: Iterable[str], people: Iterable[str], session: str | None, place: str
    ) -> pd.DataFrame:
        """Return columns as text, one row for each of `people`; NaN where a value is missing.

        `session` picks the values of columns measured by session; `place` starts any message.
        """
        index = pd.Index(people, name="participant_id")
        return pd.DataFrame(
            {name: self._column(name, session, place).reindex(index) for name in names}, index
        )

    def _column(self, name: str, session: str | None, place: str) -> pd.Series:
        if name not in self.columns:
            remedy = (
                suggestion(name, self.columns) if self.columns else "Add it, or mend its table."
            )
            raise UsageError(
                "\n".join([*self.faults, ""])
                + f'{place}: there is no column "{name}" in participants.tsv, the sessions tables '
                f"or phenotype/. {remedy}"
            )
        found = self.columns[name]
        first, *others = (column.values(session, place) for column in found)
        if any(other.to_dict() != first.to_dict() for other in others):
            raise DataError(
                f'{place}: "{name}" has different values in '
                f"{listing((column.place for column in found), separator=' and ')}. Rename one, "
                f"or put a phenotype table's name before it, as in TABLE_{name}."
            )
        return first


def read_participants(bids_dir: Path) -> Participants:
    """Read every table of people in a raw dataset."""
    visits = sorted(bids_dir.glob("sub-*/sub-*_sessions.tsv"))
    groups = [
        ("participants.tsv", list(bids_dir.glob("participants.tsv")), ""),
        ("sub-*/sub-*_sessions.tsv", visits, ""),
        *(
            (f"phenotype/{path.name}", [path], f"{path.stem}_")
            for path in sorted(bids_dir.glob("phenotype/[!.]*.tsv"))
        ),
    ]
    columns, faults = defaultdict(list), []
    for place, paths, prefix in groups:
        try:
            tables = [_read(path, of_one_person=paths is visits) for path in paths]
        except DataError as fault:
            faults.append(str(fault))
            continue
        if tables:
            for name, column in _offers(place, pd.concat(tables, ignore_index=True), prefix):
                columns[name].append(column)
    return Participants(_Columns(columns), faults)


def _read(path: Path, of_one_person: bool) -> pd.DataFrame:
    rows = read_table(path).rename(
        columns=lambda name: name.lower() if name.lower() in KEYS else name
    )
    if of_one_person:
        rows["participant_id"] = path.parent.name
    if (key := KEYS[of_one_person]) not in rows:
        raise DataError(f"{path} has no column {key}, so it cannot be used. Add that column.")
    if (unnamed := rows.index[rows[key].isna()]).size:
        raise DataError(f"{path} has no {key} on line {listing(unnamed)}. Fill it in.")
    rows["participant_id"] = "sub-" + rows["participant_id"].str.replace(
        "(?i)^sub-", "", regex=True
    )
    if "session_id" in rows:
        rows["session_id"] = rows["session_id"].str.replace("(?i)^ses-", "", regex=True)
    return rows


def _offers(place: str, rows: pd.DataFrame, prefix: str) -> Iterable[tuple[str, _Column]]:
    """Yield each name by which a table's columns can be asked for."""
    sessions = rows["session_id"].dropna().unique() if "session_id" in rows else []
    for name in rows.columns.drop("session_id", errors="ignore"):
        if name == "participant_id":
            continue
        for alias in dict.fromkeys([name, prefix + name]):
            yield alias, _Column(place, rows, name)
            for session in sessions:
                yield f"{alias}_{session}", _Column(place, rows, name, session)

"""A dataset's problems, gathered so that one message reports them all."""

from collections import defaultdict

import pandas as pd

from bids_app.errors import DataError, listing

MOST_FILES_SHOWN = 50
INDENT = "\n  "


class Problems:
    """Each cause is told once, above the files and lines that have it."""

    def __init__(self) -> None:
        self._places: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))

    def __bool__(self) -> bool:
        return bool(self._places)

    def add(self, message: str, file: str | None = None, detail: str | None = None) -> None:
        files = self._places[message]
        if file:
            files[file].extend([detail] if detail else [])

    def add_rows(self, message: str, rows: pd.DataFrame, values: pd.Series | None = None) -> None:
        """Record a problem in any `rows`, which have a file and a line, and show their values."""
        shown = [None] * len(rows) if values is None else values.loc[rows.index]
        for file, line, value in zip(rows["file"], rows["line"], shown, strict=True):
            self.add(
                message, file, f"line {line}" + ("" if pd.isna(value) else f" ({value!r:.60})")
            )

    def error(self) -> DataError:
        paragraphs = []
        for message, files in self._places.items():
            places = [
                f"{file}: {listing(details, most=6)}" if details else file
                for file, details in files.items()
            ]
            paragraphs.append(
                f"{message}{INDENT}{listing(places, MOST_FILES_SHOWN, INDENT)}".strip()
            )
        return DataError("\n".join(paragraphs))

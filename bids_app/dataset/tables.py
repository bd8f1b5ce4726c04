"""Tab-separated tables, read as text."""

from pathlib import Path

import pandas as pd

from bids_app.errors import DataError

MISSING = ["", "n/a", "na", "nan", "#n/a"]


def read_table(path: Path) -> pd.DataFrame:
    """Return a table's cells as trimmed text, missing ones as NaN, indexed by line number."""
    try:
        cells = pd.read_csv(
            path, sep="\t", dtype=str, na_filter=False, skip_blank_lines=False, encoding="utf-8-sig"
        )
    except (UnicodeDecodeError, pd.errors.ParserError, pd.errors.EmptyDataError) as error:
        raise DataError(
            f"{path} cannot be read: {str(error).strip()}. Save it as tab-separated UTF-8 text."
        ) from None
    cells = cells.rename(columns=str.strip).apply(lambda column: column.str.strip())
    cells.index += 2
    return cells.mask(cells.apply(lambda column: column.str.lower().isin(MISSING))).dropna(
        how="all"
    )

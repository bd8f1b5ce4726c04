"""What the text of a cell means.

Letter case, spacing and the spelling of a number (1, 1.0) carry no meaning. In a pattern, * stands
for any text, {} for a part to extract, and everything else for itself.
"""

import math
import re
import unicodedata
from collections.abc import Iterable
from functools import cache

import pandas as pd

from bids_app.settings.columns import Column

NOT_AVAILABLE = "n/a"
NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,3})?")
MISSING_CODES = [-99, -999, -9999, 999, 9999]
"""Numbers that labs write for n/a. They are never taken as such, only asked about."""


class CellError(ValueError):
    """A cell cannot be understood. The message completes "task.KEY ..."."""


def tidy(text: str) -> str:
    """Return text with single spaces, and a number in its shortest form."""
    # Longer strings of digits are identifiers, which floats would confuse.
    if NUMBER.fullmatch(text) and abs(float(text)) < 1e15:
        return repr(float(text) + 0.0).removesuffix(".0")
    return _plain(text)


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", " ".join(text.split()))


def identity(text: str) -> str:
    """Return what all spellings of a value have in common."""
    return tidy(text).casefold()


@cache
def _expression(pattern: str) -> re.Pattern[str]:
    wildcards = {"*": ".*?", "{}": "(.+?)"}
    parts = re.split(r"(\*|\{\})", re.sub(r"\*+", "*", _plain(pattern)))
    return re.compile("".join(wildcards.get(part, re.escape(part)) for part in parts), re.I)


def fits(text: str | None, patterns: Iterable[str]) -> bool:
    """Say whether a cell is one of the values or patterns. Only "n/a" fits a missing cell."""
    if text is None:
        return NOT_AVAILABLE in map(identity, patterns)
    return any(
        _expression(pattern).fullmatch(_plain(text))
        if "*" in pattern
        else identity(pattern) == identity(text)
        for pattern in patterns
    )


def meanings(text: str, column: Column) -> list[str]:
    """Return what a cell says after extraction and recoding: nothing if it is a code for n/a."""
    if fits(text, column.missing):
        return []
    parts = [text]
    if column.extract:
        if not (match := _expression(column.extract).fullmatch(_plain(text))):
            raise CellError(
                f'does not have the form "{column.extract}". Correct its extract, '
                "or say which rows to read."
            )
        parts = [part.strip() for part in match.groups()]
    if column.recode:
        parts = [_recoded(part, column.recode) for part in parts]
    return [part for part in parts if part.lower() != NOT_AVAILABLE]


def _recoded(text: str, recode: dict[str, str]) -> str:
    fitting = [code for code in recode if fits(text, [code])]
    found = {recode[code] for code in [code for code in fitting if "*" not in code] or fitting}
    if not found:
        raise CellError("has a value that its recode does not cover. Add it there or to missing.")
    if len(found) > 1:
        raise CellError("has a value that fits several keys of its recode. Make them distinct.")
    return found.pop()


def number(text: str) -> float:
    if NUMBER.fullmatch(text) and math.isfinite(value := float(text)):
        return value
    if NUMBER.fullmatch(text.replace(",", "")) and "," in text:
        raise CellError(
            "has a comma in a number. Save the file with decimal points and no thousands marks."
        )
    raise CellError("is not a number. Correct the cell, or give the field a recode or missing.")


def spellings(labels: pd.Series, declared: Iterable[str] = ()) -> dict[str, str]:
    """Map each label to one spelling of it: the study file's, or else the commonest."""
    counts = labels.value_counts().sort_index().sort_values(kind="stable", ascending=False)
    preferred: dict[str, str] = {}
    for text in [*declared, *counts.index]:
        preferred.setdefault(identity(text), text)
    return {text: preferred[identity(text)] for text in counts.index}

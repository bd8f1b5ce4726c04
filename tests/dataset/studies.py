"""Small raw datasets for the tests of reading."""

import tomllib

import pytest

from bids_app.dataset.trials import load_trials
from bids_app.errors import DataError
from bids_app.settings.task import Task

FILE = "sub-01/func/sub-01_task-t_events.tsv"


def write(root, name, table):
    """Write text as it is, or a dictionary of columns with onsets added."""
    if isinstance(table, dict):
        count = len(next(iter(table.values())))
        table = {"onset": range(0, 5 * count, 5)} | table
        rows = [table, *zip(*table.values(), strict=True)]
        table = "".join(
            "\t".join("n/a" if cell is None else str(cell) for cell in row) + "\n" for row in rows
        )
    path = root / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(table.encode())
    return path


def write_people(root, *tables):
    for person, table in enumerate(tables, 1):
        write(root, FILE.replace("01", f"{person:02}"), table)


def task(settings=""):
    return Task(**{"name": "t", "choice": "choice", "outcome": "reward"} | tomllib.loads(settings))


def load(root, settings=""):
    return load_trials(root, task(settings))


def refusal(root, settings=""):
    with pytest.raises(DataError) as caught:
        load(root, settings)
    return str(caught.value)


def values(column):
    """Return a column as a list, with None for n/a."""
    return column.astype(object).where(column.notna(), None).tolist()

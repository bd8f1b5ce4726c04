"""A first look at a dataset, before any study file says what its columns mean."""

import re
from pathlib import Path

import pandas as pd

from bids_app.dataset.problems import Problems
from bids_app.dataset.raw import find_runs, people
from bids_app.dataset.tables import read_table
from bids_app.errors import DataError

SAMPLE = 30

# For each field of [task], patterns of column names, the likeliest first.
LIKELY_NAMES = {
    "choice": [
        "choice|chosen|chosen_?(option|stim|stimulus|arm)",
        "action|decision|selected|selection",
        "resp|key_?pressed",
        "response|button|key",
        "(?!q|w|.*(value|prob|time|onset|rt$)).*(choice|chosen).*",
    ],
    "outcome": ["reward|outcome", "payoff|points|feedback|win|won|rewarded|gain"],
    "outcome_onset": ["(outcome|feedback|reward|fb)_?onset|onset_?(outcome|feedback|reward|fb)"],
    "outcome_duration": ["(outcome|feedback|reward|fb)_?dur(ation)?"],
    "response_time": ["response_?time", "rt|reaction_?time"],
    "onset": ["(cue|stim|stimulus)_?onset"],
    "trial": ["trial|nt|trial_?(n|no|nr|num|number|id|index)"],
    "options": ["options|pair|stim(ulus)?_?pair"],
    "block": ["block|block_?(n|no|nr|num|number|id|index)"],
    "condition": ["condition|valence|cond"],
    "state": ["state|cue|context"],
}


def sampled_events(bids_dir: Path, task: str) -> pd.DataFrame:
    """Return the cells of events files from all over the cohort, indexed by file and line."""
    problems = Problems()
    files = sorted({run.file for run in find_runs(bids_dir, task, problems) if run.file})
    tables = {}
    for file in _spread(files):
        try:
            tables[file] = read_table(bids_dir / file)
        except DataError as error:
            problems.add(str(error))
    if not tables:
        problems.add(f'No events of task "{task}" can be read.')
        raise problems.error()
    return pd.concat(tables, names=["file", "line"])


def likely_columns(events: pd.DataFrame) -> dict[str, str]:
    """Guess from their names which columns the fields of [task] should read."""
    filled = events.columns[events.notna().any()]
    guesses: dict[str, str] = {}
    for key, patterns in LIKELY_NAMES.items():
        for pattern in patterns:
            for name in filled:
                if re.fullmatch(pattern, name, re.IGNORECASE) and name not in guesses.values():
                    guesses.setdefault(key, name)
    return guesses


def spaces(bids_dir: Path, fmriprep_dir: Path, task: str) -> list[str]:
    """Return the spaces, with cohort and resolution, in which fMRIPrep wrote the task's images."""
    images = (
        image.name
        for person in _spread(people(bids_dir))
        for folder in ("func", "ses-*/func")
        for image in (fmriprep_dir / person).glob(f"{folder}/*_task-{task}_*preproc*.nii*")
    )
    found = (re.search(r"space-\w+?(_(cohort|res)-[^_]+)*(?=_)", name) for name in images)
    return sorted({match[0] for match in found if match})


def covariates(bids_dir: Path) -> dict[str, list[str]]:
    """Return the columns of the tables about people, or why a table cannot be read."""
    tables = [*bids_dir.glob("participants.tsv"), *sorted(bids_dir.glob("phenotype/*.tsv"))]
    tables += sorted(bids_dir.glob("sub-*/sub-*_sessions.tsv"))[:1]
    columns = {}
    for path in tables:
        try:
            names = [
                name for name in read_table(path) if name not in ("participant_id", "session_id")
            ]
        except DataError as error:
            names = [str(error)]
        columns[path.relative_to(bids_dir).as_posix()] = names
    return columns


def _spread(items: list[str]) -> list[str]:
    return items[:: max(1, len(items) // SAMPLE)]

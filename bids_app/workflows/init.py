"""`rlfmri-tools init`: a first study file, written from what the dataset shows."""

import json
import textwrap
import tomllib
from pathlib import Path

import pandas as pd

from bids_app.dataset import survey
from bids_app.dataset.cells import tidy
from bids_app.dataset.derivatives import write_atomically
from bids_app.dataset.raw import task_names
from bids_app.dataset.trial_checks import LONGEST
from bids_app.dataset.trials import load_trials
from bids_app.errors import CannotCreateError, DataError, NoMatchError, listing
from bids_app.labels import natural_order
from bids_app.progress import console
from bids_app.settings.task import Task

MOST_VALUES_SHOWN = 12
UNKNOWN = "COLUMN"
# These change what the model learns. No name shows that they apply, so they are only suggested.
SUGGESTED = ["block", "condition", "state"]


def init(bids_dir: Path, config: Path, fmriprep_dir: Path, task: str | None) -> None:
    """Write a commented study file, and say whether the dataset can be read with it."""
    if config.exists() or config.is_symlink():
        raise CannotCreateError(f"{config} exists. Edit it, or name another file with --config.")
    tasks = task_names(bids_dir)
    name = task or _likeliest_task(bids_dir, tasks)
    events = survey.sampled_events(bids_dir, name)
    lines = [
        *_comment(
            "Each GUESS comes from a column's name alone. Check them all, then see what is "
            "understood with: rlfmri BIDS_DIR OUTPUT_DIR behavior --dry-run"
        ),
        *_comment("For trials of several rows, codes and other units, see docs/events.md."),
        "",
        *_comment(f"Tasks: {listing(tasks, most=40)}"),
        *_comment(f"Columns of task {name}, in {len(events.index.unique('file'))} of its files:"),
        *(line for column in events for line in _comment(f"  {column}: {_values(events[column])}")),
        "",
        "[task]",
        f"name = {_quoted(name)}" + ("   # GUESS" if task is None and len(tasks) > 1 else ""),
        *_task_lines(events),
        *_later_sections(bids_dir, fmriprep_dir, name),
    ]
    text = "\n".join(lines) + "\n"
    try:
        write_atomically(config, text)
    except OSError as error:
        raise CannotCreateError(
            f"{config} cannot be written: {error.strerror}. Name another file with --config."
        ) from None
    console.print(f"Wrote {config}. Check each line marked GUESS.\n{_trial_run(bids_dir, text)}")


def _likeliest_task(bids_dir: Path, tasks: list[str]) -> str:
    if not tasks:
        raise NoMatchError(
            f"{bids_dir} has no events files in func/, beh/ or eeg/. Name the raw BIDS dataset."
        )

    def likeness(task: str) -> tuple[int, int]:
        try:
            guesses = survey.likely_columns(survey.sampled_events(bids_dir, task))
        except DataError:
            return 0, 0
        return len({"choice", "outcome"} & set(guesses)), len(guesses)

    return max(tasks, key=likeness)


def _task_lines(events: pd.DataFrame) -> list[str]:
    guesses = survey.likely_columns(events)
    if trial := guesses.pop("trial", None):
        numbers = events[trial].dropna().groupby("file")
        if numbers.transform(lambda column: column == column.shift()).any():
            guesses["trial"] = trial
    lines = []
    for key in dict.fromkeys(["choice", "outcome", *guesses]):
        setting = _quoted(guesses.get(key, UNKNOWN))
        meaning = Task.model_fields[key].description
        if key not in guesses:
            lines.append(f"{key} = {setting}   # FILL IN. {meaning}")
            continue
        if key == "response_time" and _median(events[guesses[key]]) > LONGEST[key]:
            setting = f"{{ column = {setting}, scale = 0.001 }}"
        if key == "options":
            setting = _options(events[guesses[key]])
        lines.append(f"{'# ' if key in SUGGESTED else ''}{key} = {setting}   # GUESS. {meaning}")
    return lines


def _options(cells: pd.Series) -> str:
    """Guess how a cell lists options: parted by a mark, or else as two letters."""
    marks = [mark for mark in "|,;/-_ " if cells.dropna().str.contains(mark, regex=False).all()]
    form = f"separator = {_quoted(marks[0])}" if marks else 'extract = "{}{}"'
    return f"{{ column = {_quoted(str(cells.name))}, {form} }}"


def _later_sections(bids_dir: Path, fmriprep_dir: Path, task: str) -> list[str]:
    spaces = survey.spaces(bids_dir, fmriprep_dir, task)
    tables = survey.covariates(bids_dir).items()
    return [
        "",
        "# [behavior]",
        '# models = ["rw", "rw+stick"]',
        "",
        *_comment(f"Images in {fmriprep_dir}: {listing(spaces) or 'none of this task'}"),
        "# [first_level]",
        "# smoothing_fwhm = 6",
        "",
        *(
            line
            for table, names in tables
            for line in _comment(f"Covariates in {table}: {listing(names, most=100) or 'none'}")
        ),
        "# [group.tests.NAME]",
        '# formula = "COVARIATE"',
    ]


def _trial_run(bids_dir: Path, text: str) -> str:
    task = Task.model_validate(tomllib.loads(text)["task"])
    if UNKNOWN in (task.choice.column, task.outcome.column):
        return "Complete the lines marked FILL IN."
    try:
        trials = load_trials(bids_dir, task)
    except DataError as error:
        first = listing(str(error).splitlines(), most=4, separator="\n")
        return f"It needs editing before the dataset can be read:\n{first}"
    people = trials["participant_id"].nunique()
    return f"As it is, it gives {len(trials):,} trials of {people:,} people."


def _median(cells: pd.Series) -> float:
    return pd.to_numeric(cells, errors="coerce").where(lambda value: value > 0).median()


def _values(cells: pd.Series) -> str:
    distinct = sorted({tidy(text) for text in cells.dropna().unique()}, key=natural_order)
    numbers = pd.to_numeric(pd.Series(distinct), errors="coerce")
    if numbers.notna().all() and len(distinct) > MOST_VALUES_SHOWN:
        text = f"numbers from {numbers.min():g} to {numbers.max():g}"
    else:
        text = listing((f"{value:.40}" for value in distinct), 2 * MOST_VALUES_SHOWN, " | ")
    return " | ".join(filter(None, [text, "n/a" if cells.isna().any() else ""]))


def _comment(text: str) -> list[str]:
    """Keep the dataset's text inside comments, whatever characters it has."""
    printable = "".join(character if character.isprintable() else " " for character in text)
    return textwrap.wrap(printable, 100, initial_indent="# ", subsequent_indent="#       ")


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)

"""The runs of a task in the raw dataset, in the order they were played.

pybids parses the names. Its index of a whole dataset takes minutes on a large one, so only the
folders in which events can lie are listed.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any

from bids_app.dataset.cells import fits
from bids_app.dataset.problems import Problems
from bids_app.errors import DataError, MissingInputError, NoMatchError, suggestion
from bids_app.labels import natural_order
from bids_app.settings.task import Task

MOST_PEOPLE = 10_000
DATATYPES = ["func", "beh", "eeg"]
EVENTS = "_events.tsv"
RECORDINGS = ("_bold.nii", "_bold.nii.gz", "_eeg.edf", "_eeg.bdf", "_eeg.vhdr", "_eeg.set")
# Echoes, parts and reconstructions are images of one run, so these alone tell runs apart.
RUN_ENTITIES = {
    "subject": "sub",
    "session": "ses",
    "task": "task",
    "acquisition": "acq",
    "ceagent": "ce",
    "direction": "dir",
    "run": "run",
}


@dataclass(frozen=True)
class Run:
    """Paths are relative to the dataset."""

    source: str
    """The path that the run's own events file has or would have."""
    file: str | None
    """The events file that applies to it, if any does."""
    entities: dict[str, Any]

    @property
    def participant_id(self) -> str:
        return f"sub-{self.entities['subject']}"

    @property
    def folder(self) -> PurePosixPath:
        return PurePosixPath(self.source).parent


@cache
def _entity_definitions() -> list[Any]:
    from bids.layout import Config

    return [Config.load("bids").entities[name] for name in RUN_ENTITIES]


def entities_of(path: str) -> dict[str, Any]:
    """Return the entities that tell runs apart. A run is a number that prints as it is written."""
    from bids.layout import parse_file_entities

    return parse_file_entities("/" + path.rpartition("/")[2], entities=_entity_definitions())


def own_events(recording: str) -> str:
    """Return the path that the events file of a recording's run has or would have."""
    entities = entities_of(recording)
    parts = (f"{key}-{entities[name]}" for name, key in RUN_ENTITIES.items() if name in entities)
    return f"{PurePosixPath(recording).parent}/{'_'.join(parts)}{EVENTS}"


def people(bids_dir: Path) -> list[str]:
    """Return everyone who has a folder."""
    if not bids_dir.is_dir():
        raise MissingInputError(f"There is no folder {bids_dir}. Name the raw BIDS dataset.")
    names = [path.name for path in bids_dir.glob("sub-*") if path.is_dir()]
    if len(names) > MOST_PEOPLE:
        raise DataError(
            f"{bids_dir} has {len(names):,} people, over the limit of {MOST_PEOPLE:,}. "
            "Analyse it in parts."
        )
    return sorted(names, key=natural_order)


def task_files(bids_dir: Path) -> Iterator[str]:
    """Yield the events files and recordings of every task."""
    folders = [bids_dir]
    for person in people(bids_dir):
        for visit in [bids_dir / person, *(bids_dir / person).glob("ses-*")]:
            folders += [visit, *(visit / datatype for datatype in DATATYPES)]
    for folder in filter(Path.is_dir, folders):
        prefix = "".join(f"{part}/" for part in folder.relative_to(bids_dir).parts)
        for name in sorted(path.name for path in folder.iterdir()):
            if name.endswith((EVENTS, *RECORDINGS)) and not name.startswith("."):
                yield prefix + name


def task_names(bids_dir: Path) -> list[str]:
    """Return the tasks that have events."""
    events = (entities_of(path) for path in task_files(bids_dir) if path.endswith(EVENTS))
    return sorted({entities["task"] for entities in events if "task" in entities})


def find_runs(bids_dir: Path, name: str, problems: Problems) -> list[Run]:
    """Return a task's runs, with or without events, in no particular order."""
    named = (path for path in task_files(bids_dir) if f"task-{name}_" in path)
    found = {path: entities_of(path) for path in named}
    events: dict[PurePosixPath, list[str]] = defaultdict(list)
    for path in found:
        if path.endswith(EVENTS):
            events[PurePosixPath(path).parent].append(path)
    if not events:
        tasks = task_names(bids_dir)
        raise NoMatchError(
            f'{bids_dir} has no events files for task "{name}". '
            + (suggestion(name, tasks) if tasks else "They belong in func/, beh/ or eeg/.")
        )
    runs = {}
    for path in _well_placed(found, problems):
        if not path.endswith(EVENTS):
            run = _run_of_recording(path, found, events, problems)
            runs[run.source] = run
    used = {run.file for run in runs.values()}
    for path in _well_placed(found, Problems()):
        if path.endswith(EVENTS) and path not in used:
            runs[path] = Run(path, path, found[path])
    with_events = {run.participant_id for run in runs.values() if run.file}
    for path in found:
        parts = path.split("/")
        if len(parts) > 1 and parts[-2] not in DATATYPES and parts[0] not in with_events:
            problems.add("This file belongs to no run. Move it into func/, beh/ or eeg/.", path)
    return list(runs.values())


def _well_placed(found: dict[str, dict[str, Any]], problems: Problems) -> Iterator[str]:
    """Yield the files in a datatype's folder whose names agree with their folders."""
    for path, entities in found.items():
        folders = path.split("/")[:-1]
        if folders and folders[-1] in DATATYPES:
            named = [
                f"{RUN_ENTITIES[k]}-{entities[k]}" for k in ("subject", "session") if k in entities
            ]
            if named == folders[:-1]:
                yield path
            else:
                problems.add("The sub- or ses- of this name is not its folder's. Rename it.", path)


def _run_of_recording(
    path: str,
    found: dict[str, dict[str, Any]],
    events: dict[PurePosixPath, list[str]],
    problems: Problems,
) -> Run:
    """Find a recording's events by BIDS inheritance: the nearest file whose entities it has."""
    entities, folders = found[path], PurePosixPath(path).parents
    source = own_events(path)
    for folder in folders:
        fitting = [
            file for file in events.get(folder, []) if found[file].items() <= entities.items()
        ]
        if len(fitting) > 1:
            for file in fitting:
                problems.add("Several events files of a folder apply to one run. Keep one.", file)
        if fitting:
            own = folder == folders[0] and found[fitting[0]] == entities
            return Run(fitting[0] if own else source, fitting[0], entities)
    return Run(source, None, entities)


def wanted_runs(bids_dir: Path, task: Task, problems: Problems) -> list[Run]:
    """Return the task's runs that the study file does not leave out."""
    runs = find_runs(bids_dir, task.name, problems)
    for pattern in task.leave_out_files:
        if not any(fits(run.source, [pattern]) for run in runs):
            problems.add(
                f'task.leave_out_files: "{pattern}" fits no path, such as '
                f"{runs[0].source if runs else EVENTS}. Correct or remove it."
            )
    return [run for run in runs if not fits(run.source, task.leave_out_files)]


@dataclass(frozen=True)
class Absences:
    """What the dataset has that gives no trials."""

    people: list[str]
    """People with a folder but no events for the task, or only events that are left out."""
    runs: list[str]
    """The paths that events would have for recordings of the task that lack them."""


def without_events(bids_dir: Path, task: Task) -> Absences:
    runs = wanted_runs(bids_dir, task, Problems())
    present = {run.participant_id for run in runs if run.file}
    return Absences(
        [person for person in people(bids_dir) if person not in present],
        sorted((run.source for run in runs if not run.file), key=natural_order),
    )

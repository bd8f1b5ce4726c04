"""The order in which runs were played, which decides what a person had learned in each."""

from collections import Counter, defaultdict
from datetime import datetime
from pathlib import Path

from bids_app.dataset.cells import fits
from bids_app.dataset.problems import Problems
from bids_app.dataset.raw import Run, entities_of
from bids_app.dataset.tables import read_cells
from bids_app.errors import DataError
from bids_app.labels import natural_order
from bids_app.settings.task import Task


def in_order_of_play(bids_dir: Path, runs: list[Run], task: Task, problems: Problems) -> list[Run]:
    """Order runs by person, session, `task.run_order`, and then run number or time."""
    _check_cohort(runs, problems)
    groups = defaultdict(list)
    for run in runs:
        ranks = [i for i, pattern in enumerate(task.run_order) if fits(run.source, [pattern])]
        if task.run_order and len(ranks) != 1:
            problems.add("Each run must fit exactly one pattern of task.run_order.", run.source)
        groups[run.participant_id, run.entities.get("session", ""), *ranks[:1]].append(run)
    order = sorted(groups, key=lambda key: [(natural_order(str(part)), part) for part in key])
    return [run for key in order for run in _ordered(bids_dir, groups[key], problems)]


def _check_cohort(runs: list[Run], problems: Problems) -> None:
    uses = Counter(run.file for run in runs)
    has_sessions = any("session" in run.entities for run in runs)
    for run in runs:
        if uses[run.file] > 1:
            problems.add(
                "One events file applies to several runs, whose choices would be counted more "
                "than once. Give each run its own, or list the others in task.leave_out_files.",
                run.file,
                run.source,
            )
        if has_sessions and "session" not in run.entities:
            problems.add("Other runs have a session. Move this one into a ses- folder.", run.source)


def _ordered(bids_dir: Path, runs: list[Run], problems: Problems) -> list[Run]:
    if len(runs) == 1:
        return runs
    by_number = _sorted_by([run.entities.get("run") for run in runs], runs)
    by_time = _sorted_by(_times(bids_dir, runs, problems), runs)
    if len({run.folder for run in runs}) > 1:
        fault = (
            "A session has the task under several datatypes. If they record the same trials, "
            'leave one out, as in task.leave_out_files = ["*/beh/*"]. If one followed the other, '
            'say so, as in task.run_order = ["*/beh/*", "*/func/*"].'
        )
    elif by_number and by_time and by_number != by_time:
        fault = (
            "Run numbers and the times in scans.tsv give different orders. "
            "Correct them, or set task.run_order."
        )
    elif order := by_number or by_time:
        return order
    else:
        fault = (
            "Neither run numbers nor acq_time in scans.tsv say in which order these were played. "
            'Add either, or set task.run_order, as in ["*_dir-AP_*", "*_dir-PA_*"].'
        )
    for run in runs:
        problems.add(fault, run.source)
    return runs


def _sorted_by(keys: list, runs: list[Run]) -> list[Run] | None:
    """Sort runs by their keys, unless one is unknown or two are equal."""
    if None in keys or len(set(keys)) < len(keys):
        return None
    return [runs[i] for i in sorted(range(len(runs)), key=keys.__getitem__)]


def _times(bids_dir: Path, runs: list[Run], problems: Problems) -> list[datetime | None]:
    """Return when each of a session's runs was recorded, where scans.tsv says."""
    visit = runs[0].folder.parent
    path = bids_dir / visit / f"{'_'.join(visit.parts)}_scans.tsv"
    times = {}
    try:
        scans = read_cells(path) if path.exists() else None
        if scans and {"filename", "acq_time"} <= set(scans.header):
            for name, time in zip(scans.column("filename"), scans.column("acq_time"), strict=True):
                if name and time and f"task-{runs[0].entities['task']}_" in name:
                    moment = datetime.fromisoformat(time).replace(tzinfo=None)
                    times[frozenset(entities_of(name).items())] = moment
    except DataError as error:
        problems.add(str(error))
    except ValueError:
        problems.add("acq_time must be written like 2020-01-31T14:05:00. Correct it.", str(path))
    return [times.get(frozenset(run.entities.items())) for run in runs]

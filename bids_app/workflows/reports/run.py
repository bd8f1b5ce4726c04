"""The HTML reports, made from the derivatives that the other steps wrote."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from bids_app.dataset.derivatives import Json, Outputs, Step, write_atomically
from bids_app.dataset.fingerprints import fingerprint
from bids_app.workflows.behavior.run import Plan
from bids_app.workflows.handover import ModelEvents
from bids_app.workflows.job import Job
from bids_app.workflows.participant.run import first_level_summaries
from bids_app.workflows.schedule import schedule


def group_report(job: Job, plan: Plan, behavior: Json, results: Sequence[Json]) -> Path:
    """A report of the same behavioural results is not replaced by one without the maps."""
    path, imaging = job.output_dir / "group.html", any(r["kind"] == "map" for r in results)
    shown = fingerprint(behavior["fingerprint"], job.study.behavior, job.study.measures)
    if imaging or not (path.exists() and f"{shown} with maps".encode() in path.read_bytes()):
        from bids_app.workflows.reports.group_page import group_page

        mark = f"{shown} with maps" if imaging else shown
        write_atomically(path, group_page(job, plan, behavior, results, mark))
    return path


def participant_reports(job: Job, behavior: Json, events: list[ModelEvents]) -> None:
    runs, visits = defaultdict(list), defaultdict[str, Json](dict)
    for run in events:
        runs[run.participant_id].append(run)
    for name, summary in first_level_summaries(job, events).items():
        visits[name.partition("_")[0]][name] = summary
    calls = {}
    for person, own in visits.items():
        maps = [
            job.output_dir / entry["effect"] for visit in own.values() for entry in visit["Maps"]
        ]
        # Not a step of this task alone: a person has one report, of the task analysed last.
        step = Step(
            job.output_dir, f"{person}_report", fingerprint(behavior["fingerprint"], own, maps)
        )
        if step.summary() is None:
            calls[person] = partial(
                step.run, partial(_write_person, job, behavior["files"], runs[person], own)
            )
    schedule(job, "Reports", calls)


def _write_person(
    job: Job, files: dict[str, str], runs: list[ModelEvents], visits: Json, outputs: Outputs
) -> Json:
    from bids_app.workflows.reports.person_page import person_page

    page = person_page(job, files, runs, visits)
    outputs.path(f"{runs[0].participant_id}.html").write_text(page, encoding="utf-8")
    return {}

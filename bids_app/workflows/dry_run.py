"""What a run would work on, found without fitting or writing anything."""

from collections import Counter

from bids_app.errors import RlfmriError, listing
from bids_app.reports.overview import overview
from bids_app.workflows.behavior import Plan
from bids_app.workflows.group import check_group
from bids_app.workflows.job import Job
from bids_app.workflows.levels import checked_plan
from bids_app.workflows.participant import check_first_level
from bids_app.workflows.visits import raise_together


def dry_run(job: Job, level: str) -> None:
    """Print what was understood, then raise every problem that would stop `level`."""
    plan = checked_plan(job)
    print(overview(plan.trials, plan.absences), end="\n\n")
    for model in plan.models.values():
        print(f"Model {model.name}, by {job.study.behavior.method.upper()}: {listing(model.free)}")
    if level == "behavior" and not job.fmriprep_dir.exists():
        print(f"\nImages: none, as there is no {job.fmriprep_dir}. This level needs none.")
        return
    faults = []
    for check in _images, _tests:
        try:
            check(job, plan)
        except RlfmriError as fault:
            faults.append(fault)
    if level != "behavior":
        raise_together(faults)
    for note in faults:
        print(f"\nThis would stop a later level:\n{note}")


def _images(job: Job, plan: Plan) -> None:
    visits = check_first_level(job, plan.trials, plan.signals)
    scans = [scan for visit in visits for scan in visit.scans]
    people = {visit.participant_id for visit in visits if visit.scans}
    print(f"\nImages: {len(scans):,} runs of {len(people):,} people matched in {job.fmriprep_dir}")
    for (grid, seconds), count in Counter((s.grid, s.repetition_time) for s in scans).items():
        volumes = [s.volumes for s in scans if (s.grid, s.repetition_time) == (grid, seconds)]
        print(f"  {count:,} in {grid}, TR {seconds:g} s, {min(volumes)} to {max(volumes)} volumes")
    for scan in scans[:1]:
        print(f"  {scan.source} goes with {scan.bold}")
    for reason in dict.fromkeys(visit.excluded for visit in visits if visit.excluded):
        print(f"  Left out, {reason}: {listing(v.name for v in visits if v.excluded == reason)}")


def _tests(job: Job, plan: Plan) -> None:
    check_group(job, plan.trials.filter(["participant_id", "session"]).drop_duplicates())
    print(
        "\nGroup tests: "
        f"{listing(f'{name} ({t.formula})' for name, t in job.study.group.tests.items())}"
    )

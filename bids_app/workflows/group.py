"""The group level: whole-brain tests."""

from functools import partial

import pandas as pd

from bids_app.dataset.derivatives import Json
from bids_app.dataset.participants import read_participants
from bids_app.errors import DataError
from bids_app.labels import distinct_labels
from bids_app.progress import console
from bids_app.workflows.group_maps import run_map_test
from bids_app.workflows.group_plan import plan_test, sample_of, sessions_of, targets
from bids_app.workflows.handover import FirstLevels
from bids_app.workflows.job import Job
from bids_app.workflows.schedule import schedule


def run_group(job: Job, first_levels: FirstLevels, parameters: pd.DataFrame) -> list[Json]:
    """Run every test that is not up to date, and return one summary a test and contrast."""
    if not first_levels.maps:
        raise DataError("Nobody has first-level maps. Check the exclusions.")
    participants = read_participants(job.bids_dir)
    distinct_labels(job.study.group.tests, f"{job.config}: [group.tests]")
    plans = []
    for name, test in job.study.group.tests.items():
        place = f"{job.config}: [group.tests.{name}]"
        for target in targets(test, first_levels, place):
            plans.append(plan_test(name, test, target, first_levels, participants, place))
    calls = {plan.key: partial(run_map_test, job, plan) for plan in plans}
    summaries = list(schedule(job, "Group maps", calls).values())
    for summary in summaries:
        for note in summary["notes"]:
            console.print(f"{summary['test']}, {summary['contrast']}: {note}")
    return summaries


def check_group(job: Job, people: pd.DataFrame) -> None:
    """Check formulas, sessions and subsets against a table of participant_id and session."""
    participants = read_participants(job.bids_dir)
    visits: dict[str, set[str | None]] = {}
    for row in people.to_dict("records"):
        session = row.get("session")
        visits.setdefault(row["participant_id"], set()).add(None if pd.isna(session) else session)
    for name, test in job.study.group.tests.items():
        place = f"{job.config}: [group.tests.{name}]"
        sessions = sessions_of(test, set().union(*visits.values()), place)
        present = [who for who in visits if visits[who] >= set(sessions)]
        sample_of(test, present, sessions, participants, None, place)

"""Leaving out people and sessions, by name or by rule, before anything is fitted."""

import pandas as pd

from bids_app.checks.measures import person_measures, scored_choices
from bids_app.errors import DataError, UsageError, suggestion
from bids_app.workflows.handover import Exclusion
from bids_app.workflows.job import Job

Visit = tuple[str, str | None]


def apply_exclusions(job: Job, trials: pd.DataFrame) -> tuple[pd.DataFrame, list[Exclusion]]:
    """Return the trials kept, and each session left out. Every session is judged on its own."""
    settings, place = job.study.behavior.exclude, f"{job.config}: behavior.exclude"
    if not (settings.least_switch_rate or settings.people or settings.sessions):
        return trials, []
    owners = _visits(trials)
    visits = list(dict.fromkeys(owners))
    reasons = _seldom_switching(trials, settings.least_switch_rate) | _named(job, visits, place)
    kept = trials[[visit not in reasons for visit in owners]].reset_index(drop=True)
    if kept.empty:
        raise DataError(f"{place} leaves nobody. Lower least_switch_rate, or name fewer people.")
    return kept, [Exclusion(*visit, reasons[visit]) for visit in visits if visit in reasons]


def _visits(table: pd.DataFrame) -> list[Visit]:
    sessions = table["session"].tolist() if "session" in table else [None] * len(table)
    return list(zip(table["participant_id"].tolist(), sessions, strict=True))


def _named(job: Job, visits: list[Visit], place: str) -> dict[Visit, str]:
    settings = job.study.behavior.exclude
    people = dict.fromkeys(person for person, _ in visits)
    for person in [*settings.people, *settings.sessions]:
        if person not in people:
            raise UsageError(f"{place}: {person} has no trials. {suggestion(person, people)}")
    reasons: dict[Visit, str] = {}
    for person, sessions in settings.sessions.items():
        own = [session for who, session in visits if who == person and session]
        for session, reason in sessions.items():
            if session not in own:
                remedy = suggestion(session, own) if own else "Name the person under people."
                raise UsageError(f'{place}: {person} has no session "{session}". {remedy}')
            reasons[person, session] = reason
    return {v: settings.people[v[0]] for v in visits if v[0] in settings.people} | reasons


def _seldom_switching(trials: pd.DataFrame, least: float) -> dict[Visit, str]:
    table = person_measures(scored_choices(trials))
    table = table[table["switch_rate"] < least]
    reason = f"switched option on under {least * 100:g}% of choices"
    return dict.fromkeys(_visits(table), reason + (" in a condition" * ("condition" in table)))

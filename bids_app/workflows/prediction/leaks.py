"""Refusing features that already know the outcome."""

import re
from collections.abc import Iterable

import pandas as pd

from bids_app.errors import UsageError, suggestion
from bids_app.labels import natural_order
from bids_app.settings.prediction import Prediction
from bids_app.settings.study import Study
from bids_app.workflows.people import People

LATE_NAME = re.compile(
    r"(^|[_-])(post|post_?(treatment|tx)|after|follow_?up|fu|change|improvement)\d*$|^post_", re.I
)
Origin = tuple[str, str, str | None]
"""A column's table, its name there and its session."""


def refuse_late_session(
    study: Study,
    settings: Prediction,
    tables: People,
    session: str | None,
    sessions: list[str],
    place: str,
) -> None:
    if session is None or session in [origin[2] for origin in _early(settings, tables)]:
        return
    afters = _origins(tables, [measure.after for measure in tables.measures.values()], None)
    pairs = [
        fit.sessions
        for fit in (*study.behavior.tests.values(), *study.behavior.reliability.values())
    ]
    pairs += [
        test.change for test in (*study.group.tests.values(), *study.group.region_tests.values())
    ]
    numbered = [other for other in sessions if _unnumbered(other) == _unnumbered(session)]
    late = [origin[2] for origin in afters] + [pair[1] for pair in pairs if pair]
    if LATE_NAME.search(session) or session in late + sorted(numbered, key=natural_order)[1:]:
        raise UsageError(
            f'{place}: session "{session}" is a follow-up, so its features already know the '
            "outcome. Set session to the pretreatment one. If it is that one, say so by a measure "
            'with kind = "baseline" of a score from that session.'
        )


def _unnumbered(session: str) -> str:
    return session.rstrip("0123456789")


def _early(settings: Prediction, tables: People) -> set[Origin]:
    """The scores declared to precede treatment. Other measures may span later visits."""
    measures = tables.measures.items()
    names = [m.before for name, m in measures if m.kind == "baseline" or name == settings.target]
    return _origins(tables, names, None)


def refuse_late_columns(
    settings: Prediction, tables: People, session: str | None, sessions: list[str], place: str
) -> None:
    """`sessions` are all those of the study's task."""
    measures = tables.measures.values()
    early = _early(settings, tables)
    late = _origins(tables, [settings.improvement, *(measure.after for measure in measures)], None)
    target = _origins(tables, [settings.target], session)
    endings = tuple(f"_{other}" for other in sessions if other != session)

    def fault(name: str) -> str | None:
        own = _origins(tables, [name], session)
        if name == settings.target or own & target:
            return "is the target"
        if measure := tables.measures.get(name):
            late_measure = measure.kind != "baseline"
            return "is derived from the follow-up" if late_measure else fault(measure.before)
        if own & late:
            return "is measured at follow-up"
        elsewhen = session and any(origin[2] not in (None, session) for origin in own)
        if not own & early and (elsewhen or name.endswith(endings) or LATE_NAME.search(name)):
            return (
                "seems to come from after the pretreatment session (if it does not, declare it as "
                'the before of a measure with kind = "baseline")'
            )
        return None

    for name in settings.columns + settings.baseline:
        if why := fault(name):
            raise UsageError(
                f'{place}: "{name}" {why}, so it cannot be a feature. Use only what was known '
                "before treatment."
            )


def _origins(tables: People, names: Iterable[str | None], session: str | None) -> set[Origin]:
    return {
        (column.place, column.name, column.session or (session if by_session else None))
        for name in names
        for column in tables.columns.get(name or "", [])
        for by_session in ["session_id" in column.rows and column.rows["session_id"].notna().any()]
    }


def refuse_restated_target(columns: pd.DataFrame, labels: pd.Series, place: str) -> None:
    for name, cells in columns.items():
        if cells.nunique() == 2 and (cells.groupby(labels).nunique() == 1).all():
            raise UsageError(
                f'{place}: "{name}" is the target under another name, so it cannot be a feature. '
                "Remove it."
            )


def refuse_fitted_features(study: Study, settings: Prediction, free: list[str], place: str) -> None:
    """Check that regions are fixed in advance, and parameters are those of the plain fit."""
    for name in settings.regions:
        if (region := study.group.regions.get(name)) is None:
            known = study.group.regions
            remedy = suggestion(name, known) if known else f"Add [group.regions.{name}]."
            raise UsageError(f'{place}: there is no region "{name}". {remedy}')
        if region.clusters:
            raise UsageError(
                f'{place}: the region "{name}" comes from the test "{region.clusters}" of '
                "everyone, held-out people included. Use a sphere or mask, or selection = "
                '"clusters", which finds clusters anew in each training fold.'
            )
    for name in settings.parameters:
        if name in free:
            continue
        if tests := set(re.split(r"[.:/ ]", name)) & set(study.behavior.tests):
            raise UsageError(
                f'{place}: "{name}" is from [behavior.tests.{min(tests)}], a fit with clinical '
                "covariates, which can carry the outcome into each person's parameters. Name the "
                "parameter alone, to take it from the fit without covariates."
            )
        raise UsageError(
            f'{place}: the regressor model estimates no "{name}". {suggestion(name, free)}'
        )

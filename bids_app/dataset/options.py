"""The options offered on each trial, and which of them was chosen."""

from collections.abc import Iterable

import pandas as pd

from bids_app.dataset.cells import fits, spellings, tidy
from bids_app.dataset.problems import Problems
from bids_app.dataset.trial_rows import TrialRows
from bids_app.dataset.trial_table import OPTION_SEPARATOR
from bids_app.errors import listing
from bids_app.labels import natural_order
from bids_app.settings.columns import Options
from bids_app.settings.task import Task


def joined(options: Iterable[str]) -> str:
    """Write options in an order that does not depend on where they were shown."""
    return OPTION_SEPARATOR.join(sorted(options, key=lambda text: (natural_order(text), text)))


def read_choices(rows: TrialRows, task: Task) -> pd.DataFrame:
    """Return each trial's `choice`, NaN on a miss, and its `options` if they are declared."""
    places, problems = rows.places, rows.events.problems
    choice = rows.only(~rows.having(task.missed, "missed")).labels(task.choice, "choice")
    choice = choice.reindex(places.index)
    declared = [*filter(None, [task.go]), *task.choice.recode.values()]
    if task.options is None:
        return pd.DataFrame({"choice": choice.map(spellings(choice, declared)).astype("str")})

    shown = _shown(rows, task.options)
    if task.choice.positions:
        choice = _at_position(choice, shown, task.choice.positions, rows)
    offered = shown.explode().dropna()
    declared = [*filter(None, [task.go]), *task.options.fixed, *task.options.recode.values()]
    spelled = spellings(offered, declared)
    spelled = spellings(choice, spelled.values()) | spelled
    sets = {each: [spelled[text] for text in each if text] for each in shown.unique()}
    table = pd.DataFrame(
        {
            "options": shown.map({each: joined(sets[each]) for each in sets}.get),
            "choice": choice.map(spelled),
        },
        dtype="str",
    )
    faulty = {each for each, names in sets.items() if not _can_be_offered(names)}
    unusable = shown.map(faulty.__contains__)
    problems.add_rows(
        f"task.options must give a trial one or more distinct options, without {OPTION_SEPARATOR} "
        "in their names. Correct it, or leave the row out.",
        places[unusable],
        table["options"],
    )
    _check_offered(table[~unusable].dropna(), places, problems)
    return table


def _can_be_offered(names: list[str]) -> bool:
    return 0 < len(names) == len(set(names)) and OPTION_SEPARATOR not in "".join(names)


def _shown(rows: TrialRows, options: Options) -> pd.Series:
    """Return each trial's tuple of options by position, with None at an empty one."""
    trials = rows.places.index
    if options.fixed:
        return pd.Series([tuple(map(tidy, options.fixed))] * len(trials), trials)

    def parse(parts: list[str]) -> tuple[str, ...]:
        if options.separator:
            parts = [name for part in parts for name in part.split(options.separator)]
        return tuple(tidy(part.strip()) for part in parts if part.strip())

    columns = [
        rows.read(options.model_copy(update={"column": name}), "options", parse)
        for name in options.named_columns()
    ]
    cells = [[cell if isinstance(cell, tuple) else (None,) for cell in each] for each in columns]
    return pd.Series([sum(trial, ()) for trial in zip(*cells, strict=True)], trials)


def _at_position(
    sides: pd.Series, shown: pd.Series, positions: tuple[str, ...], rows: TrialRows
) -> pd.Series:
    fitting = {
        side: [i for i, pattern in enumerate(positions) if fits(side, [pattern])]
        for side in sides.dropna().unique()
    }

    def option(side: str, options: tuple[str | None, ...]) -> str | None:
        found = fitting.get(side, [])
        return options[found[0]] if len(found) == 1 and found[0] < len(options) else None

    choice = pd.Series(list(map(option, sides, shown)), sides.index, dtype="str")
    rows.events.problems.add_rows(
        "task.choice must fit exactly one of its positions, at which an option stood. "
        "Correct them, or list a code for no response in task.choice.missing.",
        rows.places[sides.notna() & choice.isna()],
        sides,
    )
    return choice


def _check_offered(table: pd.DataFrame, places: pd.DataFrame, problems: Problems) -> None:
    pairs = zip(table["choice"].tolist(), table["options"].tolist(), strict=True)
    strays = table.loc[[choice not in options.split(OPTION_SEPARATOR) for choice, options in pairs]]
    problems.add_rows(
        f"The choice is not among the options ({listing(strays['options'].unique(), most=4)}). "
        "If it marks a miss, list it in task.choice.missing; otherwise correct task.options, or "
        "give task.choice a recode or positions.",
        places.loc[strays.index],
        strays["choice"],
    )

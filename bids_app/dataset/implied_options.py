"""The options of a study that declares none: the choices seen, unless the data speak against it.

Two choices leave no doubt. A third may be a code for a miss, and with four or more they may have
been offered a few at a time. Either mistake would change every likelihood.
"""

from collections.abc import Callable

import pandas as pd

from bids_app.dataset.cells import MISSING_CODES, fits
from bids_app.dataset.options import joined
from bids_app.dataset.problems import Problems
from bids_app.dataset.trial_table import OPTION_SEPARATOR
from bids_app.errors import listing

MISS_CODES = [*map(str, MISSING_CODES), "99", "none", "null", "miss*", "*timeout*"]
MISS_CODES += ["no resp*", "no_resp*", "noresp*", "omission", "too slow", "[]", "-", "."]
# An option chosen less often than this fraction of an even share may be a stray code.
LEAST_SHARE = 0.2
# Pairs drawn from three options show two thirds of them.
LEAST_COVERAGE = 0.7
ENOUGH_TRIALS = 20
DECLARE = "Declare the options in task.options, and any code for a miss in task.choice.missing."


def implied_options(
    trials: pd.DataFrame, other_columns: Callable[[], pd.DataFrame], problems: Problems
) -> pd.Series:
    """Return the choices seen in the cohort in each trial's session and condition.

    `trials` also has each trial's file and line. `other_columns` gives the cells of some trials.
    """
    options = pd.Series(index=trials.index, dtype="str")
    keys = [trials[name].fillna("") for name in ("session", "condition") if name in trials]
    for _, group in trials.groupby(keys) if keys else [((), trials)]:
        made = group.dropna(subset="choice")
        seen = list(made["choice"].unique())
        options[group.index] = joined(seen)
        if len(seen) < 2:
            fault = f"Fewer than two options are ever chosen ({listing(seen) or 'none'})."
            problems.add_rows(f"{fault} {DECLARE}", group.head(1))
        elif any(OPTION_SEPARATOR in choice for choice in seen):
            fault = f"A choice has {OPTION_SEPARATOR} in its name. Give task.choice a recode."
            named = made["choice"].str.contains(OPTION_SEPARATOR, regex=False)
            problems.add_rows(fault, made[named], made["choice"])
        elif len(seen) > 2 and (divider := _divider(made, other_columns())):
            fault = (
                f"The choices ({listing(seen)}) seem to be offered a few at a time, by {divider}."
            )
            problems.add(f"{fault} {DECLARE}")
        elif strays := _strays(made):
            fault = f"Of the choices {listing(seen)}, these may not be options: {listing(strays)}."
            problems.add_rows(
                f"{fault} {DECLARE}", made[made["choice"].isin(strays)], made["choice"]
            )
    return options


def _strays(made: pd.DataFrame) -> list[str]:
    """Return the choices that look like a miss: by name, as rare, or as having no consequence."""
    choices = made.groupby("choice")
    suspect = choices.size().index.to_series().map(lambda choice: fits(choice, MISS_CODES))
    if len(suspect) > 2:
        variety = choices["outcome"].nunique()
        suspect |= suspect.index.isin(_rare(made))
        suspect |= choices["participant_id"].nunique() <= made["participant_id"].nunique() / 2
        suspect |= variety < min(2, variety.max())
        suspect |= (choices["response_time"].max().fillna(0) <= 0) & (
            made["response_time"].max() > 0
        )
    return list(suspect.index[suspect])


def _divider(made: pd.DataFrame, cells: pd.DataFrame) -> str | None:
    """Name something within whose levels only a few of the choices are ever made."""
    common = made[~made["choice"].isin(_rare(made))]
    if (total := common["choice"].nunique()) <= 2:
        return None
    dividers = {"person": ["participant_id"], "run": ["source"]}
    dividers |= {"block": ["participant_id", "block"], "state": ["participant_id", "state"]}
    for name, keys in dividers.items():
        if set(keys) <= set(common):
            variety = common.groupby(keys)["choice"].transform("nunique").mean()
            if variety < LEAST_COVERAGE * total:
                return name
    sample = common["choice"].reindex(cells.index).dropna()
    for name in cells:
        levels = sample.groupby(cells[name])
        # A column that only restates the choice has one in each level.
        if (
            levels.transform("size").median() >= ENOUGH_TRIALS
            and 1.5 < levels.transform("nunique").mean() < LEAST_COVERAGE * total
        ):
            return f'the column "{name}"'
    return None


def _rare(made: pd.DataFrame) -> list[str]:
    counts = made["choice"].value_counts()
    return list(counts.index[counts < LEAST_SHARE * counts.mean()])

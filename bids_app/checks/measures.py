"""Accuracy, switching and win-stay/lose-shift, which need no model.

A choice is compared with the last one in its context: the same block, condition, cue and options.
Missed trials are passed over.
"""

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from bids_app.arrays import Ints
from bids_app.dataset.trial_table import OPTION_SEPARATOR
from bids_app.models.sequences import UNIT_COLUMNS

MEASURES = ["accuracy", "switch_rate", "win_stay", "lose_shift"]


def unit_keys(table: pd.DataFrame) -> list[str]:
    return [name for name in UNIT_COLUMNS if name in table]


def scored_choices(
    trials: pd.DataFrame, better_chosen: str | None = None, win_above: float | None = None
) -> pd.DataFrame:
    """Return the trials with a choice, and what each adds to the measures: 1, 0 or NaN.

    `previous` is the position of the context's last choice, or -1. `age` counts the context's
    choices from 1, and starts again when the better of two options changes.
    """
    made = trials.dropna(subset="choice")
    keys = [*unit_keys(made), *made.filter(["block", "state", "options"])]
    context = made.groupby(keys, dropna=False).ngroup()
    previous = pd.Series(np.arange(len(made)), made.index).groupby(context).shift(fill_value=-1)
    offers = {text: text.split(OPTION_SEPARATOR) for text in made["options"].unique()}
    n_offered = made["options"].map({text: len(each) for text, each in offers.items()})
    chose_first = made["choice"] == made["options"].map({k: v[0] for k, v in offers.items()})

    choice = pd.factorize(made["choice"])[0]
    switched = pd.Series(choice != choice[previous], made.index, float)
    switched = switched.where((previous >= 0) & (n_offered > 1))
    won_before = _won(made, context, win_above).to_numpy()[previous]
    accuracy = (made[better_chosen] if better_chosen else switched * np.nan).where(n_offered > 1)
    first_better = (
        (chose_first == accuracy).astype(float).where(accuracy.notna() & (n_offered == 2))
    )
    reversals = first_better.groupby(context).ffill().groupby(context).diff().abs().eq(1)
    return made[[*unit_keys(made), "outcome"]].assign(
        accuracy=accuracy,
        switch_rate=switched,
        win_stay=(1 - switched).where(won_before == 1),
        lose_shift=switched.where(won_before == 0),
        n_offered=n_offered,
        first_better=first_better,
        previous=previous,
        age=made.groupby([context, reversals.groupby(context).cumsum()]).cumcount() + 1,
    )


def _won(made: pd.DataFrame, context: pd.Series, win_above: float | None) -> pd.Series:
    """1 or 0; NaN without feedback, and for people whose outcomes do not say what a win is."""
    outcome = made["outcome"].astype(float)
    if win_above is not None:
        return (outcome > win_above).astype(float).where(outcome.notna())
    n_levels = outcome.groupby(context).transform("nunique")
    everyone = outcome.groupby(made.get("condition", context * 0))
    # Someone who saw one outcome alone is judged by the range that anyone saw.
    middle = _middle(outcome.groupby(context)).where(n_levels == 2, _middle(everyone))
    binary = n_levels.groupby([made[key] for key in unit_keys(made)]).transform("max") <= 2
    return (outcome > middle).astype(float).where(binary & ((outcome - middle).abs() > 1e-9))


def _middle(outcomes: "pd.api.typing.SeriesGroupBy") -> pd.Series:
    return (outcomes.transform("min") + outcomes.transform("max")) / 2


def person_measures(scored: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each person, session and condition, in the order of a fit's units."""
    chance = (1 / scored["n_offered"]).where(scored["accuracy"].notna())
    units = scored.assign(chance=chance).groupby(unit_keys(scored))
    table = units[MEASURES].mean().assign(n_choices=units.size())
    right, known = units["accuracy"].sum(), units["accuracy"].count()
    table["accuracy_p"] = above_chance(right, known, units["chance"].mean())
    return table.reset_index()


def above_chance(hits: Ints | pd.Series, tries: Ints | pd.Series, chance: pd.Series) -> np.ndarray:
    """The binomial probability of this many hits or more. Choices depend on each other, so it
    serves as a flag and not as a test."""
    hits, tries = np.asarray(hits, int), np.asarray(tries, int)
    return np.where(tries > 0, bdtrc(hits - 1, tries, np.asarray(chance)), np.nan)

"""Measures of a clinical score's course, from its values before and after treatment."""

import re
from fractions import Fraction

import pandas as pd

from bids_app.errors import DataError, UsageError, listing
from bids_app.settings.measures import Measure
from bids_app.variables import FUNCTIONS

FEWEST_IN_A_REGRESSION = 3


def derive(measure: Measure, scores: pd.DataFrame, place: str) -> pd.Series:
    """Return the measure as text, for those who have it.

    `scores` has the numbers `before` and `after` by participant, NaN where one is missing.
    """
    if measure.kind == "baseline":
        return scores["before"].dropna().map(_text)
    both = scores.dropna()
    if both.empty:
        raise DataError(
            f"{place}: nobody has both {measure.before} and {measure.after}. "
            "Check the identifiers in their tables, and the subset."
        )
    before, after = both["before"], both["after"]
    if measure.kind == "residual":
        if len(both) < FEWEST_IN_A_REGRESSION:
            raise DataError(
                f"{place}: only {listing(both.index)} have both scores, too few for a regression. "
                'Use kind = "change".'
            )
        return FUNCTIONS["residual"](after, before).map(_text)
    if measure.kind != "change" and (odd := both.index[(before <= 0) | (after < 0)]).size:
        raise DataError(
            f"{place}: a proportional fall needs a baseline above 0 and no negative score, unlike "
            f"those of {listing(odd)}. Write n/a for a missing score, or give this measure "
            f"subset = {{ {measure.before} = {{ above = 0 }} }}."
        )
    if measure.kind == "response":
        return _response(measure, scores, place)
    return FUNCTIONS[measure.kind](before, after).map(_text)


def dropouts(scores: pd.DataFrame) -> pd.Index:
    """The people who have a baseline score and no follow-up."""
    return scores.index[scores["before"].notna() & scores["after"].isna()]


def _response(measure: Measure, scores: pd.DataFrame, place: str) -> pd.Series:
    gone = dropouts(scores)
    followed = {_likeness(who): who for who in scores.index[scores["after"].notna()]}
    if twins := [
        f"{who} and {followed[_likeness(who)]}" for who in gone if _likeness(who) in followed
    ]:
        raise DataError(
            f"{place}: {listing(twins)} look like one person, whose {measure.after} would be "
            "taken for missing. Spell the identifier alike in all tables."
        )
    if gone.size and measure.dropouts is None:
        raise UsageError(
            f"{place}: {listing(gone)} have {measure.before} but no {measure.after}. Set dropouts "
            'to "nonresponder" or "exclude", and leave out by subset anyone who was never treated.'
        )
    # Exact decimals: in floating point, 1 - 2.1 / 3 is less than 0.3.
    exact = scores.dropna().map(lambda score: Fraction(_text(score)))
    fell = exact["after"] <= exact["before"] * (1 - Fraction(_text(measure.fall)))
    failed = pd.Series(False, gone if measure.dropouts == "nonresponder" else gone[:0])
    return pd.concat([fell, failed]).map({True: "1", False: "0"})


def _likeness(participant_id: str) -> str:
    return re.sub("(?<![0-9])0+", "", participant_id.lower())


def _text(number: float) -> str:
    """Twelve digits drop the rounding error that would part equal values."""
    return f"{number:.12g}"


def sensitivity_samples(response: pd.Series, gone: pd.Index) -> dict[str, list[str]]:
    """The two sensitivity analyses of Queirazza et al. 2019, which split the nonresponders.

    There are none unless some nonresponders dropped out and some did not.
    """
    dropped, responded = response.index.isin(gone), (response == "1").to_numpy()
    if not dropped.any() or (dropped | responded).all():
        return {}
    return {
        "without_dropouts": list(response.index[~dropped]),
        "against_dropouts": list(response.index[dropped | responded]),
    }

"""Reliability as the correlation of people's parameters between two occasions, inside the model."""

import numpy as np
import pandas as pd

from bids_app.clinical.covariates import TIME, Covariates
from bids_app.fitting.hierarchy import INTERCEPT
from bids_app.fitting.problem import Fit
from bids_app.fitting.summaries import INTERVAL

HALVES = "odd", "even"
WIDEST_INTERVAL = 1.5
"""Brown et al. 2021 report no median beyond this: the flat prior alone gives 1.9."""


def split_halves(trials: pd.DataFrame) -> pd.DataFrame:
    """Make each person's alternate blocks of a condition two sessions, "odd" and "even".

    Blocks stay whole, because the trials of one depend on each other.
    """
    made = trials.dropna(subset="choice")
    keys = [name for name in ("participant_id", "condition") if name in made]
    order = made.groupby(keys)["block"].rank(method="dense")
    return made.assign(session=np.where(order % 2 == 1, *HALVES))


def two_occasions(time: pd.Series) -> Covariates:
    """Give each occasion, `time` 0 and 1, its own mean and its own effect for each person."""
    return Covariates(
        fixed=pd.DataFrame({INTERCEPT: 1.0, TIME: time - 0.5}),
        varying=pd.DataFrame({"first": 1 - time, "second": time}),
    )


def reliability_table(fit: Fit) -> pd.DataFrame:
    """Summarise the correlation of each parameter and condition, on the unconstrained scale."""
    assert fit.draws is not None
    correlation = np.concatenate(fit.draws.correlation)[..., 1, 0]
    lower, upper = np.quantile(correlation, INTERVAL, axis=0)
    median = np.where(upper - lower < WIDEST_INTERVAL, np.median(correlation, axis=0), np.nan)
    keys = ["parameter", *fit.problem.sequences.units.filter(["condition"])]
    table = fit.problem.hierarchy.spreads[keys].iloc[::2].reset_index(drop=True)
    return table.assign(median=median, lower=lower, upper=upper)

"""From trials and covariates to what an estimator is given."""

import pandas as pd

from bids_app.clinical.covariates import Covariates
from bids_app.fitting.hierarchy import build_hierarchy
from bids_app.fitting.problem import Problem
from bids_app.models.model import Model
from bids_app.models.sequences import Sequences


def visit_times(trials: pd.DataFrame, sessions: tuple[str, str]) -> pd.Series:
    """Return 0 for the first session and 1 for the second, by participant_id and session."""
    visits = trials[["participant_id", "session"]].drop_duplicates()
    later = (visits["session"] == sessions[1]).to_numpy(float)
    return pd.Series(later, pd.MultiIndex.from_frame(visits)).sort_index()


def by_unit(terms: pd.DataFrame, units: pd.DataFrame) -> pd.DataFrame:
    """Look up each unit's row in a table by person or by visit."""
    return terms.loc[units.set_index(list(terms.index.names)).index].reset_index(drop=True)


def problem_with(
    model: Model, sequences: Sequences, covariates: Covariates, correlated: bool = False
) -> Problem:
    units = sequences.units
    varying = None if covariates.varying is None else by_unit(covariates.varying, units)
    hierarchy = build_hierarchy(model, units, by_unit(covariates.fixed, units), varying, correlated)
    return Problem(model, sequences, hierarchy)

"""How well fits find what was planted."""

import numpy as np
import pandas as pd

from bids_app.fitting.problem import Fit
from bids_app.fitting.summaries import population_table
from bids_app.simulation.studies import Simulated

UNDECIDED = "undecided"
KEYS = ["model", "parameter", "condition"]


def recovered(study: Simulated, population: pd.DataFrame, fit: Fit) -> pd.DataFrame:
    """A row for each of the population's: its truth, its estimate and those of its people."""
    free, rows = fit.problem.model.free, []
    for name, condition, mean in population[["parameter", "condition", "mean"]].to_numpy():
        units = np.ones(len(study.units), bool)
        if pd.notna(condition):
            units = (study.units["condition"] == condition).to_numpy()
        true, found = (theta[units, list(free).index(name)] for theta in (study.theta, fit.theta))
        rows.append(
            {
                "true_natural": free[name].natural(mean),
                "people_r": np.corrcoef(true, found)[0, 1] if np.ptp(found) else np.nan,
                "people_rmse": np.sqrt(((found - true) ** 2).mean()),
            }
        )
    truth = pd.DataFrame(rows).assign(true_mean=population["mean"], true_sd=population["sd"])
    return population_table(fit).join(truth)


def recovery_summary(table: pd.DataFrame, fits: pd.DataFrame) -> pd.DataFrame:
    """Summarise the fits that passed, beside a count of those that did not."""
    error = table["mean"] - table["true_mean"]
    scores = {"bias": error, "rmse": error**2, "people_r": table["people_r"]}
    if "mean_lower" in table:
        scores["coverage"] = table["true_mean"].between(table["mean_lower"], table["mean_upper"])
    passed = pd.DataFrame(scores).astype(float).where(table["converged"], axis=0)
    summary = passed.groupby(
        [table[k] for k in table.filter(KEYS)], sort=False, dropna=False
    ).mean()
    summary = summary.assign(rmse=np.sqrt(summary["rmse"])).reset_index()
    own = fits[fits["model"] == fits["fitted"]].groupby("model", sort=False)["converged"]
    counts = pd.DataFrame({"n_studies": own.size(), "n_failed": own.size() - own.sum()})
    return counts.reset_index().merge(summary, "left", "model")


def confusion(fits: pd.DataFrame) -> pd.DataFrame:
    """How often each model has the lowest iBIC. One failed fit leaves a study undecided."""
    models = list(fits["model"].unique())
    winners = [
        (model, rows.loc[rows["ibic"].idxmin(), "fitted"] if rows["converged"].all() else UNDECIDED)
        for (model, _), rows in fits.groupby(["model", "study"])
    ]
    cells = pd.MultiIndex.from_product([models, [*models, UNDECIDED]], names=["model", "selected"])
    counts = pd.Series(winners).value_counts().to_dict()
    table = pd.DataFrame({"n_studies": [counts.get(cell, 0) for cell in cells]}, cells)
    return table.assign(share=table / table.groupby("model").transform("sum")).reset_index()

"""A fit as tables and as labelled draws."""

from typing import Any

import numpy as np
import pandas as pd

from bids_app.fitting.problem import Fit
from bids_app.models.evaluate import inert

INTERVAL = 0.025, 0.975


def parameter_table(fit: Fit) -> pd.DataFrame:
    """Each unit's parameters on the natural scale: its unconstrained estimate, transformed."""
    return fit.problem.sequences.units.assign(**fit.problem.model.natural(fit.theta.T))


def population_table(fit: Fit) -> pd.DataFrame:
    """The group's means and SDs, for a fit without covariates."""
    free = fit.problem.model.free
    table = fit.problem.hierarchy.coefficients[["parameter", "condition"]]
    table = table.assign(
        link=[free[name].link for name in table["parameter"]], mean=fit.b, sd=fit.sigma
    )
    natural = {"natural": fit.b}
    if fit.draws is not None:
        for name, draws in ("mean", fit.draws.b), ("sd", fit.draws.sigma):
            table[f"{name}_lower"], table[f"{name}_upper"] = np.quantile(
                draws, INTERVAL, axis=(0, 1)
            )
        natural |= {f"natural_{end}": table[f"mean_{end}"].to_numpy() for end in ("lower", "upper")}
    for column, values in natural.items():
        table[column] = [
            free[name].natural(x) for name, x in zip(table["parameter"], values, strict=True)
        ]
    return table


def flag_table(fit: Fit) -> pd.DataFrame:
    """Units whose estimates deserve a second look. They stay in the analysis."""
    sequences, parameters = fit.problem.sequences, parameter_table(fit)
    choices = pd.Series(sequences.fields["chosen"].argmax(axis=0)).groupby(sequences.sequence)
    switches = np.bincount(sequences.unit, choices.nunique() > 1)
    flags = {"never switched option": switches == 0}
    flat = inert(fit.problem.model, sequences)
    for j, (name, parameter) in enumerate(fit.problem.model.free.items()):
        flags[f"no choice depends on {name}, so it is the group's"] = flat[:, j]
        below = parameters[name].to_numpy() < parameter.natural(parameter.least_mean)
        flags[f"{name} is below {parameter.least_mean:g}"] = below
    return pd.concat([sequences.units[rows].assign(flag=flag) for flag, rows in flags.items()])


def labelled_draws(fit: Fit) -> Any:
    """The draws as an xarray tree in ArviZ's layout."""
    import xarray as xr

    assert fit.draws is not None
    hierarchy, units, (chains, n_draws) = (
        fit.problem.hierarchy,
        fit.problem.sequences.units,
        fit.draws.b.shape[:2],
    )
    theta = fit.theta_draws().transpose(1, 2, 0).reshape(-1, chains, n_draws, len(units))
    axes = ("chain", "draw")
    variables = {
        name: ((*axes, "unit"), x.astype(np.float32))
        for name, x in fit.problem.model.natural(theta).items()
    }
    variables |= {
        "b": ((*axes, "coefficient"), fit.draws.b),
        "sigma": ((*axes, "spread"), fit.draws.sigma),
    }
    counts = {"chain": np.arange(chains), "draw": np.arange(n_draws)}
    labels = {
        "unit": _labels(units),
        "coefficient": _labels(hierarchy.coefficients[["parameter", "condition", "term"]]),
        "spread": _labels(hierarchy.spreads[["parameter", "condition", "term"]]),
    }
    sampler = fit.draws.sampler | {"diverging": fit.draws.sampler["diverging"] > 0}
    return xr.DataTree.from_dict(
        {
            "posterior": xr.Dataset(variables, counts | labels),
            "sample_stats": xr.Dataset({name: (axes, x) for name, x in sampler.items()}, counts),
        }
    )


def _labels(table: pd.DataFrame) -> list[str]:
    return [" ".join(filter(pd.notna, row)) for row in table.itertuples(index=False)]

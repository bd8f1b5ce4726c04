"""The group from which simulated people are drawn.

A population is a table with a row for each parameter and condition, in the order of a fit's
coefficients. Its `mean`, `sd` and `effect` (of one SD of the symptom) are unconstrained.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bids_app.errors import UsageError, suggestion
from bids_app.fitting.hierarchy import build_hierarchy
from bids_app.models.model import Model

CHOICE_LOGITS = 3.5
"""The default inverse temperature times the gap between outcomes, as in Brown's 7 x $0.50."""
TYPICAL = {"outcome_sensitivity": 1, "stickiness": 0.5}
BROWN_SHIFTS = {"reward": -0.25, "loss": 0.5}
SPREADS = {"logit": 0.7, "log": 0.35}
RELATIVE_SPREAD = 0.25


@dataclass(frozen=True)
class Setting:
    """Values for a parameter, in one condition or in all."""

    parameter: str
    values: tuple[float, ...]
    condition: str | None = None

    def rows(self, population: pd.DataFrame) -> pd.Series:
        named = population["parameter"] == self.parameter
        return named & (population["condition"] == self.condition) if self.condition else named


BROWN_GRID = [
    Setting("learning_rate", (0.25, 0.5, 0.75)),
    Setting("outcome_sensitivity", (0.5, 1, 1.5)),
    Setting("outcome_shift", (-0.5, -0.25, 0), "reward"),
    Setting("outcome_shift", (0, 0.5, 1), "loss"),
]


def typical_population(model: Model, example: pd.DataFrame) -> pd.DataFrame:
    """Return people who learn moderately well on the task of which `example` is a trial table."""
    units = example.filter(["participant_id", "condition"]).drop_duplicates()
    table = build_hierarchy(model, units).coefficients[["parameter", "condition"]]
    blocks = example.groupby([*units, "block", *example.filter(["state"])])["outcome"]
    gaps = blocks.max() - blocks.min()
    gap = gaps[gaps > 0].median()
    means, spreads = [], []
    for name, condition in table.itertuples(index=False):
        parameter = model.free[name]
        usual = TYPICAL | {"inverse_temperature": CHOICE_LOGITS / gap}
        natural = (usual | {"outcome_shift": BROWN_SHIFTS.get(condition, 0)}).get(name, np.nan)
        inside = parameter.lower < natural < parameter.upper
        means.append(mean := parameter.unconstrained(natural) if inside else parameter.prior_mean)
        spreads.append(SPREADS.get(parameter.link, RELATIVE_SPREAD * max(abs(mean), 1)))
    return table.assign(mean=np.array(means, float), sd=spreads, effect=0.0)


def check_settings(
    settings: Iterable[Setting], populations: Mapping[str, pd.DataFrame], option: str
) -> None:
    """Refuse a setting that would change no model."""
    table = pd.concat(populations.values(), ignore_index=True)
    for setting in settings:
        if setting.parameter not in set(table["parameter"]):
            hint = suggestion(setting.parameter, table["parameter"])
            raise UsageError(f'{option}: no model estimates "{setting.parameter}". {hint}')
        if not setting.rows(table).any():
            known = table.loc[table["parameter"] == setting.parameter, "condition"].dropna()
            hint = suggestion(str(setting.condition), known) if len(known) else "Leave it out."
            raise UsageError(
                f'{option}: {setting.parameter} has no condition "{setting.condition}". {hint}'
            )


def changed(
    population: pd.DataFrame, model: Model, column: str, settings: Iterable[Setting], level: int = 0
) -> pd.DataFrame:
    """Put each setting's value number `level` in a column. Means are given on the natural scale."""
    table = population.copy()
    for setting in sorted(settings, key=lambda each: each.condition is not None):
        value, parameter = setting.values[level], model.free.get(setting.parameter)
        if parameter is None:
            continue
        if column == "mean":
            if not parameter.lower < value < parameter.upper:
                raise UsageError(
                    f"A mean {setting.parameter} of {value:g} is impossible in {model.name}. Give "
                    f"one strictly between {parameter.lower:g} and {parameter.upper:g}."
                )
            value = parameter.unconstrained(value)
        if column == "sd" and value <= 0:
            raise UsageError(f"--sd: {setting.parameter} is {value:g}. Give a positive number.")
        table.loc[setting.rows(table), column] = value
    return table


def grid_cells(population: pd.DataFrame, model: Model, grid: list[Setting]) -> list[pd.DataFrame]:
    """Cross the parameters' means. A parameter's values in several conditions move together."""
    cells = [population]
    for name in dict.fromkeys(setting.parameter for setting in grid):
        axis = [setting for setting in grid if setting.parameter == name]
        size, *others = {len(setting.values) for setting in axis}
        if others:
            raise UsageError(f"--grid: give {name} as many values in each condition.")
        cells = [changed(cell, model, "mean", axis, i) for cell in cells for i in range(size)]
    return cells

"""Figures of parameter recovery, model recovery and power."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bids_app.reports.figures import new_figure


def recovery(table: pd.DataFrame) -> Figure:
    """Estimated against true group means, a row for each model. Failed fits are crosses."""
    table = table.assign(condition=table["condition"].fillna("") if "condition" in table else "")
    conditions, models = list(table["condition"].unique()), table.groupby("model", sort=False)
    width = int(models["parameter"].nunique().max())
    figure, axes = new_figure(3.2 * models.ngroups, models.ngroups, width)
    for i, (model, own) in enumerate(models):
        for axis, (name, rows) in zip(axes[i * width :], own.groupby("parameter"), strict=False):
            ends = rows[["true_natural", "natural"]].to_numpy()
            axis.plot(*[[ends.min(), ends.max()]] * 2, color="0.8")
            # Studies with the same truth stand side by side.
            apart = rows.groupby("true_natural")["natural"].transform(_side_by_side)
            x = rows["true_natural"] + apart * np.ptp(ends)
            for (condition, passed), some in rows.groupby(["condition", "converged"]):
                colour, at = f"C{conditions.index(condition)}", x[some.index]
                text = f"{condition}{'' if passed else ' failed'}"
                axis.plot(at, some["natural"], "." if passed else "x", color=colour, label=text)
                if "natural_lower" in some:
                    interval = some["natural_lower"], some["natural_upper"]
                    axis.vlines(at, *interval, color=colour, linewidth=0.5)
            title = f"{model}: {name}".replace("_", " ")
            axis.set(title=title, xlabel="true mean", ylabel="estimated mean")
        if axes[i * width].get_legend_handles_labels()[1]:
            axes[i * width].legend(frameon=False)
    for axis in axes:
        axis.set_visible(axis.has_data())
    return figure


def _side_by_side(values: pd.Series) -> np.ndarray:
    return np.linspace(-0.06, 0.06, len(values) + 2)[1:-1]


def confusion(table: pd.DataFrame) -> Figure:
    models, selected = table["model"].unique(), table["selected"].unique()
    shares, counts = (table[k].to_numpy().reshape(len(models), -1) for k in ("share", "n_studies"))
    figure, (axis,) = new_figure(1.2 + 0.6 * len(models))
    axis.imshow(shares, cmap="Blues", vmin=0, vmax=1.6, aspect="auto")
    for (row, column), count in np.ndenumerate(counts):
        axis.text(column, row, str(count), ha="center", va="center")
    axis.set_xticks(range(len(selected)), selected)
    axis.set_yticks(range(len(models)), models)
    axis.set(xlabel="lowest iBIC (studies)", ylabel="true model")
    return figure


def power(table: pd.DataFrame) -> Figure:
    """Power, sign errors and f2 against sample size, a line for each planted effect."""
    figure, (found, wrong, size) = new_figure(3.2, columns=3, sharex=True)
    keys = list(table.dropna(axis="columns", how="all").filter(["condition", "effect"]))
    for i, (levels, rows) in enumerate(table.groupby(keys, dropna=False)):
        n, colour = rows["n_people"], f"C{i}"
        text = f"{' '.join(map(str, levels))} ({rows['n_failed'].sum()} failed fits)"
        found.plot(n, rows["power"], "o-", color=colour, label=text)
        found.vlines(n, rows["power_lower"], rows["power_upper"], color=colour, linewidth=0.8)
        wrong.plot(n, rows["sign_error_rate"], "o-", color=colour)
        size.plot(n, rows["f2"], "o-", color=colour)
        size.axhline(rows["true_f2"].iloc[0], color=colour, linestyle=":")
    found.axhline(0.8, color="0.8", zorder=0)
    found.set(xlabel="people", ylabel="power", ylim=(-0.03, 1.03))
    found.set_xticks(table["n_people"].unique())
    wrong.set(xlabel="people", ylabel="wrong signs among findings", ylim=(-0.03, 0.53))
    wrong.set_ylim(top=max(0.53, table["sign_error_rate"].fillna(0).max() + 0.03))
    size.set(xlabel="people", ylabel="median f2 (dotted: planted)")
    effect = f"effect on {table['parameter'].iloc[0]}".replace("_", " ")
    figure.legend(title=effect, frameon=False, loc="outside right upper")
    return figure

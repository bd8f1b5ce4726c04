"""Figures for the reports, from tables and images."""

from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure

WIDTH = 10
MOST_COLUMNS = 60
# Labels come from users' files, in which a dollar sign is not mathematics.
rcParams.update(
    {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False, "font.size": 9}
)


def new_figure(
    height: float, rows: int = 1, columns: int = 1, **more: Any
) -> tuple[Figure, list[Axes]]:
    figure = Figure((WIDTH, height), layout="constrained")
    return figure, list(figure.subplots(rows, columns, squeeze=False, **more).flat)


def parameter_histograms(table: pd.DataFrame) -> Figure:
    values = table.select_dtypes("number")
    figure, axes = new_figure(2.4, columns=values.shape[1])
    keys = [name for name in ("session", "condition") if name in table]
    for axis, name in zip(axes, values, strict=True):
        bins = np.histogram_bin_edges(values[name], 16).tolist()
        for level, rows in table.groupby(keys) if keys else [((), table)]:
            axis.hist(rows[name], bins, alpha=0.6, label=", ".join(level))
        axis.set_xlabel(str(name).replace("_", " "))
    axes[0].set_ylabel("people")
    if keys:
        axes[-1].legend(frameon=False)
    return figure


def choices_against_model(events: pd.DataFrame) -> Figure:
    """One session's choices and outcomes, the model's probability of each, and its signals."""
    figure, (top, middle, bottom) = new_figure(5, rows=3, sharex=True)
    made = events.dropna(subset="choice").sort_values("choice")
    dots = top.scatter(
        made["trial"], made["choice"], c=made["outcome"], s=14, cmap="coolwarm", plotnonfinite=True
    )
    top.margins(y=0.3)
    top.set_ylabel("choice")
    figure.colorbar(dots, ax=top, label="outcome", pad=0.01, aspect=8)
    middle.plot(events["trial"], events["choice_probability"], ".-", color="0.3", linewidth=0.6)
    middle.set(ylabel="model's P(choice)", ylim=(0, 1.03))
    for name in "chosen_value", "prediction_error":
        bottom.plot(
            events["trial"],
            events[name],
            ".-",
            linewidth=0.8,
            markersize=3,
            label=name.replace("_", " "),
        )
    bottom.legend(frameon=False, ncols=2, loc="lower right", bbox_to_anchor=(1, 0.95))
    bottom.set_xlabel("trial")
    for axis in top, middle, bottom:
        for trial in events.loc[events["block"].diff() > 0, "trial"]:
            axis.axvline(trial - 0.5, color="0.85", zorder=0)
    return figure


def design_matrix(matrix: pd.DataFrame) -> Figure:
    figure, (axis,) = new_figure(1 + 0.13 * min(matrix.shape[1], MOST_COLUMNS))
    shown = matrix.iloc[:, :MOST_COLUMNS]
    axis.imshow(
        (shown / shown.abs().max()).T,
        aspect="auto",
        cmap="RdBu_r",
        vmin=-1,
        vmax=1,
        interpolation="none",
    )
    axis.set_yticks(range(shown.shape[1]), shown.columns, fontsize=7)
    axis.set_xlabel("volume")
    return figure


def projections(z: nib.Nifti1Image, mask: nib.Nifti1Image, threshold: float = 0) -> Figure:
    """The most extreme z along each axis, over the mask's shadow; left is on the left."""
    z, mask = nib.as_closest_canonical(z), nib.as_closest_canonical(mask)
    values, inside = np.nan_to_num(z.get_fdata()), mask.get_fdata() > 0
    ends = nib.affines.apply_affine(z.affine, [[-0.5] * 3, np.array(z.shape) - 0.5])
    largest = max(np.abs(values).max(), 4)
    # A person has many of these, and laying one out automatically would double its cost.
    figure = Figure((WIDTH, 3))
    axes = figure.subplots(
        1, 3, gridspec_kw={"left": 0.07, "right": 0.9, "bottom": 0.15, "top": 0.98, "wspace": 0.3}
    )
    for along, axis in enumerate(axes):
        across, up = (i for i in range(3) if i != along)
        peak = np.take_along_axis(
            values, np.abs(values).argmax(along, keepdims=True), along
        ).squeeze(along)
        place: dict[str, Any] = {"origin": "lower", "extent": (*ends[:, across], *ends[:, up])}
        axis.imshow(inside.sum(along).T, cmap="Greys", vmax=4 * inside.sum(along).max(), **place)
        shown = np.ma.masked_where(np.abs(peak) <= threshold, peak).T
        colours = axis.imshow(shown, cmap="RdBu_r", vmin=-largest, vmax=largest, **place)
        axis.set(xlabel=f"{'xyz'[across]} (mm)", ylabel=f"{'xyz'[up]} (mm)")
        axis.locator_params(nbins=4)
    figure.colorbar(colours, figure.add_axes((0.92, 0.2, 0.012, 0.7)), label="z")
    return figure

"""A fitted model against the choices that it was fitted to."""

import numpy as np
import pandas as pd

from bids_app.arrays import Floats
from bids_app.checks.measures import above_chance
from bids_app.models.model import Model
from bids_app.simulation.replay import Replay

REPLICATES = 40
REPLICATES_AT_ONCE = 10
MOST_POINTS = 25
SHOWN_SHARE = 0.95
"""Curves end where this share of choices lies behind, since few people get further."""


def learning_curves(
    replay: Replay, scored: pd.DataFrame, model: Model, theta: Floats, rng: np.random.Generator
) -> pd.DataFrame:
    """Return observed curves, and those of replays with (units, parameters, replicates)."""
    last = int(np.ceil(scored["age"].quantile(SHOWN_SHARE)))
    width = -(-last // MOST_POINTS)
    start = ((scored["age"] - 1) // width * width + 1).where(scored["age"] <= last).astype("Int64")
    points = [*(scored[key] for key in scored.filter(["condition"])), start.rename("first_trial")]
    replays: dict[str, list[pd.DataFrame]] = {}
    for first in range(0, theta.shape[2], REPLICATES_AT_ONCE):
        some = theta[..., first : first + REPLICATES_AT_ONCE]
        for name, values in _replayed(replay, scored, model, some, rng).items():
            means = pd.DataFrame(values, scored.index).groupby(points).mean()
            replays.setdefault(name, []).append(means)
    curves = []
    for name, parts in replays.items():
        observed, means = scored[name].groupby(points), pd.concat(parts, axis=1)
        curve = {"measure": name, "n_choices": observed.count(), "observed": observed.mean()}
        lower, upper = means.quantile([0.025, 0.975], axis=1).to_numpy()
        curves.append(
            pd.DataFrame(curve).assign(predicted=means.mean(axis=1), lower=lower, upper=upper)
        )
    table = pd.concat(curves).query("n_choices > 0").reset_index()
    table.insert(len(points), "last_trial", np.minimum(table["first_trial"] + width - 1, last))
    return table


def _replayed(
    replay: Replay, scored: pd.DataFrame, model: Model, theta: Floats, rng: np.random.Generator
) -> dict[str, Floats]:
    """Return each measure as (rows of `scored`, replicates); NaN wherever the real one is."""
    played, order = replay.play(model, theta, rng), np.argsort(replay.sequences.row)
    option, accuracy = played.option[order], scored[["accuracy"]].to_numpy(float)
    values = {
        "accuracy": np.where(option == replay.chosen[order, None], accuracy, 1 - accuracy),
        "outcome": replay.sequences.fields["outcome"][0, played.donor[order]],
        "switch_rate": option != option[scored["previous"]],
    }
    # Among three options, one wrong choice does not say which was right.
    if (scored["n_offered"] > 2).any():
        values["accuracy"] = np.full(option.shape, np.nan)
    return {
        name: np.where(played.lost[order] | scored[[name]].isna().to_numpy(), np.nan, value)
        for name, value in values.items()
    }


def model_predictions(replay: Replay, model: Model, theta: Floats) -> pd.DataFrame:
    """Return what the model foretold of each choice among two or more options."""
    sequences, p = replay.sequences, replay.probabilities(model, theta)
    offered = sequences.fields.get("offered", np.ones(p.shape))
    trial, first, likeliest = np.arange(p.shape[1]), offered.argmax(axis=0), p.max(axis=0)
    decided = (p > likeliest - 1e-9).sum(axis=0) == 1
    table = pd.DataFrame(
        {
            "unit": sequences.unit[sequences.sequence],
            "probability": p[replay.chosen, trial],
            "hit": np.where(decided, p[replay.chosen, trial] == likeliest, np.nan),
            "chance": 1 / offered.sum(axis=0),
            "predicted": p[first, trial],
            "observed": replay.chosen == first,
        }
    )
    return table.join(sequences.units.filter(["condition"]), on="unit").query("chance < 1")


def person_fit(predictions: pd.DataFrame) -> pd.DataFrame:
    """By unit: the mean probability of the choices, and how often the likeliest was chosen."""
    units = predictions.groupby("unit")
    return pd.DataFrame(
        {
            "predictive_probability": units["probability"].mean(),
            "predicted_share": units["hit"].mean(),
            "predicted_p": above_chance(
                units["hit"].sum(), units["hit"].count(), units["chance"].mean()
            ),
        }
    )


def quintiles(predictions: pd.DataFrame) -> pd.DataFrame:
    """The first option's predicted and observed share, in fifths of the predictions.

    Equal predictions stay in one fifth, so there may be fewer than five.
    """
    table = predictions.dropna(subset="predicted")
    keys = list(table.filter(["condition"]))
    within = table.groupby(keys or np.zeros(len(table)))["predicted"]
    fifth = np.ceil(within.rank(pct=True) * 5).astype(int)
    groups = table.assign(quintile=fifth).groupby([*keys, "quintile"])
    return groups[["predicted", "observed"]].mean().assign(n_choices=groups.size()).reset_index()

"""A model run on NumPy arrays, over all sequences and many draws at once."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from bids_app.arrays import Bools, Floats
from bids_app.models import Names, Trial, Value, per_option
from bids_app.models.model import Model, State
from bids_app.models.sequences import Sequences, arrange

CELLS_IN_CACHE = 12_000
"""Sequences x draws in one pass: enough to hide Python's overhead, and no more."""


def initial_state(model: Model, p: Names, n_options: int, n_sequences: int) -> State:
    """Return the starting state, each variable shaped (options or 1, sequences, draws or 1)."""
    return {
        name: np.zeros((n_options, n_sequences, 1)) + value.value
        if isinstance(value, per_option)
        else np.zeros((1, n_sequences, 1)) + value
        for name, value in model.start(p).items()
    }


def _play(
    model: Model, sequences: Sequences, theta: Floats
) -> Iterator[tuple[slice, Names, State, Trial, Floats, dict[str, Value]]]:
    """Yield each step's trials, parameters, state before it, log likelihood and signals."""
    free = model.natural(np.moveaxis(theta, 1, 0)[:, None, sequences.unit])
    p, running = model.complete(free), len(sequences.unit)
    state = initial_state(model, p, sequences.shape.n_options, running)
    sizes = {name: len(value) for name, value in state.items()}
    for span, trial in sequences.steps:
        if span.stop - span.start < running:
            running = span.stop - span.start
            p, state = model.complete(_leading(free, running)), _leading(state, running)
        log_likelihood, after, signals = model.step(p, state, trial)
        yield span, p, state, trial, log_likelihood, signals
        state = {name: _shaped(after[name], size, running) for name, size in sizes.items()}


def _leading(arrays: Mapping[str, Floats], n: int) -> dict[str, Floats]:
    return {name: array[:, :n] for name, array in arrays.items()}


def _shaped(value: Value, size: int, n: int) -> Floats:
    """A rule may set a state variable to a plain number, or to the same for all options."""
    return value if np.shape(value)[:2] == (size, n) else np.zeros((size, n, 1)) + value


@np.errstate(all="ignore")
def log_likelihood(model: Model, sequences: Sequences, theta: Floats) -> Floats:
    """Map unconstrained (units, parameters, draws) to (units, draws); -inf where impossible."""
    n, n_draws = len(sequences.unit), theta.shape[2]
    totals = np.zeros((n, n_draws))
    width = max(CELLS_IN_CACHE // n, 32)
    for draws in (slice(first, first + width) for first in range(0, n_draws, width)):
        for span, _, _, _, step, _ in _play(model, sequences, theta[..., draws]):
            totals[: span.stop - span.start, draws] += step[0]
    members = csr_array((np.ones(n), (sequences.unit, np.arange(n))))
    return members @ np.where(np.isnan(totals), -np.inf, totals)


def pointwise_log_likelihood(model: Model, sequences: Sequences, theta: Floats) -> Iterator[Floats]:
    """For (units, parameters, draws), yield the packed trials a step at a time: (trials, draws)."""
    with np.errstate(all="ignore"):
        for span, _, _, _, step, _ in _play(model, sequences, theta):
            yield np.broadcast_to(step[0], (span.stop - span.start, theta.shape[2]))


@np.errstate(all="ignore")
def signals(model: Model, sequences: Sequences, theta: Floats) -> pd.DataFrame:
    """Return the signals for unconstrained (units, parameters), indexed by trial-table row.

    Values are those before the trial's outcome. Signals of an outcome are NaN without feedback.
    """
    steps = []
    for _, p, state, trial, step, evoked in _play(model, sequences, theta[..., None]):
        columns = {"choice_probability": np.where(step > -np.inf, np.exp(step), np.nan)}
        if model.rule.has_values:
            values = model.rule.values(p, Names(**state), trial)
            others = trial.total((1 - trial.chosen) * values) / (trial.n_offered - 1)
            columns |= {"chosen_value": trial.of_chosen(values), "unchosen_value": others}
            evoked["absolute_prediction_error"] = np.abs(evoked["prediction_error"])
        shown = np.ones(step.shape) if trial.feedback is None else trial.feedback
        columns |= {name: np.where(shown, value, np.nan) for name, value in evoked.items()}
        steps.append(np.stack(np.broadcast_arrays(*columns.values()), axis=-1)[0, :, 0])
    return pd.DataFrame(np.concatenate(steps), sequences.row, list(columns)).sort_index()


def signal_names(model: Model) -> list[str]:
    """Return the columns of `signals`, by running the model on one made-up trial."""
    trial = {"participant_id": "", "block": 1, "options": "A|B", "choice": "A", "outcome": 1}
    return list(signals(model, arrange(pd.DataFrame([trial])), np.zeros((1, len(model.free)))))


def inert(model: Model, sequences: Sequences) -> Bools:
    """(units, parameters): whether a unit's likelihood is the same at any value of a parameter."""
    n = len(model.free)
    point = np.array([max(p.prior_mean, p.least_mean) + 0.3 for p in model.free.values()])
    points = point[:, None] - 0.2 * np.eye(n, n + 1, 1)
    values = log_likelihood(model, sequences, np.tile(points, (len(sequences.units), 1, 1)))
    return (values[:, 1:] == values[:, :1]) & np.isfinite(values[:, :1])

"""The delta rule, and the standard variations on it."""

import numpy as np

from bids_app.models import Names, Rule, Trial, Value, fixed, positive, proportion


def delta_update(state: Names, trial: Trial, outcome: Value, rate: Value) -> dict[str, Value]:
    """Move the chosen option's value a share `rate` of the way to `outcome`."""
    error = outcome - trial.of_chosen(state.value)
    step = rate * error
    return {
        "value": np.where(trial.chosen, state.value + step, state.value),
        "prediction_error": error,
        "weighted_prediction_error": step,
    }


SOFTMAX = {"inverse_temperature": positive(), "initial_value": fixed(0)}


class RescorlaWagner(Rule):
    """The chosen option's value moves towards the outcome at a constant rate."""

    citation = "Rescorla & Wagner 1972"
    parameters = {"learning_rate": proportion(), **SOFTMAX}

    def learn(self, p: Names, state: Names, trial: Trial) -> dict[str, Value]:
        return delta_update(state, trial, trial.outcome, p.learning_rate)


class TwoRates(Rule):
    """The delta rule with one rate for positive errors and another for negative ones."""

    citation = "Frank et al. 2007"
    parameters = {
        "learning_rate_positive": proportion(),
        "learning_rate_negative": proportion(),
        **SOFTMAX,
    }

    def learn(self, p: Names, state: Names, trial: Trial) -> dict[str, Value]:
        better = trial.outcome > trial.of_chosen(state.value)
        rate = np.where(better, p.learning_rate_positive, p.learning_rate_negative)
        return delta_update(state, trial, trial.outcome, rate)


class Forgetting(Rule):
    """The delta rule, with the values of the options not chosen decaying to their start."""

    citation = "Ito & Doya 2009"
    parameters = {"learning_rate": proportion(), "forgetting_rate": proportion(0.2), **SOFTMAX}

    def learn(self, p: Names, state: Names, trial: Trial) -> dict[str, Value]:
        learned = delta_update(state, trial, trial.outcome, p.learning_rate)
        decayed = state.value + p.forgetting_rate * (p.initial_value - state.value)
        return learned | {"value": np.where(trial.chosen, learned["value"], decayed)}


class Fictive(Rule):
    """The delta rule, with the option not chosen learning as if it had paid the other outcome."""

    citation = "Glascher, Hampton & O'Doherty 2009"
    parameters = {
        "learning_rate": proportion(),
        "fictive_weight": fixed(1, proportion()),
        **SOFTMAX,
    }
    two_options = binary_outcomes = True

    def learn(self, p: Names, state: Names, trial: Trial) -> dict[str, Value]:
        learned = delta_update(state, trial, trial.outcome, p.learning_rate)
        error = trial.opposite - state.value
        imagined = state.value + p.fictive_weight * p.learning_rate * error
        return learned | {
            "value": np.where(trial.chosen, learned["value"], imagined),
            "fictive_prediction_error": trial.total((1 - trial.chosen) * error),
        }

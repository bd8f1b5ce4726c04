"""A learning rule of one's own. List it in the study file as models = ["surprise_gated.py"]."""

import numpy as np
from scipy.special import expit

from bids_app.models import Rule, per_option, positive, proportion, real


class SurpriseGated(Rule):
    """The delta rule, with a rate that depends on the size of the error."""

    parameters = {
        "base_rate": proportion(0.3),
        "surprise_gain": real(0, sd=1),
        "inverse_temperature": positive(3),
    }

    def start(self, p):
        return {"value": per_option(0)}

    def learn(self, p, state, trial):
        error = trial.outcome - trial.of_chosen(state.value)
        rate = expit(np.log(p.base_rate / (1 - p.base_rate)) + p.surprise_gain * np.abs(error))
        return {
            "value": np.where(trial.chosen, state.value + rate * error, state.value),
            "prediction_error": error,
            "weighted_prediction_error": rate * error,
            "gated_rate": rate,
        }

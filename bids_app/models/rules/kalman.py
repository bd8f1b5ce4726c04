"""The Kalman filter."""

import numpy as np

from bids_app.models import Names, Rule, Trial, Value, fixed, per_option, positive
from bids_app.models.rules.delta import SOFTMAX, delta_update


class KalmanFilter(Rule):
    """Each option's payoff drifts, and uncertainty sets the rate.

    Variances are in units of the outcome's noise variance, which choices cannot identify.
    """

    citation = "Daw et al. 2006"
    parameters = {
        "drift_variance": positive(0.2),
        "initial_variance": fixed(1, positive()),
        **SOFTMAX,
    }

    def start(self, p: Names) -> dict[str, Value]:
        return super().start(p) | {"variance": per_option(p.initial_variance)}

    def learn(self, p: Names, state: Names, trial: Trial) -> dict[str, Value]:
        variance = trial.of_chosen(state.variance)
        gain = variance / (variance + 1)
        return delta_update(state, trial, trial.outcome, gain) | {
            "variance": np.where(trial.chosen, gain, state.variance) + p.drift_variance,
            "uncertainty": variance,
            "dynamic_rate": gain,
        }

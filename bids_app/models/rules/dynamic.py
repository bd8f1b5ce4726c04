"""The winning model of Queirazza et al. 2019, with that paper's priors."""

import numpy as np

from bids_app.models import Names, Rule, Trial, Value, fixed, positive, proportion
from bids_app.models.rules.delta import delta_update


class DynamicRate(Rule):
    """The learning rate follows the slope of smoothed surprise, through a double sigmoid."""

    citation = "Krugel et al. 2009; Queirazza et al. 2019"
    parameters = {
        "inverse_temperature": positive(1, sd=10),
        "rate_stability": positive(0.5, sd=10),  # gamma
        "surprise_weight": proportion(0.5, sd=10),  # rho
        "initial_rate": fixed(0.5, proportion()),
        "initial_value": fixed(0),
    }

    def start(self, p: Names) -> dict[str, Value]:
        return super().start(p) | {"rate": p.initial_rate, "surprise": 0, "begun": 0}

    def squash(self, slope: Value) -> Value:
        """Map a slope to the share, from 0 to 1, by which the rate moves."""
        return 1 - np.exp(-(slope**2))

    def learn(self, p: Names, state: Names, trial: Trial) -> dict[str, Value]:
        size = np.abs(trial.outcome - trial.of_chosen(state.value))
        # Surprise starts at the first error, so that the first trial leaves the rate alone.
        before = np.where(state.begun, state.surprise, size)
        surprise = before + p.surprise_weight * (size - before)
        level = (surprise + before) / 2
        slope = np.where(level > 0, (surprise - before) / level, 0)
        share = self.squash(slope / p.rate_stability)
        rate = state.rate + share * np.where(slope > 0, 1 - state.rate, -state.rate)
        learned = delta_update(state, trial, trial.outcome, rate)
        return learned | {"rate": rate, "surprise": surprise, "begun": 1, "dynamic_rate": rate}


class DynamicRateTanh(DynamicRate):
    """The dynamic learning rate with a hyperbolic tangent in place of the double sigmoid."""

    def squash(self, slope: Value) -> Value:
        return np.tanh(np.abs(slope))

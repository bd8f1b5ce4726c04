"""Bayesian inference about which option is the good one."""

import numpy as np

from bids_app.models import Names, Trial, Value, positive, proportion
from bids_app.models.rules.reversal import Reversal


class HiddenState(Reversal):
    """One option is good, pays with probability `reliability`, and may swap after any trial."""

    citation = "Hampton, Bossaerts & O'Doherty 2006"
    parameters = {
        "inverse_temperature": positive(),
        "reversal_probability": proportion(0.1, upper=0.5),
        "reliability": proportion(0.75, sd=1, lower=0.5),
    }

    def start(self, p: Names) -> dict[str, Value]:
        return {"first_is_good": 0.5}

    def belief(self, p: Names, state: Names) -> Value:
        return 1 - p.reliability + (2 * p.reliability - 1) * state.first_is_good

    def logits(self, p: Names, state: Names, trial: Trial) -> Value:
        # Choosing by value would let reliability and inverse temperature stand in for each other.
        return p.inverse_temperature * trial.first * (2 * state.first_is_good - 1)

    def learn(self, p: Names, state: Names, trial: Trial) -> dict[str, Value]:
        belief, won = self.belief(p, state), trial.first_won
        likelihood = np.where(won, p.reliability, 1 - p.reliability)
        posterior = state.first_is_good * likelihood / np.where(won, belief, 1 - belief)
        return self.errors(trial, won - belief, posterior - state.first_is_good) | {
            "first_is_good": posterior + p.reversal_probability * (1 - 2 * posterior),
        }

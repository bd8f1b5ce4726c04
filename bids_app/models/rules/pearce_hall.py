"""Pearce and Hall's rule, as in TAPAS 4.10, with Queirazza's priors."""

import numpy as np

from bids_app.models import Names, Trial, Value, fixed, positive, proportion
from bids_app.models.rules.reversal import Reversal


class PearceHall(Reversal):
    """The size of the previous trial's error sets this trial's rate."""

    citation = "Pearce & Hall 1980"
    parameters = {
        "inverse_temperature": positive(1, sd=4),
        "salience": positive(0.1, sd=8**0.5),
        "initial_rate": proportion(0.5, sd=1),
        "initial_belief": fixed(0.5, proportion()),
    }

    def start(self, p: Names) -> dict[str, Value]:
        return {"belief": p.initial_belief, "rate": p.initial_rate}

    def learn(self, p: Names, state: Names, trial: Trial) -> dict[str, Value]:
        error = trial.first_won - state.belief
        step = p.salience * state.rate * error
        return self.errors(trial, error, step) | {
            "belief": state.belief + step,
            "rate": np.abs(error),
            "associability": state.rate,
        }

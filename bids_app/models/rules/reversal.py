"""What rules share that track which of two opposed options pays."""

import numpy as np

from bids_app.models import Names, Rule, Trial, Value


class Reversal(Rule):
    """Tracks one number, `belief`: the probability that the first option pays.

    Values are probabilities of winning. The errors named `stimulus_` are about the first option,
    whichever was chosen; the usual ones are about the chosen option.
    """

    two_options = binary_outcomes = True

    def belief(self, p: Names, state: Names) -> Value:
        return state.belief

    def values(self, p: Names, state: Names, trial: Trial) -> Value:
        belief = self.belief(p, state)
        return np.where(trial.first, belief, 1 - belief)

    def errors(self, trial: Trial, error: Value, weighted: Value) -> dict[str, Value]:
        sign = 2 * trial.of_chosen(trial.first) - 1
        return {
            "prediction_error": sign * error,
            "weighted_prediction_error": sign * weighted,
            "stimulus_error": error,
            "weighted_stimulus_error": weighted,
        }

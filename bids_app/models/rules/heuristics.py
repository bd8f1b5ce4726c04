"""Ways of choosing that learn no values, against which the other rules are compared."""

import numpy as np

from bids_app.models import Names, Rule, Trial, Value, per_option, proportion


class WinStayLoseShift(Rule):
    """Repeat a choice that won, and leave one that lost, each with its own probability."""

    citation = "Worthy & Maddox 2014"
    parameters = {"win_stay": proportion(), "lose_shift": proportion()}
    has_values = False
    binary_outcomes = True

    def start(self, p: Names) -> dict[str, Value]:
        return {"last": per_option(0), "stay": 0.5}

    def logits(self, p: Names, state: Names, trial: Trial) -> Value:
        # Shifts are spread evenly over the other options.
        odds = state.stay / (1 - state.stay) * np.maximum(trial.n_offered - 1, 1)
        return state.last * np.log(odds)

    def learn(self, p: Names, state: Names, trial: Trial) -> dict[str, Value]:
        return {"last": trial.chosen, "stay": np.where(trial.won, p.win_stay, 1 - p.lose_shift)}


class BiasedRandom(Rule):
    """Choose at random, with a constant bias towards the first option."""

    parameters = {}
    terms = ("bias",)
    has_values = False

    def start(self, p: Names) -> dict[str, Value]:
        return {}

    def logits(self, p: Names, state: Names, trial: Trial) -> Value:
        return 0 * trial.first

    def learn(self, p: Names, state: Names, trial: Trial) -> dict[str, Value]:
        return {}

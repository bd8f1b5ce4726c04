"""The Rescorla-Wagner/Pearce-Hall hybrid."""

import numpy as np

from bids_app.models import Names, Rule, Trial, Value, fixed, per_option, proportion
from bids_app.models.rules.delta import SOFTMAX, delta_update


class Hybrid(Rule):
    """The delta rule, its rate scaled by each option's running mean of unsigned errors."""

    citation = "Li et al. 2011"
    parameters = {
        "learning_rate": proportion(),
        "attention_rate": proportion(),
        "initial_attention": fixed(1, proportion()),
        **SOFTMAX,
    }
    # Errors act as rates, so larger outcomes would make the values diverge.
    outcome_limit = 1

    def start(self, p: Names) -> dict[str, Value]:
        return super().start(p) | {"attention": per_option(p.initial_attention)}

    def learn(self, p: Names, state: Names, trial: Trial) -> dict[str, Value]:
        before = trial.of_chosen(state.attention)
        learned = delta_update(state, trial, trial.outcome, p.learning_rate * before)
        after = before + p.attention_rate * (np.abs(learned["prediction_error"]) - before)
        return learned | {
            "attention": np.where(trial.chosen, after, state.attention),
            "associability": before,
        }

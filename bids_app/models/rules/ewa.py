"""Experience-weighted attraction."""

import numpy as np

from bids_app.models import Names, Rule, Trial, Value, per_option, proportion
from bids_app.models.rules.delta import SOFTMAX


class ExperienceWeightedAttraction(Rule):
    """An option's value moves less, the more experience there is of it."""

    citation = "Camerer & Ho 1999; den Ouden et al. 2013"
    parameters = {"value_retention": proportion(), "experience_retention": proportion(), **SOFTMAX}

    def start(self, p: Names) -> dict[str, Value]:
        return super().start(p) | {"experience": per_option(1)}

    def learn(self, p: Names, state: Names, trial: Trial) -> dict[str, Value]:
        before, had = trial.of_chosen(state.value), trial.of_chosen(state.experience)
        experience = p.experience_retention * had + 1
        after = (p.value_retention * had * before + trial.outcome) / experience
        return {
            "value": np.where(trial.chosen, after, state.value),
            "experience": np.where(trial.chosen, experience, state.experience),
            "prediction_error": trial.outcome - before,
            "weighted_prediction_error": after - before,
        }

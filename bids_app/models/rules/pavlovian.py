"""Go/no-go learning with a Pavlovian pull."""

from bids_app.models import Names, Rule, Trial, Value, proportion, real
from bids_app.models.rules.delta import SOFTMAX, delta_update


class Pavlovian(Rule):
    """The delta rule, with a cue's own value invigorating the go response."""

    citation = "Guitart-Masip et al. 2012"
    parameters = {"learning_rate": proportion(), "pavlovian_bias": real(sd=1), **SOFTMAX}
    two_options = go_no_go = True

    def start(self, p: Names) -> dict[str, Value]:
        return super().start(p) | {"expectation": p.initial_value}

    def logits(self, p: Names, state: Names, trial: Trial) -> Value:
        pull = p.pavlovian_bias * state.expectation
        return p.inverse_temperature * (state.value + trial.first * pull)

    def learn(self, p: Names, state: Names, trial: Trial) -> dict[str, Value]:
        error = trial.outcome - state.expectation
        return delta_update(state, trial, trial.outcome, p.learning_rate) | {
            "expectation": state.expectation + p.learning_rate * error,
            "cue_value": state.expectation,
            "cue_prediction_error": error,
        }

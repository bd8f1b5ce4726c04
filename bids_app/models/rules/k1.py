"""Sutton's K1, as in TAPAS 4.10, with Queirazza's priors."""

from scipy.special import expit

from bids_app.models import Names, Trial, Value, fixed, positive, proportion
from bids_app.models.rules.reversal import Reversal


class SuttonK1(Reversal):
    """The rate rises when errors agree with the trace of recent updates."""

    citation = "Sutton 1992"
    parameters = {
        "inverse_temperature": positive(1, sd=1),
        "meta_rate": positive(1, sd=10),  # mu
        "initial_trace": positive(0.005, sd=4),  # h
        "initial_belief": fixed(0.5, proportion()),
    }

    def start(self, p: Names) -> dict[str, Value]:
        return {"belief": p.initial_belief, "trace": p.initial_trace, "logit_rate": 0}

    def learn(self, p: Names, state: Names, trial: Trial) -> dict[str, Value]:
        error = trial.first_won - state.belief
        logit_rate = state.logit_rate + p.meta_rate * error * state.trace
        rate = expit(logit_rate)
        step = rate * error
        return self.errors(trial, error, step) | {
            "belief": state.belief + step,
            "trace": (state.trace + step) * (1 - rate),
            "logit_rate": logit_rate,
            "dynamic_rate": rate,
        }

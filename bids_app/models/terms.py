"""Choice terms, which compose with any learning rule."""

from typing import ClassVar

import numpy as np

from bids_app.models import Names, Parameter, Trial, Value, per_option, proportion, real


class Term:
    parameters: ClassVar[dict[str, Parameter]]

    def start(self) -> dict[str, Value]:
        return {}

    def logits(self, logits: Value, p: Names, state: Names, trial: Trial) -> Value:
        return logits

    def log_probability(self, log_probability: Value, p: Names, trial: Trial) -> Value:
        return log_probability

    def remember(self, trial: Trial) -> dict[str, Value]:
        """What a choice changes in the state, with or without feedback."""
        return {}


class Stickiness(Term):
    """A bonus for the option chosen last, outside the inverse temperature."""

    parameters = {"stickiness": real()}

    def start(self) -> dict[str, Value]:
        return {"chosen_last": per_option(0)}

    def logits(self, logits: Value, p: Names, state: Names, trial: Trial) -> Value:
        return logits + p.stickiness * state.chosen_last

    def remember(self, trial: Trial) -> dict[str, Value]:
        return {"chosen_last": trial.chosen}


class Bias(Term):
    """A bonus for the go response or, without one, for the first option in label order."""

    parameters = {"bias": real()}

    def logits(self, logits: Value, p: Names, state: Names, trial: Trial) -> Value:
        return logits + p.bias * trial.first


class Lapse(Term):
    """A share of choices made at random."""

    parameters = {"lapse": proportion(0.05, sd=1)}

    def log_probability(self, log_probability: Value, p: Names, trial: Trial) -> Value:
        return np.log((1 - p.lapse) * np.exp(log_probability) + p.lapse / trial.n_offered)


TERMS: dict[str, Term] = {"stick": Stickiness(), "bias": Bias(), "lapse": Lapse()}

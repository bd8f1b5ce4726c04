"""The base of every learning rule."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from math import inf
from types import SimpleNamespace
from typing import Any, ClassVar

from bids_app.models.parameter import Parameter
from bids_app.models.trial import Trial

Value = Any
"""A number, an array over people and draws, or a symbol."""
Names = SimpleNamespace
"""Parameters or state, as attributes."""


@dataclass(frozen=True)
class per_option:
    """Marks a starting value that each option has its own copy of."""

    value: Value


class Rule(ABC):
    """How values are learned. Branch with `numpy.where`, never with `if` on a value."""

    parameters: ClassVar[dict[str, Parameter]]
    citation: ClassVar[str] = ""
    terms: ClassVar[tuple[str, ...]] = ()
    """Choice terms that are always part of the model. `parameters` may give them other priors."""
    has_values: ClassVar[bool] = True
    """If so, `learn` gives `prediction_error` and `weighted_prediction_error`."""
    two_options: ClassVar[bool] = False
    """Whether the rule means something only for options that come in fixed pairs."""
    binary_outcomes: ClassVar[bool] = False
    """Whether the rule needs exactly two outcome values."""
    go_no_go: ClassVar[bool] = False
    """Whether the rule needs to know which option is an action."""
    outcome_limit: ClassVar[float] = inf
    """The largest outcome magnitude for which the rule is sound."""

    def start(self, p: Names) -> dict[str, Value]:
        """The state before a block's first trial."""
        return {"value": per_option(p.initial_value)}

    def values(self, p: Names, state: Names, trial: Trial) -> Value:
        """Each option's expected outcome."""
        return state.value

    def logits(self, p: Names, state: Names, trial: Trial) -> Value:
        """Each option's log probability of being chosen, up to a constant."""
        return p.inverse_temperature * self.values(p, state, trial)

    @abstractmethod
    def learn(self, p: Names, state: Names, trial: Trial) -> dict[str, Value]:
        """What an outcome changes in the state. Other names are signals for the fMRI design.

        Where the signal `valid` is 0, the parameters are impossible and get no likelihood.
        """

"""What a learning rule sees of one trial."""

from dataclasses import dataclass
from typing import Any

import numpy as np


def total(per_option: Any) -> Any:
    """Sum over the options."""
    return np.add.reduce(per_option, keepdims=True)


@dataclass(frozen=True)
class Trial:
    """Arrays or symbols. Flags are 1 or 0, and per-option fields broadcast against the rest."""

    n_options: int
    chosen: Any
    """Per option: whether it was chosen."""
    first: Any
    """Per option: whether it is the go response or, without one, first in label order."""
    offered: Any
    """Per option: whether it was on offer. None when all always are."""
    feedback: Any
    """Whether an outcome was shown. None when one always is."""
    outcome: Any
    extreme: Any
    """Whether the outcome counts as the one of larger magnitude."""
    won: Any
    """Whether the outcome was the better of two. For rules with `binary_outcomes`."""
    opposite: Any
    """The other of the two outcomes. For rules with `binary_outcomes`."""

    def of_chosen(self, per_option: Any) -> Any:
        """The chosen option's element."""
        return total(self.chosen * per_option)

    def total(self, per_option: Any) -> Any:
        """The sum over the options on offer."""
        return total(per_option if self.offered is None else self.offered * per_option)

    @property
    def n_offered(self) -> Any:
        return self.n_options if self.offered is None else total(self.offered)

    @property
    def first_won(self) -> Any:
        """Of two options that pay in opposition: whether the first paid, or would have."""
        return np.where(self.of_chosen(self.first), self.won, 1 - self.won)

    def log_softmax(self, logits: Any) -> Any:
        """The log probability of the choice. Exact for any shift, which only averts overflow."""
        if self.offered is not None:
            logits = np.where(self.offered, logits, -np.inf)
            chosen = total(np.where(self.chosen, logits, 0))
        elif self.n_options == 2:
            lead = total((2 * self.chosen - 1) * logits)
            shift = np.minimum(lead, 0)
            return shift - np.log1p(np.exp(2 * shift - lead))
        else:
            chosen = self.of_chosen(logits)
        shift = np.maximum.reduce(logits, keepdims=True)
        return chosen - shift - np.log(total(np.exp(logits - shift)))

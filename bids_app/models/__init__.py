"""Learning rules and choice terms, each written once.

A rule is plain NumPy arithmetic. Called on arrays it gives likelihoods, signals and simulated
choices; called on symbols it gives readable Stan and the sampler's gradient kernel.
"""

from bids_app.models.parameter import Parameter, fixed, positive, proportion, real
from bids_app.models.rule import Names, Rule, Value, per_option
from bids_app.models.trial import Trial

__all__ = [
    "Names",
    "Parameter",
    "Rule",
    "Trial",
    "Value",
    "fixed",
    "per_option",
    "positive",
    "proportion",
    "real",
]

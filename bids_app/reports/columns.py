"""What the columns of the behavioural tables mean, for their sidecars."""

from functools import partial

from bids_app.dataset.derivatives import describe_columns
from bids_app.dataset.trial_table import COLUMNS

MEANINGS = COLUMNS | {
    "choice_probability": "The model's probability of the choice that was made.",
    "chosen_value": "The chosen option's value, before the outcome.",
    "unchosen_value": "The mean value of the other options offered, before the outcome.",
    "prediction_error": "The outcome, as the model values it, minus the chosen option's value.",
    "weighted_prediction_error": "The prediction error times the trial's learning rate.",
    "absolute_prediction_error": "The size of the prediction error.",
    "link": "How the natural scale maps to the unconstrained one.",
    "mean": "The group's mean, on the unconstrained scale.",
    "sd": "The SD between people, on the unconstrained scale.",
    "natural": "The group's mean, transformed to the natural scale.",
    "flag": "Why the estimate deserves a second look. The person stays in the analysis.",
    "ibic": "Integrated BIC; lower is better.",
    "ibic_error": "The Monte Carlo standard error of ibic.",
    "log_evidence": "The log likelihood of all choices, averaged over the group's distribution.",
    "n_group_parameters": "The means and SDs of the group that were estimated.",
    "looic": "PSIS-LOO deviance, leaving out one choice at a time; lower is better.",
    "looic_error": "The standard error of looic, over choices.",
    "loo_unreliable": "The share of choices whose Pareto k is above 0.7.",
    "expected_frequency": "The expected share of people who follow the model.",
    "exceedance": "The probability that the model is the most frequent.",
    "protected_exceedance": "The same, allowing that all may be equally frequent.",
    "converged": "Whether the fit passed its diagnostics.",
    "selected": "Whether the model gives the regressors.",
    "attempts": "Fits made, each with twice the effort of the last.",
    "drift": "How far the group's numbers moved in EM's last rounds, in standard errors.",
    "group_rhat": "The largest rank-normalised R-hat among the group's means and SDs.",
    "group_ess": "Their smallest bulk effective sample size.",
    "individual_rhat": "The largest R-hat among people's parameters.",
    "divergent_share": "The share of draws that ended in a divergence.",
}
MEANINGS |= {
    f"{name}_{end}": f"The {end} end of the equal-tailed 95% interval of {name}."
    for name in ("mean", "sd", "natural")
    for end in ("lower", "upper")
}


described = partial(describe_columns, MEANINGS)

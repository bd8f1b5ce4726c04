"""The binary hierarchical Gaussian filter, as in TAPAS 4.10, with Queirazza's priors."""

import numpy as np
from scipy.special import expit

from bids_app.models import Names, Trial, Value, fixed, positive, proportion, real
from bids_app.models.rules.reversal import Reversal


class HierarchicalGaussianFilter(Reversal):
    """Three coupled random walks: the outcome, its tendency (level 2) and its volatility (3)."""

    citation = "Mathys et al. 2011"
    parameters = {
        "inverse_temperature": positive(1, sd=1),
        "kappa": proportion(2.2, sd=4, upper=3),
        "theta": proportion(0.0025, sd=4, upper=0.005),
        "omega": fixed(-4, real(-3, sd=4)),
        "initial_mean_2": fixed(0),
        "initial_variance_2": fixed(0.1, positive(0.1)),
        "initial_mean_3": fixed(1),
        "initial_variance_3": fixed(1, positive()),
    }

    def start(self, p: Names) -> dict[str, Value]:
        return {
            "mean_2": p.initial_mean_2,
            "variance_2": p.initial_variance_2,
            "mean_3": p.initial_mean_3,
            "variance_3": p.initial_variance_3,
        }

    def belief(self, p: Names, state: Names) -> Value:
        return expit(state.mean_2)

    def learn(self, p: Names, state: Names, trial: Trial) -> dict[str, Value]:
        belief = self.belief(p, state)
        error = trial.first_won - belief
        drift = np.exp(p.kappa * state.mean_3 + p.omega)
        precision = 1 / (state.variance_2 + drift)
        variance_2 = 1 / (precision + belief * (1 - belief))
        step = variance_2 * error
        volatility_error = (variance_2 + step**2) * precision - 1
        weight = drift * precision
        evidence = p.kappa**2 / 2 * weight * (weight + (2 * weight - 1) * volatility_error)
        variance_3 = 1 / (1 / (state.variance_3 + p.theta) + evidence)
        return self.errors(trial, error, step) | {
            "mean_2": state.mean_2 + step,
            "variance_2": variance_2,
            "mean_3": state.mean_3 + p.kappa / 2 * variance_3 * weight * volatility_error,
            "variance_3": variance_3,
            "valid": variance_3 > 0,
            "uncertainty": variance_2,
            "log_volatility": state.mean_3,
            "volatility_error": volatility_error,
        }

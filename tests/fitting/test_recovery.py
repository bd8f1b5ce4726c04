"""Every model's parameters are recovered from choices simulated by it."""

import numpy as np
import pytest
from scipy.stats import spearmanr

from bids_app.fitting.em import fit_em
from bids_app.fitting.mcmc import sample
from bids_app.fitting.problem import Problem
from bids_app.models.candidates import changed
from bids_app.models.catalogue import RULES
from bids_app.models.sequences import arrange
from bids_app.settings.behavior import Mcmc, ParameterChange
from bids_app.simulation.agents import Agents
from bids_app.simulation.tasks import bandit_task, reversal_task
from tests.choices import OWN_MODEL, model_named

# The group's natural-scale mean of each free parameter, and its SD on the unconstrained scale.
RATE, TEMPERATURE = (0.35, 0.9), (3, 0.4)
TRUTH = {
    "rw": [RATE, TEMPERATURE],
    "rw+stick+bias+lapse": [RATE, (5, 0.4), (0.5, 0.5), (0, 0.5), (0.1, 0.9)],
    "two_rates": [(0.5, 0.9), (0.2, 0.9), TEMPERATURE],
    "forgetting": [RATE, (0.2, 1), TEMPERATURE],
    "fictive": [RATE, (2, 0.4)],
    "ewa": [(0.7, 0.9), (0.5, 1), TEMPERATURE],
    "hybrid": [(0.3, 0.7), (0.3, 1.5), TEMPERATURE],
    "kalman": [(0.1, 1.2), TEMPERATURE],
    "hidden_state": [TEMPERATURE, (0.1, 1), (0.75, 1)],
    "pavlovian": [RATE, (0.4, 0.4), TEMPERATURE],
    "wsls": [(0.85, 0.7), (0.6, 0.7)],
    "random": [(0.3, 0.5)],
    "brown": [RATE, (1, 0.3), (-0.2, 0.15)],
    "brown_rho": [RATE, (1, 0.3)],
    "brown_beta": [RATE, (7, 2)],
    "brown_beta_omega": [RATE, (7, 2), (0.4, 0.5)],
    "dynamic": [TEMPERATURE, (0.6, 0.8), (0.4, 0.9)],
    "dynamic_tanh": [TEMPERATURE, (1, 0.8), (0.4, 0.9)],
    "hgf": [TEMPERATURE, (2.2, 0.8), (0.0025, 1)],
    "pearce_hall": [TEMPERATURE, (0.4, 0.4), (0.5, 1.2)],
    "k1": [TEMPERATURE, (1, 0.7), (0.5, 1.2)],
    OWN_MODEL: [RATE, (0, 0.7), TEMPERATURE],
}
# Its likelihood is a curved ridge, along which Laplace's approximation biases the group's mean.
BY_MCMC = ["dynamic"]
BRIEF = Mcmc(chains=2, warmup=150, draws=200)
ON_REVERSALS = ["hidden_state", "hgf"]
# Choices hardly depend on it at the paper's bound of 0.005, so it is held at its true mean.
UNIDENTIFIED = {"theta": ParameterChange(fixed=0.0025)}


def test_every_built_in_rule_is_listed():
    assert set(RULES) <= set(TRUTH)


@pytest.mark.acceptance
@pytest.mark.parametrize("name", TRUTH)
def test_parameters_are_recovered(name, machine):
    rng, model = np.random.default_rng(5), model_named(name)
    truth = dict(zip(model.free, TRUTH[name], strict=True))
    means = np.array([p.unconstrained(truth[key][0]) for key, p in model.free.items()])
    spreads = np.array([spread for _, spread in truth.values()])
    theta = means + spreads * rng.standard_normal((50, len(means)))
    agents, outcomes = Agents(model, theta), (0.75, 0.25) if "brown" in name else (1, -1)
    trials = (
        reversal_task(agents, rng, 600)
        if name in ON_REVERSALS
        else bandit_task(agents, rng, 60, 15, outcomes)
    )
    fitted = changed(model, UNIDENTIFIED)
    problem = Problem.plain(fitted, arrange(trials))
    fit = sample(problem, BRIEF, rng, machine) if name in BY_MCMC else fit_em(problem, rng)
    assert not fit.failures
    for key, found in zip(fitted.free, fit.theta.T, strict=True):
        true = theta[:, list(model.free).index(key)]
        print(
            name,
            key,
            spearmanr(found, true)[0].round(2),
            ((found.mean() - true.mean()) / true.std()).round(2),
        )
        assert spearmanr(found, true).statistic > 0.5, key
        assert abs(found.mean() - true.mean()) < 0.5 * true.std(), key

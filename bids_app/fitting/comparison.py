"""Criteria that compare models. Lower iBIC and LOOIC are better."""

import math

import numpy as np
from arviz_stats.base import array_stats
from scipy.integrate import quad
from scipy.special import (
    digamma,
    expit,
    gammainc,
    gammaincinv,
    gammaln,
    log_softmax,
    logsumexp,
    softmax,
    xlogy,
)

from bids_app.arrays import Floats
from bids_app.fitting.evidence import Evidence
from bids_app.fitting.problem import Fit
from bids_app.models.evaluate import pointwise_log_likelihood

LOO_DRAWS = 1000
FEWEST_TO_SMOOTH = 225
UNRELIABLE_PARETO_K = 0.7


def integrated_bic(fit: Fit, evidence: Evidence) -> dict[str, float]:
    """Huys et al. 2011: the group's numbers are penalised once, for all valid choices."""
    n_choices, n_group = len(fit.problem.sequences.row), len(fit.b) + len(fit.sigma)
    return {
        "ibic": -2 * evidence.log.sum() + n_group * np.log(n_choices),
        "ibic_error": 2 * np.sqrt(evidence.variance.sum()),
        "log_evidence": evidence.log.sum(),
        "n_people": len(evidence.log),
        "n_choices": n_choices,
        "n_group_parameters": n_group,
    }


def leave_one_choice_out(fit: Fit) -> dict[str, float]:
    """PSIS-LOO (Vehtari et al. 2017). The choice left out still shapes later trials' values."""
    assert fit.draws is not None
    theta = fit.theta_draws(every=max(fit.draws.b[..., 0].size // LOO_DRAWS, 1))
    steps = pointwise_log_likelihood(fit.problem.model, fit.problem.sequences, theta)
    score, shape = np.concatenate([smoothed_scores(step) for step in steps], axis=1)
    return {
        "looic": -2 * score.sum(),
        "looic_error": 2 * np.sqrt(len(score) * score.var()),
        "loo_unreliable": (shape > UNRELIABLE_PARETO_K).mean(),
    }


@np.errstate(all="ignore")
def smoothed_scores(log_likelihood: Floats) -> Floats:
    """Map (choices, draws) to each choice's left-out log probability and Pareto k: (2, choices)."""
    n_choices, n_draws = log_likelihood.shape
    weights, shapes = log_softmax(-log_likelihood, axis=1), np.zeros(n_choices)
    # Tied weights, as before any learning or at a rate of 1, have no tail and need no smoothing.
    tail = np.sort(log_likelihood, axis=1)[:, : math.ceil(3 * math.sqrt(n_draws)) + 1]
    smooth = tail[:, -2] - tail[:, tail.shape[1] * 2 // 3] > 1e-9
    if n_draws >= FEWEST_TO_SMOOTH and smooth.any():
        weights[smooth], shapes[smooth] = array_stats.psislw(log_likelihood[smooth])
    return np.stack([logsumexp(weights + log_likelihood, axis=1), shapes])


def random_effects_selection(log_evidence: Floats) -> dict[str, Floats]:
    """Let people differ in model (Stephan et al. 2009; Rigoux et al. 2014): (people, models)."""
    n_models = log_evidence.shape[1]
    counts, change = np.ones(n_models), np.inf
    while change > 1e-8:
        shares = softmax(log_evidence + digamma(counts), axis=1)
        counts, change = 1 + shares.sum(axis=0), np.abs(1 + shares.sum(axis=0) - counts).max()
    fit = (shares * np.where(shares > 0, log_evidence, 0) - xlogy(shares, shares)).sum()
    different = fit + gammaln(counts).sum() - gammaln(counts.sum()) + gammaln(n_models)
    equal = (logsumexp(log_evidence, axis=1) - np.log(n_models)).sum()
    chance = expit(equal - different)
    exceedance = np.array([_largest(counts[k], np.delete(counts, k)) for k in range(n_models)])
    return {
        "expected_frequency": counts / counts.sum(),
        "exceedance": exceedance,
        "protected_exceedance": (1 - chance) * exceedance + chance / n_models,
    }


def _largest(count: float, others: Floats) -> float:
    """The chance that a Dirichlet's component is its largest: that of a gamma among gammas."""
    return quad(lambda share: gammainc(others, gammaincinv(count, share)).prod(), 0, 1)[0]

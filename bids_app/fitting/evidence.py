"""Each person's likelihood averaged over the group's distribution, by importance sampling.

This is the integral of iBIC. Draws from the group alone seldom hit a person with many trials,
so most are placed around the person's own estimate, and weighted back to the group.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import gammaln, logsumexp, softmax

from bids_app.arrays import Floats
from bids_app.fitting.problem import Fit

FROM_GROUP = 0.25
"""The share of draws from the group itself, which bounds the weights wherever the estimate errs."""
TAIL_DF = 5
BATCH = 512


@dataclass(frozen=True)
class Evidence:
    log: Floats
    """(people,)"""
    variance: Floats
    """(people,) The Monte Carlo variance of `log`."""


def _weighted_draws(fit: Fit, n_draws: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Return effects (people, effects, draws) and their log weights (people, draws)."""
    n, n_own = len(fit.sigma), round(n_draws * (1 - FROM_GROUP))
    normal = rng.standard_normal((len(fit.u), n, n_draws))
    heavy = normal[..., :n_own] / np.sqrt(rng.chisquare(TAIL_DF, (len(fit.u), 1, n_own)) / TAIL_DF)
    root = np.linalg.cholesky(fit.covariance + np.diag(fit.sigma**2) * 1e-6)
    u = np.concatenate(
        [fit.u[..., None] + root @ heavy, fit.sigma[:, None] * normal[..., n_own:]], 2
    )

    in_group = (
        -((u / fit.sigma[:, None]) ** 2).sum(axis=1) / 2
        - np.log(fit.sigma * np.sqrt(2 * np.pi)).sum()
    )
    distance = ((np.linalg.inv(root) @ (u - fit.u[..., None])) ** 2).sum(axis=1)
    in_own = (
        gammaln((TAIL_DF + n) / 2)
        - gammaln(TAIL_DF / 2)
        - np.log(np.linalg.diagonal(root) * np.sqrt(TAIL_DF * np.pi)).sum(axis=1, keepdims=True)
        - (TAIL_DF + n) / 2 * np.log1p(distance / TAIL_DF)
    )
    proposal = np.logaddexp(np.log(FROM_GROUP) + in_group, np.log1p(-FROM_GROUP) + in_own)
    return u, fit.problem.log_likelihood(fit.b, u) + in_group - proposal


def log_evidence(fit: Fit, rng: np.random.Generator, n_draws: int = 4096) -> Evidence:
    """Draws with impossible parameters count as zero likelihood."""
    batches = [_weighted_draws(fit, BATCH, rng)[1] for _ in range(n_draws // BATCH)]
    weights = np.concatenate(batches, axis=1)
    shares = softmax(weights, axis=1)
    return Evidence(
        logsumexp(weights, axis=1) - np.log(weights.shape[1]), shares.var(axis=1) * weights.shape[1]
    )


def refined(fit: Fit, rng: np.random.Generator, n_draws: int = 128) -> Fit:
    """Take a step of EM on exact posterior moments, in place of Laplace's."""
    u, weights = _weighted_draws(fit, n_draws, rng)
    shares = softmax(weights, axis=1)[:, None]
    mean = (shares * u).sum(axis=2)
    centred = u - mean[..., None]
    # Where few draws carry the weight, their spread is too small: lean on the last estimate.
    doubt = (shares**2).sum(axis=2, keepdims=True)
    covariance = (shares * centred) @ centred.mT + doubt * fit.covariance
    centring = fit.problem.hierarchy.centring
    shift = np.linalg.lstsq(centring.reshape(mean.size, -1), mean.ravel())[0]
    mean -= centring @ shift
    sigma = np.sqrt((mean**2 + np.linalg.diagonal(covariance)).mean(axis=0))
    return replace(fit, b=fit.b + shift, sigma=sigma, u=mean, covariance=covariance)

"""The relevance vector machine with a linear kernel (Tipping 2001), for many labellings at once."""

import numpy as np
from scipy.special import expit

from bids_app.arrays import Bools, Floats

MOST_ROUNDS = 300
TOLERANCE = 0.01
"""The most that a settled machine's training probabilities move in a round, in log odds."""
IRRELEVANT = 0.01
"""A shrinking weight is removed once the data determine less than this share of it."""
LONGEST_STEP = 4.0


def fit_relevance(features: Floats, labels: Bools) -> Floats:
    """Map (labellings or 1, people, columns) and (labellings, people) to weights on the columns.

    Each round takes a Newton step towards the weights' mode and re-estimates their prior variances.
    """
    n = labels.shape[1]
    kernel = features @ features.mT
    scale = np.maximum(np.trace(kernel, axis1=1, axis2=2) / n, 1e-12)[:, None, None]
    basis = np.concatenate([kernel / scale, np.ones((len(kernel), 1, n))], axis=1)
    basis = np.broadcast_to(basis, (len(labels), n + 1, n))
    result, left = np.zeros((len(labels), n + 1)), np.arange(len(labels))
    kept = np.tile(np.arange(n + 1), (len(labels), 1))
    w, variance = np.zeros_like(result), np.ones_like(result)
    for _ in range(MOST_ROUNDS):
        w, variance, moved = _round(basis, labels[left], w, variance)
        result[left] = 0
        result[left[:, None], kept] = w
        going = np.flatnonzero((moved > TOLERANCE) & variance.any(axis=1))
        if not len(going):
            break
        # Only the machines still moving and their remaining vectors are carried on.
        removed = variance[going] == 0
        columns = np.argsort(removed, axis=1, kind="stable")[:, : (~removed).sum(axis=1).max()]
        left = left[going]
        basis, kept, w, variance = (x[going[:, None], columns] for x in (basis, kept, w, variance))
    return (result[:, None, :n] @ (features / scale))[:, 0]


def _round(
    basis: Floats, labels: Bools, w: Floats, variance: Floats
) -> tuple[Floats, Floats, Floats]:
    """Work in units of the prior SD, in which a removed weight needs no special case."""
    before = np.vecmat(w, basis)
    p, sd = expit(before), np.sqrt(variance)
    curvature = p * (1 - p)
    hessian = (basis * curvature[:, None]) @ basis.mT * sd[:, None] * sd[..., None]
    covariance = np.linalg.inv(hessian + np.eye(w.shape[1]))
    mode = sd * np.matvec(covariance, sd * np.matvec(basis, labels - p + curvature * before))
    moved = np.abs(np.vecmat(mode, basis) - before).max(axis=1)
    w = w + (mode - w) * (LONGEST_STEP / np.maximum(moved, LONGEST_STEP))[:, None]

    determined = 1 - np.linalg.diagonal(covariance)
    updated = w**2 / np.maximum(determined, 1e-12)
    # Where a few directions are shared by many vectors, each has a small share of them.
    floor = IRRELEVANT * np.maximum(determined.max(axis=1, keepdims=True), IRRELEVANT)
    relevant = (determined > floor) | (updated > variance)
    return w * relevant, updated * relevant, moved

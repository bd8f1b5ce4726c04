"""The mixed logistic model of choosing the better option (after Queirazza et al. 2019).

For a person with covariates x, and a stimulus s of +1/2 when the first option is the better and
-1/2 when the second is:

    logit P(first option) = (x a + bias) + (x b + slope) s

The person's bias and slope are correlated normal effects, and b holds the covariate-by-stimulus
terms. All of a person's choices at one level of s share a probability, so two counts stand for
them. The likelihood is integrated by adaptive Gauss-Hermite quadrature, and maximised.
"""

from itertools import product

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit, log_expit, logsumexp, softmax

from bids_app.arrays import Floats
from bids_app.checks.regression import NO_TEST, Row, estimable, t_test

NODES = 11
MODE_STEPS = 25
LARGEST_SLOPE = 1e-2
"""The gradient of the log likelihood, a person, below which it counts as maximised."""
LARGEST_LOGIT = 12
"""A mean beyond this is running off to infinity, as when a whole group never errs."""


def choice_counts(scored: pd.DataFrame) -> pd.DataFrame:
    """By person: `right` and `tries`, when the first option was the better and when it was not."""
    cells = scored.groupby(["participant_id", "first_better"])["accuracy"]
    counts = cells.agg(right="sum", tries="count").unstack(fill_value=0)
    return counts.reindex(columns=list(product(["right", "tries"], [1, 0])), fill_value=0)


def better_option_test(design: Floats, counts: Floats, column: int) -> Row:
    """Test one column's term with the stimulus. `counts` is (people, 4), as `choice_counts`."""
    right, tries = counts[:, :2], counts[:, 2:]
    if not estimable(design, right.sum(axis=1) / tries.sum(axis=1)):
        return NO_TEST
    # Each row turns (slope, bias) into the logit of being right at one level of the stimulus.
    cells = np.array([[0.5, 1], [0.5, -1]])
    if not tries.any(axis=0).all():  # The better option is always the same: a bias cannot be told.
        cells, right, tries = (
            cells[:1, :1],
            right.sum(1, keepdims=True),
            tries.sum(1, keepdims=True),
        )
    (people, width), k = design.shape, len(cells)
    sizes = np.sqrt((design**2).mean(axis=0))
    x, below = design / sizes, np.tril_indices(k)

    def evaluate(point: Floats) -> tuple[float, Floats, Floats]:
        root = np.zeros((k, k))
        root[below] = point[k * width :]
        mean = x @ point[: k * width].reshape(k, width).T @ cells.T
        log_likelihood, z, weights, p = _integrate(mean, cells @ root, right, tries)
        scores = (right[:, None] - tries[:, None] * p) @ cells
        score = np.einsum("nq,nqk->nk", weights, scores)
        by_root = np.einsum("nq,nqk,nql->kl", weights, scores, z)
        # Louis 1982: the information if the effects were known, less what not knowing them costs.
        known = np.einsum("nq,nqc,ck,cl->nkl", weights, tries[:, None] * p * (1 - p), cells, cells)
        spread = scores - score[:, None]
        information = known - (weights[..., None] * spread).mT @ spread
        return -log_likelihood, -np.append(score.T @ x, by_root[below]), information

    start = np.append(np.zeros(k * width), np.eye(k)[below] / 2)
    best = minimize(lambda point: evaluate(point)[:2], start, jac=True, options={"gtol": 1e-3})
    b = best.x[: k * width].reshape(k, width)
    if np.abs(best.jac).max() > LARGEST_SLOPE * people or np.abs(x @ b[0]).max() > LARGEST_LOGIT:
        return NO_TEST
    information = np.einsum("nkl,ni,nj->kilj", evaluate(best.x)[2], x, x).reshape(k * width, -1)
    # Maximum likelihood spends no degrees of freedom on the coefficients, so restore them.
    variance = np.linalg.pinv(information)[column, column] * people / (people - width)
    return t_test(b[0, column] / sizes[column], np.sqrt(variance) / sizes[column], people - width)


def _integrate(
    mean: Floats, loading: Floats, right: Floats, tries: Floats
) -> tuple[float, Floats, Floats, Floats]:
    """Integrate over standard normal z, where the (people, cells) logits are mean + loading z.

    Return the log likelihood, and each person's nodes, their weights and their probabilities.
    """
    k, mode = len(loading), np.zeros(mean.shape)
    for _ in range(MODE_STEPS):
        p = expit(mean + mode @ loading.T)
        curvature = (loading.T * (tries * p * (1 - p))[:, None]) @ loading + np.eye(k)
        step = np.linalg.solve(curvature, ((right - tries * p) @ loading - mode)[..., None])[..., 0]
        # Newton's method overshoots where the probabilities are extreme.
        mode += step / np.maximum(np.abs(step @ loading.T).max(axis=1, keepdims=True), 1)
        if np.abs(step).max() < 1e-6:
            break
    points, masses = np.polynomial.hermite_e.hermegauss(NODES)
    grid = np.array(list(product(range(NODES), repeat=k)))
    root = np.linalg.cholesky(np.linalg.inv(curvature))
    z = mode[:, None] + points[grid] @ root.mT
    logits = mean[:, None] + z @ loading.T
    fit = tries[:, None] * log_expit(logits) - (tries - right)[:, None] * logits
    terms = (fit + (points[grid] ** 2 - z**2) / 2 + np.log(masses[grid])).sum(axis=2)
    total = logsumexp(terms, axis=1).sum() + np.log(np.linalg.diagonal(root)).sum()
    return float(total), z, softmax(terms, axis=1), expit(logits)

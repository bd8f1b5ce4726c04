"""Choosing voxels from training people's maps and labels."""

from collections.abc import Iterator

import numpy as np
from scipy.special import entr, logit, stdtrit

from bids_app.arrays import Bools, Floats, Ints
from bids_app.glm.second_level import fit_ols
from bids_app.inference.clusters import Excursion, Lattice
from bids_app.prediction.features import moments
from bids_app.prediction.folds import INNER_FOLDS, balanced_weights, deal
from bids_app.prediction.linear import LOGISTIC

MIXES = (0.1, 0.5, 0.9)
"""The lasso's share of the penalty: glmnet's alpha."""
STRENGTHS = np.geomspace(0.8, 0.02, 8)
"""Penalties, as shares of the least one that removes every voxel."""
MOST_STEPS = 500
SPARE_CANDIDATES = 500


def largest_clusters(
    lattice: Lattice, p: float, count: int, values: Floats, labels: Bools, _: Ints
) -> Ints:
    """Keep the largest clusters in which the classes differ at a two-sided `p`."""
    with np.errstate(divide="ignore", invalid="ignore"):
        fit = fit_ols(np.column_stack([np.ones(len(labels)), labels]).astype(values.dtype), values)
    threshold = -stdtrit(fit.df, p / 2)
    beyond = Excursion.of(np.where(np.ptp(values, axis=0) > 0, fit.t, 0), threshold, "both")
    if not len(beyond.voxels):
        return beyond.voxels
    clusters, sizes, masses = beyond.clusters(lattice, threshold)
    return beyond.voxels[np.isin(clusters, np.lexsort((-masses, -sizes))[:count])]


def elastic_net(values: Floats, labels: Bools, order: Ints) -> Ints:
    """Keep the voxels of a class-weighted logistic elastic net, tuned by held-out deviance."""
    everyone = np.ones_like(labels)
    mean, precision = moments(values, everyone[None])
    scaled = ((values - mean) * np.sqrt(precision)).astype(np.float32)
    signs, counts = 2.0 * labels - 1, balanced_weights(labels, everyone)
    lassos = STRENGTHS * np.abs((signs * counts / (2 * len(labels))) @ scaled).max()
    if not lassos.any():
        return np.zeros(0, int)
    deviance, folds = np.zeros((len(lassos), len(MIXES))), deal(labels, order, INNER_FOLDS)
    for fold, column in np.ndindex(INNER_FOLDS, len(MIXES)):
        fits = path(scaled, labels, folds != fold, lassos, MIXES[column])
        for row, (voxels, weights, intercept) in enumerate(fits):
            losses = counts * LOGISTIC.value(signs * (scaled[:, voxels] @ weights + intercept))
            deviance[row, column] += losses[folds == fold].sum()
    row, column = divmod(int(deviance.argmin()), len(MIXES))
    return list(path(scaled, labels, everyone, lassos[: row + 1], MIXES[column]))[-1][0]


def path(
    values: Floats, labels: Bools, used: Bools, lassos: Floats, mix: float
) -> Iterator[tuple[Ints, Floats, float]]:
    """Yield the voxels, their weights and the intercept at each of the falling lasso penalties.

    Each is solved on a few candidates, to which any voxel that should have entered is added.
    """
    shares = (2.0 * labels - 1) * balanced_weights(labels, used) / used.sum()
    errors, previous = np.full(len(labels), 0.5), lassos[0]
    pull = np.abs((shares * errors).astype(values.dtype) @ values)
    voxels = np.zeros(0, int)
    for lasso in lassos:
        errors *= lasso / previous
        candidates, previous = voxels, lasso
        while True:
            wanted = min(2 * len(voxels) + SPARE_CANDIDATES, len(pull))
            candidates = np.union1d(candidates, np.argpartition(pull, -wanted)[-wanted:])
            part = values[:, candidates][used].astype(float)
            errors[used], weights, intercept = _solve_dual(
                part, shares[used], errors[used], lasso, lasso * (1 - mix) / mix
            )
            pull = np.abs((shares * errors).astype(values.dtype) @ values)
            voxels = candidates[weights != 0]
            if np.isin(np.flatnonzero(pull > lasso * (1 + 1e-5)), candidates).all():
                break
        yield voxels, weights[weights != 0], intercept


def _solve_dual(
    values: Floats, shares: Floats, errors: Floats, lasso: float, ridge: float
) -> tuple[Floats, Floats, float]:
    """Newton's method on each person's probability of the wrong class, which fix the weights.

    `shares` are people's signed weights. The intercept keeps `shares @ errors` at 0.
    """
    signed, sizes = shares[:, None] * values, np.abs(shares)

    def evaluate(errors: Floats) -> tuple[float, Floats]:
        pull = errors @ signed
        weights = (pull - np.clip(pull, -lasso, lasso)) / ridge
        return ridge * weights @ weights / 2 - sizes @ (entr(errors) + entr(1 - errors)), weights

    value, weights = evaluate(errors)
    for _ in range(MOST_STEPS):
        active = signed[:, weights != 0]
        gradient = sizes * logit(errors) + signed @ weights
        hessian = np.diag(sizes / (errors * (1 - errors))) + active @ active.T / ridge
        free, tied = np.linalg.solve(hessian, np.column_stack([gradient, shares])).T
        intercept = -(shares @ free) / (shares @ tied)
        step = -free - intercept * tied
        if -(gradient @ step) < 1e-12:
            return errors, weights, intercept
        step /= max(1, 1.01 * np.max(np.maximum(-step / errors, step / (1 - errors))))
        while (tried := evaluate(errors + step))[0] > value + 1e-4 * (gradient @ step) + 1e-15:
            step /= 2
        errors, (value, weights) = errors + step, tried
    raise ArithmeticError("The elastic net did not converge.")

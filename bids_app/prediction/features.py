"""Blocks of features, scaled by training people alone and reduced to as many columns as people.

Each feature is standardised, and each block is divided by the root of its number of features.
A block then has a total variance of 1, so that 200,000 voxels weigh as much as one score.
An L2-penalised linear model depends on features only through their inner products, which makes
the reduction exact.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from bids_app.arrays import Bools, Floats, Ints

Selector = Callable[[Floats, Bools, Ints], Ints]
"""Maps training people's features, labels and order to the features that are kept."""

FEATURES_IN_CACHE = 1024
MANY_FOLDS = 32
NEGLIGIBLE = 1e-10


@dataclass(frozen=True)
class Block:
    values: Floats
    """(people, features)"""
    select: Selector | None = None


def moments(values: Floats, train: Bools) -> tuple[Floats, Floats]:
    """Return each fold's means and inverse variances, (folds, features); 0 for a constant."""
    shares = train / train.sum(axis=1, keepdims=True)
    mean, square = shares @ values, shares @ np.square(values, dtype=float)
    variance = square - mean**2
    varies = variance > NEGLIGIBLE * square
    return mean, np.divide(1, variance, out=np.zeros_like(variance), where=varies)


def inner_products(values: Floats, train: Bools) -> Floats:
    """Map one block and (folds, people) to (folds, people, people), as scaled in each fold."""
    n, rows, columns = len(values), *np.triu_indices(len(values))
    upper, count = np.zeros((len(train), len(rows))), np.zeros((len(train), 1))
    for first in range(0, values.shape[1], FEATURES_IN_CACHE):
        part = values[:, first : first + FEATURES_IN_CACHE].astype(float)
        # Any origin gives the same result, and a near one keeps the digits.
        part -= part[train[0].argmax()]
        precision = moments(part, train)[1]
        count += np.count_nonzero(precision, axis=1, keepdims=True)
        if len(train) >= MANY_FOLDS:
            upper += precision @ (part[rows] * part[columns]).T
            continue
        for fold, scale in enumerate(np.sqrt(precision)):
            scaled = part * scale
            upper[fold] += (scaled @ scaled.T).take(rows * n + columns)
    products = np.empty((len(train), n, n))
    products[:, rows, columns] = products[:, columns, rows] = upper / np.maximum(count, 1)
    shares = train[:, None] / train.sum(axis=1)[:, None, None]
    products -= shares @ products
    return products - products @ shares.mT


@dataclass(frozen=True)
class Reduced:
    """Each fold's people on the principal axes of its training people."""

    train: Floats
    """(folds, training people, axes)"""
    test: Floats
    """(folds, held-out people, axes)"""
    axes: Floats
    """(folds, training people, axes): each axis as a sum of training people's features."""


def reduce(products: Sequence[Floats], train: Bools) -> Reduced:
    """Join blocks, given their inner products. Every fold holds out equally many people."""
    total, folds = np.sum(products, axis=0), len(train)
    against = total[train].reshape(folds, -1, train.shape[1]).mT
    own = against[train].reshape(folds, -1, against.shape[2])
    held = against[~train].reshape(folds, train.shape[1] - own.shape[1], own.shape[1])
    roots, vectors = np.linalg.eigh(own)
    real = roots > NEGLIGIBLE * np.maximum(roots[:, -1:], 1)
    axes = vectors * (real / np.sqrt(np.where(real, roots, 1)))[:, None]
    axes = axes[..., -max(real.sum(axis=1).max(), 1) :]
    return Reduced(own @ axes, held @ axes, axes)

"""Who is held out together, and how much each training person counts."""

import numpy as np

from bids_app.arrays import Bools, Floats, Ints

INNER_FOLDS = 5


def deal(labels: Bools, order: Ints, n_folds: int) -> Ints:
    """Number each person's fold, (..., people), dealing one class and then the other in `order`."""
    return np.lexsort(np.broadcast_arrays(order, labels)).argsort(axis=-1) % n_folds


def leave_one_out(people: int) -> Ints:
    """Return folds as (1, 1, people): the same for every labelling, in one repeat."""
    return np.arange(people)[None, None]


def stratified(labels: Bools, n_folds: int, repeats: int, rng: np.random.Generator) -> Ints:
    """Return folds as (labellings, repeats, people).

    Each labelling is stratified anew: folds that suit the true labels alone would favour them.
    """
    orders = np.stack([rng.permutation(labels.shape[1]) for _ in range(repeats)])
    return deal(labels[:, None], orders, n_folds)


def permuted(labels: np.ndarray, permutations: int, rng: np.random.Generator) -> np.ndarray:
    """Return (1 + permutations, people): the true labels, then shuffled ones."""
    return np.vstack([labels, rng.permuted(np.tile(labels, (permutations, 1)), axis=1)])


def class_shares(labels: Bools, used: Bools) -> tuple[Floats, Floats]:
    """Return the weights that average over the positive people used, and over the negative."""
    positive, negative = used & labels, used & ~labels
    return positive / positive.sum(-1, keepdims=True), negative / negative.sum(-1, keepdims=True)


def balanced_weights(labels: Bools, used: Bools) -> Floats:
    """Give the classes equal totals, and the people used a mean of 1."""
    return np.add(*class_shares(labels, used)) * used.sum(-1, keepdims=True) / 2

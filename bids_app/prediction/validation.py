"""Nested cross-validation for many labellings at once, and the final fit to everyone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bids_app.arrays import Bools, Floats, Ints
from bids_app.prediction.classifiers import train
from bids_app.prediction.features import Block, inner_products, moments, reduce

CELLS_IN_A_BATCH = 300_000
"""Labellings x people x people."""


@dataclass(frozen=True)
class Validation:
    scores: dict[str, Floats]
    """By classifier, (labellings, repeats, people): each person's score while held out."""
    chosen: Floats | None
    """The share of its training folds that kept each feature of the block with a selector."""


def cross_validate(
    blocks: Sequence[Block], labels: Bools, folds: Ints, classifiers: Sequence[str], order: Ints
) -> Validation:
    """Score everyone from the others, for (labellings, people).

    `folds` is (labellings or 1, repeats, people). `order` is a shuffle of people, made without
    regard to labels, that settles the inner folds.
    """
    n, selective = labels.shape[1], [block for block in blocks if block.select]
    shape = (len(labels), *folds.shape[1:])
    scores: dict[str, Floats] = {name: np.empty(shape) for name in classifiers}
    size = max(CELLS_IN_A_BATCH // n**2, 16)
    chosen = np.zeros(selective[0].values.shape[1]) if selective else None
    splits = list(np.ndindex(folds.shape[1], folds.max() + 1))
    for repeat, fold in splits:
        training = np.broadcast_to(folds[:, repeat] != fold, labels.shape)
        shared = len(folds) == 1 and not selective
        for first in range(0, len(labels), size):
            used, own = training[first : first + size], labels[first : first + size]
            if first == 0 or not shared:
                scaled_by = used[:1] if shared else used
                products, kept = zip(
                    *(_products(block, scaled_by, own, order) for block in blocks), strict=True
                )
                features = reduce(products, scaled_by)
            if first == 0 and chosen is not None:
                chosen[kept[[bool(block.select) for block in blocks].index(True)]] += 1
            known, orders = (
                np.broadcast_to(each, used.shape)[used].reshape(len(used), -1)
                for each in (own, order)
            )
            for name in classifiers:
                found = train(name, features.train, known, orders).scores(features.test)
                scores[name][first : first + size, repeat][~used] = found.ravel()
    return Validation(scores, None if chosen is None else chosen / len(splits))


def _products(block: Block, used: Bools, labels: Bools, order: Ints) -> tuple[Floats, Ints | slice]:
    """Return each fold's inner products, and the features that the first fold kept."""
    if block.select is None:
        return inner_products(block.values, used), slice(None)
    kept = [
        block.select(block.values[rows], own[rows], order[rows])
        for rows, own in zip(used, labels, strict=True)
    ]
    products = [
        inner_products(block.values[:, columns], rows[None])[0]
        for rows, columns in zip(used, kept, strict=True)
    ]
    return np.array(products), kept[0]


@dataclass(frozen=True)
class FinalModel:
    """A score is the intercept plus the weights times the features less their training means."""

    weights: list[Floats]
    """By block, in the features' own units."""
    intercept: float
    cost: float
    scores: Floats
    """Those of the training people, which say nothing about accuracy."""

    def pattern(self, values: Floats) -> Floats:
        """Each feature's covariance with the standardised score (Haufe et al. 2014)."""
        centred = self.scores - self.scores.mean()
        return centred @ values / (len(centred) * (centred.std() or 1))


def fit_final(
    blocks: Sequence[Block], labels: Bools, classifiers: Sequence[str], order: Ints
) -> dict[str, FinalModel]:
    """Train on everyone, exactly as on a training fold."""
    everyone = np.ones((1, len(labels)), bool)
    products, kept = zip(
        *(_products(block, everyone, labels[None], order) for block in blocks), strict=True
    )
    features, models = reduce(products, everyone), {}
    for name in classifiers:
        trained = train(name, features.train, labels[None], order[None])
        people = features.axes[0] @ trained.weights[0]
        models[name] = FinalModel(
            [_weights(b.values, own, people) for b, own in zip(blocks, kept, strict=True)],
            float(trained.intercept[0]),
            float(trained.cost[0]),
            trained.scores(features.train)[0],
        )
    return models


def _weights(values: Floats, kept: Ints | slice, people: Floats) -> Floats:
    weights, part = np.zeros(values.shape[1]), values[:, kept].astype(float)
    part -= part[0]
    (mean,), (precision,) = moments(part, np.ones((1, len(part)), bool))
    weights[kept] = people @ (part - mean) * precision / max(np.count_nonzero(precision), 1)
    return weights

"""Training: tuning C, fitting weights, and placing the boundary between the classes.

Features are (labellings or 1, people, columns), and labels (labellings, people).
"""

from dataclasses import dataclass

import numpy as np

from bids_app.arrays import Bools, Floats, Ints
from bids_app.prediction.folds import INNER_FOLDS, balanced_weights, class_shares, deal
from bids_app.prediction.linear import LOGISTIC, SQUARED_HINGE, Loss, minimise, times
from bids_app.prediction.relevance import fit_relevance

LOSSES = {"svc": SQUARED_HINGE, "logistic": LOGISTIC}
COSTS = np.logspace(-2, 2, 5)
"""With blocks of variance 1, these span a plain difference of means to a hard margin."""
TUNING_TOLERANCE = 1e-3
FINAL_TOLERANCE = 1e-6


@dataclass(frozen=True)
class Trained:
    """For each labelling, a score is `weights` times the features, plus `intercept`."""

    weights: Floats
    intercept: Floats
    cost: Floats
    """The C that tuning chose; NaN for the relevance vector machine."""

    def scores(self, features: Floats) -> Floats:
        return np.matvec(features, self.weights) + self.intercept[:, None]


def train(classifier: str, features: Floats, labels: Bools, order: Ints) -> Trained:
    """`order`, (labellings or 1, people), is that in which people are dealt into inner folds."""
    labels = labels[:, None]
    everyone = np.ones_like(labels)
    if classifier == "rvm":
        weights, cost = fit_relevance(features, labels[:, 0]), np.full(len(labels), np.nan)
    else:
        loss = LOSSES[classifier]
        design = np.concatenate([features, np.ones_like(features[..., :1])], axis=2)
        cost, start = _tune(loss, design, labels, deal(labels, order[:, None], INNER_FOLDS))
        costs = cost[:, None, None] * balanced_weights(labels, everyone)
        weights = minimise(loss, design, 2.0 * labels - 1, costs, start, FINAL_TOLERANCE)[:, 0, :-1]
    centre = times(boundary(features, labels, everyone), features)[:, 0]
    return Trained(weights, -np.vecdot(weights, centre), cost)


def boundary(features: Floats, labels: Bools, used: Bools) -> Floats:
    """Return the point that scores 0, as weights on people: (labellings, problems, people).

    With many features a fitted intercept mostly reflects the class sizes, which under
    leave-one-out betray the held-out label. The boundary is instead put midway between the
    classes, whose means are first shrunk together by the share of their distance that is noise.
    """
    positive, negative = class_shares(labels, used)
    means = times(positive, features), times(negative, features)
    lengths = np.vecdot(features, features)[:, None]
    noise = sum(
        (np.vecdot(shares, lengths) - np.vecdot(mean, mean)) / (np.count_nonzero(shares, -1) - 1)
        for shares, mean in zip((positive, negative), means, strict=True)
    )
    distance = ((means[0] - means[1]) ** 2).sum(axis=-1)
    real = np.clip(1 - noise / np.maximum(distance, 1e-300), 0, 1)[..., None]
    return real * (positive + negative) / 2 + (1 - real) * used / used.sum(-1, keepdims=True)


def _tune(loss: Loss, design: Floats, labels: Bools, folds: Ints) -> tuple[Floats, Floats]:
    """Return the C with the least class-weighted loss in held-out people, and weights near its."""
    used = folds != np.arange(INNER_FOLDS)[:, None]
    signs, counts = 2.0 * labels - 1, balanced_weights(labels, used)
    judges = balanced_weights(labels, np.ones_like(labels)) * ~used
    centre = boundary(design, labels, used)
    weights = np.zeros((*used.shape[:2], design.shape[2]))
    losses, path = [], []
    for cost in COSTS:
        weights = minimise(loss, design, signs, cost * counts, weights, TUNING_TOLERANCE)
        scores = times(weights, design.mT)
        scores -= np.vecdot(scores, centre)[..., None]
        losses.append((judges * loss.value(signs * scores)).sum(axis=(1, 2)))
        path.append(weights.mean(axis=1, keepdims=True))
    best = np.argmin(losses, axis=0)
    return COSTS[best], np.array(path)[best, np.arange(len(best))]

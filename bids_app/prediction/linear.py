"""L2-penalised linear classifiers, thousands at a time, by Newton's method.

The objective is LIBLINEAR's (Fan et al. 2008): |w|^2 / 2 + sum(cost * loss(margin)).
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bids_app.arrays import Floats

MOST_STEPS = 200
MOST_HALVINGS = 30
STEP_ACCURACY = 0.03
"""The share of the gradient that a Newton step may leave unsolved."""


@dataclass(frozen=True)
class Loss:
    value: Callable[[Floats], Floats]
    derivatives: Callable[[Floats], tuple[Floats, Floats]]


def _logistic_derivatives(margin: Floats) -> tuple[Floats, Floats]:
    wrong = 1 / (1 + np.exp(np.minimum(margin, 500)))
    return -wrong, wrong * (1 - wrong)


SQUARED_HINGE = Loss(
    lambda margin: np.minimum(margin - 1, 0) ** 2,
    lambda margin: (2 * np.minimum(margin - 1, 0), 2.0 * (margin < 1)),
)
LOGISTIC = Loss(
    lambda margin: np.log1p(np.exp(-np.abs(margin))) - np.minimum(margin, 0), _logistic_derivatives
)


def times(rows: Floats, matrices: Floats) -> Floats:
    """Multiply (labellings, problems, a) by (labellings or 1, a, b)."""
    if len(matrices) > 1:
        return rows @ matrices
    return (rows.reshape(-1, rows.shape[2]) @ matrices[0]).reshape(*rows.shape[:2], -1)


def minimise(
    loss: Loss, features: Floats, signs: Floats, cost: Floats, start: Floats, tolerance: float
) -> Floats:
    """Return weights, (labellings, problems, columns), within `tolerance` of the best.

    `features` is (labellings or 1, people, columns). `signs` of ±1 and `cost` are (labellings,
    problems, people); a cost of 0 leaves a person out.
    """
    weights, left = start.copy(), np.arange(len(start))
    for _ in range(MOST_STEPS):
        w = weights[left]
        margin = signs * times(w, features.mT)
        slope, curvature = loss.derivatives(margin)
        gradient = w + times(cost * signs * slope, features)
        # The penalty's curvature is 1, so the gradient bounds the distance to the minimum.
        gradient *= _dot(gradient, gradient) > tolerance**2
        if not (going := gradient.any(axis=(1, 2))).any():
            return weights
        left, signs, cost = left[going], signs[going], cost[going]
        w, margin, curvature, gradient = w[going], margin[going], curvature[going], gradient[going]
        features = features[going] if len(features) > 1 else features
        step = _newton_step(features, cost * curvature, gradient)
        change = signs * times(step, features.mT)
        weights[left] = w + _descending_share(loss, cost, w, margin, step, change) * step
    raise ArithmeticError("A classifier's weights did not converge.")


def _dot(a: Floats, b: Floats) -> Floats:
    return np.vecdot(a, b)[..., None]


def _newton_step(features: Floats, curvature: Floats, gradient: Floats) -> Floats:
    """Solve by conjugate gradients. On principal axes the Hessian is close to its diagonal."""
    inverse = 1 / (1 + times(curvature, features**2))
    step, residual = np.zeros_like(gradient), -gradient
    direction = inverse * residual
    size = _dot(residual, direction)
    goal = STEP_ACCURACY**2 * size
    for _ in range(2 * gradient.shape[2]):
        if not (going := size > goal).any():
            break
        bent = direction + times(curvature * times(direction, features.mT), features)
        length = going * size / np.where(going, _dot(direction, bent), 1)
        step += length * direction
        residual -= length * bent
        scaled = inverse * residual
        before, size = size, _dot(residual, scaled)
        direction *= going * size / np.where(going, before, 1)
        direction += scaled
    return step


def _descending_share(
    loss: Loss, cost: Floats, w: Floats, margin: Floats, step: Floats, change: Floats
) -> Floats:
    """Halve each step until it lowers the objective, to within rounding."""
    before = _dot(cost, loss.value(margin)) * (1 + 1e-13)
    along, square = _dot(w, step), _dot(step, step) / 2
    share = np.ones_like(before)
    for _ in range(MOST_HALVINGS):
        after = _dot(cost, loss.value(margin + share * change)) + share * (along + share * square)
        if not (worse := after > before).any():
            break
        share[worse] /= 2
    return share

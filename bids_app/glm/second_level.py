"""Least squares across people. Throughout, the tested column is the design's last."""

from dataclasses import dataclass

import numpy as np

from bids_app.arrays import Bools, Floats


@dataclass(frozen=True)
class GroupFit:
    """The tested coefficient and its t at each voxel, with residuals (people x voxels)."""

    effect: Floats
    t: Floats
    residuals: Floats
    df: int


def fit_ols(design: Floats, effects: Floats) -> GroupFit:
    """Fit `effects` (people x voxels) by a full-rank `design` (people x columns)."""
    basis, triangle = orthonormal(design)
    scores = basis.T @ effects
    residuals = effects - basis @ scores
    df = len(design) - design.shape[1]
    deviation = np.sqrt(np.einsum("iv,iv->v", residuals, residuals) / df)
    return GroupFit(scores[-1] / triangle[-1, -1], scores[-1] / deviation, residuals, df)


def orthonormal(design: Floats) -> tuple[Floats, Floats]:
    """Return Q and R of the design, each column of Q pointing the way of the design's."""
    basis, triangle = np.linalg.qr(design)
    signs = np.sign(np.diag(triangle))
    return basis * signs, triangle * signs[:, None]


def has_variance(design: Floats, effects: Floats) -> Bools:
    """Return the voxels that the design does not fit exactly, to single precision."""
    basis, _ = orthonormal(design)
    residuals = effects - basis @ (basis.T @ effects)
    return np.linalg.norm(residuals, axis=0) > 1e-6 * np.linalg.norm(effects, axis=0)


def compares_unequal_groups(design: Floats) -> bool:
    """Tell whether the tested column compares the means or slopes of groups of different size.

    The pooled t is then too large if the smaller group varies more.
    """
    for column in design.T:
        counts = np.unique(column, return_counts=True)[1]
        if len(counts) == 2 and counts[0] != counts[1]:
            # The product with the intercept is the group itself; any other is an interaction.
            products = column[:, None] * design
            if np.isclose(products, design[:, -1:], atol=0).all(axis=0).any():
                return True
    return False

"""FLAME1 mixed effects: weighted least squares with a between-person variance found by REML."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize.elementwise import find_root

from bids_app.arrays import Floats, Ints
from bids_app.glm.second_level import GroupFit, orthonormal

BLOCK_CELLS = 200_000
GRID_STEP = 0.7


def fit_flame(design: Floats, effects: Floats, variances: Floats) -> GroupFit:
    """Fit effects with their first-level variances (both people x voxels), as FSL's FLAME1."""
    basis, triangle = orthonormal(design)
    between = between_variance(design, effects, variances)
    coefficients, covariance = weighted_fit(basis, effects.T, 1 / (variances + between).T)
    t = coefficients[:, -1] / np.sqrt(covariance[:, -1, -1])
    residuals = effects - basis @ coefficients.T
    df = len(design) - design.shape[1]
    return GroupFit(coefficients[:, -1] / triangle[-1, -1], t, residuals, df)


def weighted_fit(design: Floats, effects: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Return coefficients and their covariance for effects and weights of voxels x people."""
    covariance = np.linalg.inv(_gram(design, weights))
    return np.einsum("vab,vb->va", covariance, (weights * effects) @ design), covariance


def between_variance(design: Floats, effects: Floats, variances: Floats) -> Floats:
    """Return each voxel's REML estimate of the variance between people."""
    basis, _ = orthonormal(design)
    size = BLOCK_CELLS // len(design)
    blocks = (slice(start, start + size) for start in range(0, effects.shape[1], size))
    return np.concatenate(
        [_Reml.of(basis, effects[:, at], variances[:, at]).solve() for at in blocks]
    )


def _gram(design: Floats, weights: Floats) -> Floats:
    people, width = design.shape
    products = (design[:, :, None] * design[:, None, :]).reshape(people, width * width)
    return (weights @ products).reshape(len(weights), width, width)


@dataclass(frozen=True)
class _Reml:
    """The restricted likelihood, as a function of x = ln(1 + between / smallest variance).

    Data are voxels x people, in units that make each voxel's smallest variance 1.
    """

    basis: Floats
    effects: Floats
    excess: Floats
    unit: Floats

    @classmethod
    def of(cls, basis: Floats, effects: Floats, variances: Floats) -> "_Reml":
        unit = variances.min(axis=0).astype(float)
        residuals = (effects - basis @ (basis.T @ effects)) / np.sqrt(unit)
        return cls(basis, residuals.T.copy(), (variances / unit - 1).T.copy(), unit)

    def deviance(self, x: Floats) -> Floats:
        weights = 1 / (self.excess + np.exp(x)[:, None])
        coefficients, covariance = weighted_fit(self.basis, self.effects, weights)
        residuals = self.effects - coefficients @ self.basis.T
        misfit = np.einsum("vi,vi,vi->v", weights, residuals, residuals)
        return misfit - np.log(weights).sum(axis=1) - np.linalg.slogdet(covariance)[1]

    def slope(self, x: Floats, voxels: Ints) -> Floats:
        """Return a nearly linear function with the sign of the deviance's derivative."""
        effects, weights = self.effects[voxels], 1 / (self.excess[voxels] + np.exp(x)[:, None])
        coefficients, covariance = weighted_fit(self.basis, effects, weights)
        weighted = weights * (effects - coefficients @ self.basis.T)
        fitted = np.einsum("vab,vab->v", covariance, _gram(self.basis, weights * weights))
        return np.log((weights.sum(axis=1) - fitted) / np.einsum("vi,vi->v", weighted, weighted))

    def solve(self) -> Floats:
        # With very unequal variances the likelihood has several peaks: a grid finds the highest.
        df = self.basis.shape[0] - self.basis.shape[1]
        spread = (self.effects**2).sum(axis=1) / df
        # Above this the deviance only rises.
        top = np.log1p(spread / 2 + np.sqrt(spread**2 / 4 + spread * self.excess.max(axis=1)))
        intervals = int(np.ceil(top.max() / GRID_STEP))
        step, voxels = top / intervals, np.arange(len(top))
        best = step * np.argmin([self.deviance(step * i) for i in range(intervals + 1)], axis=0)
        falling = self.slope(best, voxels) < 0
        inside = np.flatnonzero(falling | (best > 0))
        left = (best - step * ~falling)[inside]
        root = find_root(
            self.slope,
            (left, left + step[inside]),
            args=(inside,),
            tolerances={"xatol": 1e-7, "fatol": 1e-8},
        )
        best[inside] = np.where(root.success, root.x, best[inside])
        return self.unit * np.expm1(best)

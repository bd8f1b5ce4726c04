"""Autoregressive noise: estimating it from residuals, and weighting by its precision.

A filter is (1, -phi_1, ..., -phi_p), which turns AR(p) noise into white noise.
"""

import math

import numpy as np
from scipy import linalg, ndimage

from bids_app.arrays import Floats, Ints

MEMORY_SECONDS = 12.0
VOLUMES_PER_LAG = 20
LARGEST_REFLECTION = 0.98
CLASS_WIDTH = 0.03
CLASSES_PER_SD = 5
CLASS_DIMENSIONS = 3
BIAS_ITERATIONS = 8


def autoregressive_order(repetition_time: float, degrees_of_freedom: int) -> int:
    """Return enough lags to span the noise's memory, as far as the run can estimate them."""
    lags = math.ceil(MEMORY_SECONDS / repetition_time)
    return max(1, min(lags, degrees_of_freedom // VOLUMES_PER_LAG))


def lag_products(residuals: Floats, order: int) -> Floats:
    """Sum e[t] e[t + lag] over each half of (voxels, volumes): (2, voxels, order + 1)."""
    volumes = residuals.shape[1]
    products = np.empty((2, len(residuals), order + 1))
    for lag in range(order + 1):
        early, late = residuals[:, : volumes - lag], residuals[:, lag:]
        middle = (volumes - lag) // 2
        products[0, :, lag] = np.vecdot(early[:, :middle], late[:, :middle])
        products[1, :, lag] = np.vecdot(early[:, middle:], late[:, middle:])
    return products


def plain_filters(products: Floats) -> tuple[Ints, Floats]:
    """Return each voxel's class and each class's filter, from residuals' autocorrelation as it is.

    As in nilearn, it is cut to two decimals.
    """
    sums = products.sum(0)
    correlations = np.trunc(100 * (sums / sums[:, :1])) / 100
    _, first, classes = np.unique(correlations[:, -1], return_index=True, return_inverse=True)
    return classes, _yule_walker(correlations[first])


def calibrated_filters(products: Floats, basis: Floats) -> tuple[Ints, Floats]:
    """Return each voxel's class and each class's filter, given the design's orthonormal basis."""
    correlations = _shrunken_correlations(products)
    classes = _classes(correlations)
    sums = np.stack([np.bincount(classes, lag) for lag in correlations.T], axis=1)
    means = np.insert(sums / np.bincount(classes)[:, None], 0, 1, axis=1)
    return classes, _unbiased_filters(means, basis)


def _shrunken_correlations(products: Floats) -> Floats:
    """Pull each voxel's autocorrelations towards the brain's mean, as far as they are unreliable.

    Taken at face value, their sampling error would fatten the tails of t. The disagreement
    between the run's halves measures that error (empirical Bayes).
    """
    sums, differences = products[0] + products[1], products[0] - products[1]
    correlations = sums[:, 1:] / sums[:, :1]
    errors = (differences[:, 1:] - correlations * differences[:, :1]) / sums[:, :1]
    deviations = correlations - correlations.mean(0)
    errors -= errors.mean(0)
    spread = deviations.T @ deviations + 1e-9 * np.eye(deviations.shape[1])
    error_share, axes = linalg.eigh(errors.T @ errors, spread)
    return correlations - deviations @ ((axes * np.minimum(error_share, 1)) @ np.linalg.inv(axes))


def _classes(correlations: Floats) -> Ints:
    """Group voxels with like autocorrelations, on a grid along their principal axes."""
    deviations = correlations - correlations.mean(0)
    axes = np.linalg.eigh(deviations.T @ deviations).eigenvectors[:, -CLASS_DIMENSIONS:]
    scores = deviations @ axes
    cells = np.round(scores / max(CLASS_WIDTH, scores[:, -1].std() / CLASSES_PER_SD)).astype(int)
    cells -= cells.min(0)
    flat = np.ravel_multi_index(tuple(cells.T), cells.max(0) + 1)
    return np.unique(flat, return_inverse=True)[1]


def _unbiased_filters(observed: Floats, basis: Floats) -> Floats:
    """Find the filters whose noise would leave residuals with the `observed` autocorrelations.

    Fitting a design removes slow noise too, so residuals look whiter than the noise is. This is the
    correction of Worsley et al. (2002), iterated to count lags beyond the filter's order.
    """
    lags, volumes = observed.shape[1], len(basis)
    expected = _expected_products(basis, lags)
    inverse = np.linalg.inv(expected[:, :lags])
    covariances = np.zeros((len(observed), volumes))
    for _ in range(BIAS_ITERATIONS):
        covariances[:, :lags] = (
            observed - covariances[:, lags:] @ expected[:, lags:].T
        ) @ inverse.T
        filters = _yule_walker(covariances[:, :lags])
        for lag in range(lags, volumes):
            earlier = covariances[:, lag - lags + 1 : lag]
            covariances[:, lag] = -np.vecdot(filters[:, :0:-1], earlier)
    return filters


def _expected_products(basis: Floats, lags: int) -> Floats:
    """Return the (lags, volumes) matrix from noise autocovariances to residuals' lag products."""
    volumes = len(basis)
    residual_maker = np.eye(volumes) - basis @ basis.T
    distance = linalg.toeplitz(np.arange(volumes)).ravel()
    rows = []
    for lag in range(lags):
        shifted = np.zeros_like(residual_maker)
        shifted[: volumes - lag] = residual_maker[lag:]
        rows.append(np.bincount(distance, (shifted - basis @ (basis.T @ shifted)).ravel()))
    return np.array(rows)


def _yule_walker(covariances: Floats) -> Floats:
    """Return a stable filter for each row of autocovariances, by Levinson's recursion."""
    filters = np.zeros_like(covariances)
    filters[:, 0] = 1
    variance = covariances[:, 0].copy()
    for lag in range(1, covariances.shape[1]):
        reflection = -np.vecdot(filters[:, :lag], covariances[:, lag:0:-1]) / variance
        reflection = np.clip(reflection, -LARGEST_REFLECTION, LARGEST_REFLECTION)
        filters[:, 1 : lag + 1] += reflection[:, None] * filters[:, lag - 1 :: -1]
        variance *= 1 - reflection**2
    return filters


class Precision:
    """The exact inverse covariance of AR noise with unit innovations.

    It is a band matrix, less a small block at each end of the run (Gohberg-Semencul).
    """

    def __init__(self, whitening: Floats) -> None:
        self.order = len(whitening) - 1
        self.band = np.correlate(whitening, whitening, "full")
        overhang = linalg.hankel(whitening[1:]) if self.order else np.zeros((0, 0))
        self.corner = overhang @ overhang

    def times(self, columns: Floats) -> Floats:
        """Multiply (volumes, columns) by the precision."""
        product = ndimage.correlate1d(columns, self.band, axis=0, mode="constant")
        product[: self.order] -= self.corner @ columns[: self.order]
        product[::-1][: self.order] -= self.corner @ columns[::-1][: self.order]
        return product

    def squared_norm(self, products: Floats, ends: Floats) -> Floats:
        """Return e' P e for each voxel, without going through its time series again.

        `products` is (voxels, order + 1); `ends` is (2, voxels, order), read from each end inwards.
        """
        inner = 2 * products @ self.band[self.order :] - products[:, 0] * self.band[self.order]
        return inner - np.vecdot(ends @ self.corner, ends).sum(0)

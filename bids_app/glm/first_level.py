"""One run's GLM by generalised least squares, and runs combined by precision."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bids_app.arrays import Bools, Floats
from bids_app.errors import DataError
from bids_app.glm import noise
from bids_app.glm.statistics import t_to_z
from bids_app.settings.first_level import NoiseModel

GRAND_MEAN = 100.0
VOXELS_AT_ONCE = 1024
# A series that varies less than this, in percent of the grand mean, is rounding error.
SMALLEST_SD = 1e-4


@dataclass(frozen=True)
class Estimate:
    """A contrast at each voxel; NaN where the voxel's signal never varies."""

    effect: Floats
    variance: Floats
    df: int

    @property
    def t(self) -> Floats:
        return self.effect / np.sqrt(self.variance)

    @property
    def z(self) -> Floats:
        return t_to_z(self.t, self.df)

    def pooled_with(self, other: "Estimate") -> "Estimate":
        """Return the inverse-variance mean of two independent estimates of one effect."""
        variance = 1 / (1 / self.variance + 1 / other.variance)
        effect = variance * (self.effect / self.variance + other.effect / other.variance)
        return Estimate(effect, variance, self.df + other.df)

    def plus(self, other: "Estimate") -> "Estimate":
        """Return the sum of two independent effects, with the more cautious degrees of freedom."""
        return Estimate(
            self.effect + other.effect, self.variance + other.variance, min(self.df, other.df)
        )


def scale_to_grand_mean(series: Floats, retained: Bools) -> None:
    """Scale (voxels, volumes) in place to a mean of 100 over the `retained` volumes; centre it."""
    means = series @ (retained / retained.sum()).astype(series.dtype)
    grand_mean = means.mean(dtype=float)
    if not grand_mean > 0.1 * np.abs(series[:, retained.argmax()]).mean():
        raise DataError(
            "The image's mean in the brain is near or below 0, so it cannot be scaled. "
            "Use fMRIPrep's own output, not a denoised or standardised copy."
        )
    for voxels in _chunks(len(series)):
        series[voxels] -= means[voxels, None]
        series[voxels] *= series.dtype.type(GRAND_MEAN / grand_mean)


def fit_run(
    series: Floats,
    design: Floats,
    contrasts: Floats,
    repetition_time: float,
    noise_model: NoiseModel = "auto",
) -> list[Estimate]:
    """Estimate (contrasts, columns) of a full-rank (volumes, columns) design.

    `series` is (voxels, volumes), as `scale_to_grand_mean` leaves it.
    """
    basis, triangle = np.linalg.qr(design)
    weights = np.linalg.solve(triangle.T, contrasts.T)
    df = design.shape[0] - design.shape[1]
    order = {"ols": 0, "ar1": 1, "auto": noise.autoregressive_order(repetition_time, df)}
    coordinates, halves, ends = _ordinary_fit(series, basis, order[noise_model])
    products = halves.sum(0)
    varying = np.flatnonzero(products[:, 0] > df * SMALLEST_SD**2)
    if not len(varying):
        raise DataError("The image does not vary over time in the brain. Make it again.")
    classes, filters = (
        noise.calibrated_filters(halves[:, varying], basis)
        if noise_model == "auto"
        else noise.plain_filters(halves[:, varying])
    )
    effects, variances = np.full((2, len(contrasts), len(series)), np.nan)
    members = np.split(varying[np.argsort(classes, kind="stable")], np.bincount(classes).cumsum())
    for whitening, member in zip(filters, members, strict=False):
        precision = noise.Precision(whitening)
        weighted = precision.times(basis)
        information = basis.T @ weighted
        covariance = np.linalg.inv(information)
        # Taking the design out of the weights lets them act on the data as on the residuals.
        scorer = (weighted - basis @ information).astype(series.dtype)
        unscaled = np.vecdot(weights.T @ covariance, weights.T)
        for chunk in _chunks(len(member)):
            voxels = member[chunk]
            score = (series[voxels] @ scorer).astype(float)
            step = score @ covariance
            squares = precision.squared_norm(products[voxels], ends[:, voxels])
            effects[:, voxels] = ((coordinates[voxels] + step) @ weights).T
            variances[:, voxels] = np.outer(unscaled, (squares - np.vecdot(score, step)) / df)
    return [Estimate(e, v, df) for e, v in zip(effects, variances, strict=True)]


def _ordinary_fit(series: Floats, basis: Floats, order: int) -> tuple[Floats, Floats, Floats]:
    """Return the coordinates in `basis`, and the residuals' lag products and ends."""
    basis = basis.astype(series.dtype)
    coordinates = series @ basis
    halves = np.empty((2, len(series), order + 1))
    ends = np.empty((2, len(series), order), series.dtype)
    for voxels in _chunks(len(series)):
        residuals = series[voxels] - coordinates[voxels] @ basis.T
        halves[:, voxels] = noise.lag_products(residuals, order)
        ends[:, voxels] = residuals[:, :order], residuals[:, ::-1][:, :order]
    return coordinates, halves, ends


def _chunks(voxels: int) -> Iterator[slice]:
    return (slice(start, start + VOXELS_AT_ONCE) for start in range(0, voxels, VOXELS_AT_ONCE))

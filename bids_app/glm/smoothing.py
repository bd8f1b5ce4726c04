"""Gaussian smoothing of a run, keeping only the voxels in a mask."""

from collections.abc import Iterable
from itertools import islice

import numpy as np
from scipy.ndimage import gaussian_filter1d

from bids_app.arrays import Bools, Floats
from bids_app.errors import DataError

FWHM_PER_SD = np.sqrt(8 * np.log(2))
VOLUMES_AT_ONCE = 16
BAND_ROWS = 16

Bands = list[tuple[slice, slice, Floats]]


class Smoother:
    """Smooths by one matrix product an axis, computing only the box around the mask.

    It works on transposed volumes, since NIfTI stores the first axis fastest.
    """

    def __init__(self, mask: Bools, voxel_size: Floats, fwhm: float) -> None:
        self.mask = mask
        self.kernels, reach, box = [], [], []
        for occupied, length, size in zip(np.nonzero(mask), mask.shape, voxel_size, strict=True):
            kernel = np.eye(length, dtype=np.float32)
            if fwhm:
                kernel = gaussian_filter1d(kernel, fwhm / FWHM_PER_SD / size, axis=0)
            box.append(_span(occupied))
            reach.append(_span(np.nonzero(kernel[box[-1]])[1]))
            self.kernels.append(_bands(kernel[box[-1], reach[-1]]))
        self.reach = tuple(reach)
        inside = mask[tuple(box)]
        self.inside = np.ravel_multi_index(np.nonzero(inside), inside.shape, order="F")

    def __call__(self, volume: Floats) -> Floats:
        """Return what smoothing the whole (x, y, z) volume and then taking `[mask]` would."""
        block = np.ascontiguousarray(volume[self.reach].T, np.float32)
        if not np.isfinite(block).all():
            if not np.isfinite(volume[self.mask]).all():
                raise DataError("The image has NaN or infinite values in the brain. Make it again.")
            block = np.nan_to_num(block, posinf=0, neginf=0)
        for bands in reversed(self.kernels):
            block = _smooth_first_axis(block, bands)
        return block.ravel()[self.inside]

    def run(self, volumes: Iterable[Floats], count: int) -> Floats:
        """Return `count` smoothed volumes as (voxels, volumes), in single precision."""
        series = np.empty((len(self.inside), count), np.float32)
        smoothed, done = map(self, volumes), 0
        # Writing one column at a time would miss the cache at every voxel.
        while batch := list(islice(smoothed, VOLUMES_AT_ONCE)):
            series[:, done : done + len(batch)] = np.array(batch).T
            done += len(batch)
        return series


def _bands(kernel: Floats) -> Bands:
    """Cut a band matrix into blocks that leave out most of its zeros: rows, columns, values."""
    bands = []
    for start in range(0, len(kernel), BAND_ROWS):
        rows = slice(start, min(start + BAND_ROWS, len(kernel)))
        columns = _span(np.nonzero(kernel[rows])[1])
        bands.append((rows, columns, kernel[rows, columns].T.copy()))
    return bands


def _smooth_first_axis(block: Floats, bands: Bands) -> Floats:
    """The smoothed axis comes out last, so that three calls restore the order."""
    flat = block.reshape(len(block), -1).T
    smoothed = np.empty((len(flat), bands[-1][0].stop), np.float32)
    for rows, columns, values in bands:
        np.matmul(flat[:, columns], values, out=smoothed[:, rows])
    return smoothed.reshape(*block.shape[1:], -1)


def _span(indices: np.ndarray) -> slice:
    return slice(indices.min(), indices.max() + 1)

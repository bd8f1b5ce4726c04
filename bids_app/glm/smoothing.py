"""Gaussian smoothing of a run, keeping only the voxels in a mask."""

from collections.abc import Iterable
from itertools import islice

import numpy as np
from scipy.ndimage import gaussian_filter1d

from bids_app.arrays import Bools, Floats
from bids_app.errors import DataError

FWHM_PER_SD = np.sqrt(8 * np.log(2))
VOLUMES_AT_ONCE = 16


class Smoother:
    """Smooths by one matrix product an axis, computing only the box around the mask.

    It works on transposed volumes, since NIfTI stores the first axis fastest.
    """

    def __init__(self, mask: Bools, voxel_size: Floats, fwhm: float) -> None:
        self.mask, self.fwhm = mask, fwhm
        self.kernels, reach, box = [], [], []
        for occupied, length, size in zip(np.nonzero(mask), mask.shape, voxel_size, strict=True):
            kernel = np.eye(length, dtype=np.float32)
            if fwhm:
                kernel = gaussian_filter1d(kernel, fwhm / FWHM_PER_SD / size, axis=0)
            box.append(_span(occupied))
            reach.append(_span(np.nonzero(kernel[box[-1]])[1]))
            self.kernels.append(kernel[box[-1], reach[-1]])
        self.reach = tuple(reach)
        inside = mask[tuple(box)]
        self.inside = np.ravel_multi_index(np.nonzero(inside), inside.shape, order="F")

    def __call__(self, volume: Floats) -> Floats:
        """Return what smoothing the whole (x, y, z) volume and then taking `[mask]` would."""
        block = np.asarray(volume[self.reach].T, np.float32)
        if not np.isfinite(block).all():
            if not np.isfinite(volume[self.mask]).all():
                raise DataError("The image has NaN or infinite values in the brain. Make it again.")
            block = np.nan_to_num(block, posinf=0, neginf=0)
        if not self.fwhm:
            return block.ravel()[self.inside]
        x, y, z = self.kernels
        block = y @ (block @ x.T)
        return (z @ block.reshape(len(block), -1)).ravel()[self.inside]

    def run(self, volumes: Iterable[Floats], count: int) -> Floats:
        """Return `count` smoothed volumes as (voxels, volumes), in single precision."""
        series = np.empty((len(self.inside), count), np.float32)
        smoothed, done = map(self, volumes), 0
        # Writing one column at a time would miss the cache at every voxel.
        while batch := list(islice(smoothed, VOLUMES_AT_ONCE)):
            series[:, done : done + len(batch)] = np.array(batch).T
            done += len(batch)
        return series


def _span(indices: np.ndarray) -> slice:
    return slice(indices.min(), indices.max() + 1)

"""Regions: their voxels, and one number a person."""

import numpy as np
from nibabel.affines import apply_affine

from bids_app.arrays import Bools, Floats


def sphere(
    center: tuple[float, float, float], radius: float, shape: tuple[int, ...], affine: Floats
) -> Bools:
    """Return the voxels whose centres lie within `radius` mm of `center`."""
    places = apply_affine(affine, np.moveaxis(np.indices(shape), 0, -1))
    return np.linalg.norm(places - center, axis=-1) <= radius + 1e-6


def eigenvariate(values: Floats) -> Floats:
    """Return SPM's first eigenvariate of observations x voxels, which are not centred."""
    left, sizes, right = np.linalg.svd(values.astype(float), full_matrices=False)
    return np.copysign(sizes[0], right[0].sum()) * left[:, 0] / np.sqrt(values.shape[1])

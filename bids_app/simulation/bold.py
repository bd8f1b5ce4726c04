"""Preprocessed BOLD with planted activations, on the MNI brain mask that ships with nilearn.

The haemodynamic response is computed here anew, so that recovering a plant tests the design code.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import nibabel as nib
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import ndimage

from bids_app.arrays import Floats

MOTION = ["trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z"]
HEAD_RADIUS = 50.0
MARGIN = 8.0
TICK = 0.02
NOISE_FWHM = 6.0
NOISE_SECONDS = 5.0


@dataclass(frozen=True)
class Activation:
    """A sphere (MNI mm) that responds to events (seconds). Events with a NaN are skipped.

    An amplitude is in percent of the baseline for a response of unit area, which peaks at 0.21.
    An event of duration 0 has unit area, and a longer one unit height.
    """

    centre: tuple[float, float, float]
    radius: float
    onsets: ArrayLike
    durations: ArrayLike
    amplitudes: ArrayLike


@cache
def brain_mask(voxel_size: float) -> nib.Nifti1Image:
    """Return the MNI brain mask on a grid of `voxel_size` mm that just holds it."""
    from nilearn.datasets import load_mni152_brain_mask

    fine = load_mni152_brain_mask(resolution=1)
    brain = np.asarray(fine.dataobj, np.uint8)
    box = ndimage.find_objects(brain)[0]
    corner = np.array([side.start for side in box]) - MARGIN
    shape = [int((side.stop - side.start + 2 * MARGIN) / voxel_size) + 1 for side in box]
    coarse = ndimage.affine_transform(brain, np.eye(3) * voxel_size, corner, shape, order=0)
    image = nib.Nifti1Image(
        coarse, fine.affine @ nib.affines.from_matvec(np.eye(3) * voxel_size, corner)
    )
    image.header.set_xyzt_units("mm")
    return image


def simulate_run(
    mask: nib.Nifti1Image,
    frame_times: Floats,
    activations: Sequence[Activation],
    rng: np.random.Generator,
    noise: float = 1.0,
) -> tuple[Floats, pd.DataFrame]:
    """Return (volumes, voxels of the mask) in arbitrary scanner units, and the confounds.

    `noise` is the SD, in percent of the baseline, of spatially smooth AR(1) plus white noise.
    Drift and motion artefacts of a like size are added.
    """
    confounds = _motion(len(frame_times), rng)
    fields = _smooth_fields(mask, len(frame_times) + len(MOTION) + 2, rng)
    series, patterns = np.split(fields, [len(frame_times)])
    _colour(series, frame_times[1] - frame_times[0])
    phase = np.linspace(0, np.pi, len(frame_times))
    motion = confounds[MOTION].to_numpy() * np.repeat([1, HEAD_RADIUS], 3)
    artefacts = np.column_stack([np.cos(phase), np.cos(2 * phase) / 2, 2 * motion])
    series += artefacts.astype(np.float32) @ patterns
    series *= noise
    places = nib.affines.apply_affine(mask.affine, np.argwhere(np.asarray(mask.dataobj)))
    for activation in activations:
        sphere = np.linalg.norm(places - activation.centre, axis=1) <= activation.radius
        series[:, sphere] += _response(activation, frame_times)[:, None]
    return (100 + series) * float(rng.uniform(5, 20)), confounds


def _response(activation: Activation, frame_times: Floats) -> Floats:
    events = np.column_stack(
        np.broadcast_arrays(activation.onsets, activation.durations, activation.amplitudes)
    ).astype(float)
    lags = np.arange(0, 32, TICK)
    kernel = np.exp(-lags) * (lags**5 / math.factorial(5) - lags**15 / math.factorial(15) / 6)
    kernel /= kernel.sum() * TICK
    response = np.zeros(len(frame_times))
    for onset, duration, amplitude in events[~np.isnan(events).any(1)]:
        ticks = max(1, round(duration / TICK))
        shape = np.convolve(kernel, np.full(ticks, (duration or 1) / ticks))
        times = onset + TICK * (np.arange(len(shape)) + (duration > 0) / 2)
        response += amplitude * np.interp(frame_times, times, shape, left=0, right=0)
    return response


def _smooth_fields(mask: nib.Nifti1Image, count: int, rng: np.random.Generator) -> Floats:
    """Return (count, voxels) independent fields of unit variance."""
    kernels = []
    for length, size in zip(mask.shape, mask.header.get_zooms(), strict=True):
        kernel = ndimage.gaussian_filter1d(np.eye(length), NOISE_FWHM / 2.355 / size)
        kernels.append((kernel / np.linalg.norm(kernel, axis=1, keepdims=True)).astype(np.float32))
    x, y, z = kernels
    inside = np.flatnonzero(np.asarray(mask.dataobj))
    fields = np.empty((count, len(inside)), np.float32)
    for field in fields:
        white = rng.standard_normal(mask.shape, np.float32)
        field[:] = (x @ (y @ white @ z.T).reshape(len(x), -1)).ravel()[inside]
    return fields


def _colour(series: Floats, repetition_time: float) -> None:
    """Turn white (volumes, voxels) noise into equal parts of AR(1) and white noise, in place."""
    rho = math.exp(-repetition_time / NOISE_SECONDS)
    # That sum is the ARMA(1, 1) process with this moving-average weight.
    theta = (1 - math.sqrt(1 - rho**2)) / rho
    carried = np.zeros_like(series[0])
    for volume in series:
        innovation = volume.copy()
        volume += carried
        carried = rho * volume - theta * innovation
    series /= math.sqrt(1 + (rho - theta) ** 2 / (1 - rho**2))


def _motion(volumes: int, rng: np.random.Generator) -> pd.DataFrame:
    steps = rng.normal(0, 0.015, (volumes, len(MOTION)))
    steps[0] = 0
    table = pd.DataFrame(steps.cumsum(0) / np.repeat([1, HEAD_RADIUS], 3), columns=MOTION)
    return table.assign(framewise_displacement=np.r_[np.nan, np.abs(steps[1:]).sum(1)])

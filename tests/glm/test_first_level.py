from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from nilearn.glm.first_level import FirstLevelModel, make_first_level_design_matrix
from nilearn.image import smooth_img
from numpy.testing import assert_allclose
from scipy import linalg, signal, stats
from statsmodels.tsa.arima_process import arma_acovf

from bids_app.dataset.bold import stream_volumes
from bids_app.glm import noise
from bids_app.glm.drift import cosine_drift, running_line_drift
from bids_app.glm.first_level import fit_run, scale_to_grand_mean
from bids_app.glm.hrf import convolve
from bids_app.glm.smoothing import Smoother
from tests.shared import shared

pytestmark = pytest.mark.filterwarnings("ignore:.*(mask|Mask)")


def rapid_design(repetition_time, volumes, rng, drift=cosine_drift):
    """A fast modulator, a slow one like a learnt value, their events, motion and drift."""
    times = repetition_time * np.arange(volumes)
    onsets = np.cumsum(rng.uniform(5, 10, volumes))
    onsets = onsets[onsets < times[-1] - 10]
    fast, jitter = rng.normal(size=(2, len(onsets)))
    events = [(onsets + 3, fast), (onsets, np.sin(onsets / 12) + jitter / 3)]
    events += [(onsets, np.ones(len(onsets))), (onsets + 3, np.ones(len(onsets)))]
    task = [convolve(times, at, 0 * at, heights) for at, heights in events]
    motion = rng.normal(size=(volumes, 6)).cumsum(0)
    return np.column_stack([*task, motion, drift(volumes, repetition_time, 128), np.ones(volumes)])


def coloured_noise(repetition_time, volumes, share, rng, voxels=20_000):
    """AR(1) noise with a time constant of 5 s makes `share` of the variance; the rest is white."""
    rho = np.exp(-repetition_time / 5)
    slow = signal.lfilter([np.sqrt(1 - rho**2)], [1, -rho], rng.normal(size=(voxels, volumes + 40)))
    white = rng.normal(size=(voxels, volumes))
    return (np.sqrt(share) * slow[:, 40:] + np.sqrt(1 - share) * white).astype(np.float32)


@pytest.mark.parametrize(("repetition_time", "volumes"), [(0.8, 500), (2, 200)])
@pytest.mark.parametrize(
    ("share", "drift"),
    [
        (0, cosine_drift),
        (0.5, cosine_drift),
        (1, cosine_drift),
        (np.linspace(0, 0.9, 20_000)[:, None], cosine_drift),
        (0.5, running_line_drift),
    ],
    ids=["white", "ar1 plus white", "ar1", "differing by voxel", "running line"],
)
def test_false_positives_are_nominal(repetition_time, volumes, share, drift):
    rng = np.random.default_rng(1)
    design = rapid_design(repetition_time, volumes, rng, drift)
    series = coloured_noise(repetition_time, volumes, share, rng)
    estimates = fit_run(series, design, np.eye(design.shape[1])[:3], repetition_time)
    p = 2 * stats.norm.sf(np.abs([estimate.z for estimate in estimates]))
    assert_allclose((p < 0.05).mean(1), 0.05, atol=0.008)
    assert 0.0006 < (p < 0.001).mean() < 0.0017


def test_that_noise_defeats_plain_ar1():
    rng = np.random.default_rng(1)
    design = rapid_design(0.8, 500, rng)
    series = coloured_noise(0.8, 500, 0.5, rng, voxels=2000)
    (slow,) = fit_run(series, design, np.eye(design.shape[1])[1:2], 0.8, "ar1")
    assert np.mean(np.abs(slow.z) > 1.96) > 0.15


def test_a_known_filter_gives_exact_generalised_least_squares(monkeypatch):
    rng = np.random.default_rng(2)
    design, series = rapid_design(2, 150, rng), coloured_noise(2, 150, 0.5, rng, voxels=3)
    whitening = np.array([1, -0.5, 0.2, -0.15, 0.1])
    monkeypatch.setattr(noise, "autoregressive_order", lambda *_: 4)
    monkeypatch.setattr(noise, "calibrated_filters", lambda *_: (np.zeros(3, int), [whitening]))
    contrast = np.r_[1, -2, np.zeros(design.shape[1] - 2)]
    (estimate,) = fit_run(series, design, contrast[None], 2)
    covariance = linalg.toeplitz(arma_acovf(whitening, [1], 150))
    for voxel, values in enumerate(series):
        expected = sm.GLS(values, design, sigma=covariance).fit().t_test(contrast)
        assert_allclose(estimate.effect[voxel], expected.effect, rtol=1e-4)
        assert_allclose(estimate.t[voxel], expected.tvalue, rtol=1e-4)
        assert estimate.df == expected.df_denom


@pytest.mark.parametrize("fwhm", [0, 6])
def test_smoothing_equals_nilearns(fwhm):
    rng = np.random.default_rng(3)
    data, mask = rng.normal(size=(30, 12, 21, 18)), np.zeros((30, 12, 21), bool)
    mask[12:17, :9, 2:] = rng.random((5, 9, 19)) > 0.3
    data[10, 3, 8] = np.nan
    expected = smooth_img(nib.Nifti1Image(data, np.diag([-2, 3, 4.5, 1])), fwhm or None)
    series = Smoother(mask, np.array([2, 3, 4.5]), fwhm).run(np.moveaxis(data, -1, 0), 18)
    assert_allclose(series, expected.get_fdata()[mask], atol=1e-5)


def haxby_run(run):
    folder = shared("data/haxby2001") / f"sub001/BOLD/task001_run{run:03}"
    image = nib.load(folder / "bold_1slice.nii.gz")
    events = pd.read_csv(folder / "bold_events.tsv", sep="\t")
    design = make_first_level_design_matrix(2.5 * np.arange(121), events, hrf_model="spm")
    contrast = (design.columns == "face") * 1.0 - (design.columns == "house")
    return image, image.get_fdata().min(-1) > 0, design, contrast


def scaled_haxby(run, gain=1):
    image, mask, design, contrast = haxby_run(run)
    volumes = (volume * np.float32(gain) for volume in stream_volumes(Path(image.get_filename())))
    series = Smoother(mask, nib.affines.voxel_sizes(image.affine), 6).run(volumes, 121)
    scale_to_grand_mean(series, np.ones(121, bool))
    return series, design.to_numpy(), contrast[None]


def fit_haxby(run, noise_model, gain=1):
    return fit_run(*scaled_haxby(run, gain), 2.5, noise_model)[0]


@pytest.mark.parametrize("noise_model", ["ar1", "ols"])
@pytest.mark.parametrize("run", range(1, 13))
def test_real_z_maps_agree_with_nilearn(run, noise_model):
    image, mask, design, contrast = haxby_run(run)
    model = FirstLevelModel(
        mask_img=nib.Nifti1Image(mask.astype("u1"), image.affine),
        smoothing_fwhm=6,
        signal_scaling=(0, 1),
        noise_model=noise_model,
        reports=False,
    ).fit(image, design_matrices=design)
    theirs, ours = model.compute_contrast(contrast).get_fdata()[mask], fit_haxby(run, noise_model).z
    assert np.corrcoef(ours, theirs)[0, 1] > 0.999
    assert ours.std() == pytest.approx(theirs.std(), rel=0.02)


def test_real_runs_pool_to_their_inverse_variance_mean_whatever_their_gain():
    first, second, third = (fit_haxby(run, "auto") for run in (1, 2, 3))
    pooled = first.pooled_with(fit_haxby(2, "auto", gain=10)).pooled_with(third)
    weights = np.array([1 / run.variance for run in (first, second, third)])
    expected = np.average([run.effect for run in (first, second, third)], 0, weights)
    assert_allclose(pooled.effect, expected, atol=1e-4)
    assert_allclose(pooled.variance, 1 / weights.sum(0), rtol=1e-3)
    assert pooled.df == 3 * first.df


def test_made_up_modulators_find_little_in_real_noise():
    rng, times = np.random.default_rng(0), 2.5 * np.arange(121)
    z = {"auto": [], "ar1": []}
    for run in range(1, 13):
        series, design, _ = scaled_haxby(run)
        for _ in range(6):
            onsets = np.cumsum(rng.uniform(5, 10, 38))
            full = np.c_[convolve(times, onsets, 0 * onsets, rng.normal(size=38)), design]
            for name, maps in z.items():
                maps.append(fit_run(series, full, np.eye(full.shape[1])[:1], 2.5, name)[0].z)
    rates = {name: np.mean(np.abs(np.concatenate(maps)) > 1.96) for name, maps in z.items()}
    assert 0.035 < rates["auto"] < 0.07 < rates["ar1"]

"""Measure each method's family-wise error on null studies.

    python benchmarks/calibration.py [--studies 1000] [--workers 1] [--wager DIR]

A permutation p is exact for any number of rearrangements, so few are drawn, and a study stops as
soon as its p can no longer reach .05.
"""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter
from threadpoolctl import threadpool_limits

from bids_app.glm.flame import fit_flame
from bids_app.glm.second_level import fit_ols
from bids_app.inference import whole_brain
from bids_app.inference.clusters import Lattice
from bids_app.inference.permutation import (
    FlameNull,
    OlsNull,
    Rearrangements,
    largest_clusters,
    largest_tfce,
)
from bids_app.inference.tfce import tfce
from bids_app.settings.group import Inference

WAGER = Path(__file__).resolve().parents[2] / "shared/data/wager2008"
DEFAULT = Inference()
BROWN = Inference(tail="positive")
QUEIRAZZA = Inference(
    estimator="flame1", tail="positive", cluster_z=2.3, connectivity=26, random_field="fsl"
)
ALLOWED = (2.5, 6.8)


@cache
def wager_maps(folder):
    from nilearn.datasets import load_mni152_brain_mask
    from nilearn.image import resample_to_img

    images = [nib.squeeze_image(nib.load(path)) for path in sorted(folder.rglob("con_*.img"))]
    brain = resample_to_img(load_mni152_brain_mask(), images[0], "nearest").get_fdata() > 0
    volumes = np.nan_to_num([image.get_fdata() for image in images])
    mask = brain & (volumes != 0).all(axis=0)
    return mask, volumes[:, mask]


def groups(people, first, generator):
    """Return a design that tests `first` people, drawn at random, against the rest."""
    member = generator.permutation(people) < first
    return np.column_stack([np.ones(people), generator.normal(size=people), member])


def null_study(source, wager, generator):
    """Return the mask, design, effects and first-level variances, if there are any."""
    if source.startswith("Wager"):
        mask, effects = wager_maps(wager)
        if source == "Wager slope":
            covariate, score = generator.normal(size=30), generator.gamma(2, size=30)
            return mask, np.column_stack([np.ones(30), covariate, score]), effects, None
        return mask, groups(30, 15 if source == "Wager 15:15" else 10, generator), effects, None
    mask = np.linalg.norm(np.indices((24, 24, 24)) - 11.5, axis=0) < 12
    white = generator.standard_normal((24, *mask.shape), np.float32)
    noise = gaussian_filter(white, (0, 1.3, 1.3, 1.3), mode="wrap")[:, mask].astype(float)
    noise /= noise.std()
    if source == "noise 8:16":
        design = groups(24, 8, generator)
        return mask, design, noise * (1 + design[:, -1:]), None
    variances = np.broadcast_to(generator.uniform(0.2, 1, (24, 1)), noise.shape)
    return mask, np.ones((24, 1)), noise * np.sqrt(variances + 0.5), variances


def beats_null(observed, maxima, draws, batch):
    """Tell for each observed statistic whether its permutation p is at most .05."""
    reached, allowed = np.zeros(len(observed)), (len(draws) + 1) // 20
    for start in range(0, len(draws), batch):
        reached += (observed <= np.array(maxima(draws[start : start + batch])).T).sum(axis=0)
        if (reached >= allowed).all():
            break
    return reached < allowed


def one_study(source, wager, seed):
    generator = np.random.default_rng(seed)
    mask, design, effects, variances = null_study(source, wager, generator)
    fit, null, found = fit_ols(design, effects), OlsNull(design, effects), {}

    def draw(settings, count):
        flip = whole_brain.flips_signs(design, settings)
        return Rearrangements.draw(len(design), count, flip, settings.tail, generator)

    def clusters(fit, settings):
        lattice = Lattice(mask, settings.connectivity)
        _, threshold = whole_brain.thresholds(settings, fit.df)
        return lattice, threshold, whole_brain.find_clusters(fit.t, lattice, threshold, settings)[1]

    def permuted(fit, null, settings, count, batch):
        lattice, threshold, table = clusters(fit, settings)
        maxima = partial(
            largest_clusters, null, lattice=lattice, threshold=threshold, tail=settings.tail
        )
        observed = table[["n_voxels", "mass"]].to_numpy().max(axis=0, initial=0)
        return beats_null(observed, maxima, draw(settings, count), batch)

    def parametric(fit, settings, fwhm):
        lattice, _, table = clusters(fit, settings)
        p = whole_brain.random_field_p(
            table["n_voxels"].to_numpy(), fwhm, fit.df, lattice, settings
        )
        return (p["p_fwe"] <= 0.05).any(), (p["q_fdr"] <= 0.05).any()

    lattice = Lattice(mask, DEFAULT.connectivity)
    found["default"], found["permutation, mass"] = permuted(fit, null, DEFAULT, 199, 20)
    fwhm = whole_brain.smoothness(fit, lattice, DEFAULT)
    found["SPM FWE"], found["SPM topological FDR"] = parametric(fit, DEFAULT, fwhm)
    found["Brown: FDR, one-sided"] = parametric(fit, BROWN, fwhm)[1]
    found["voxel FDR"] = whole_brain.voxel_q(fit, DEFAULT).min() <= 0.05
    (found["TFCE"],) = beats_null(
        [np.abs(tfce(fit.t, lattice, "both")).max()],
        lambda draws: [largest_tfce(null, draws, lattice, "both")],
        draw(DEFAULT, 19),
        1,
    )
    # Without first-level variances FLAME1 is least squares.
    if variances is not None:
        fit = fit_flame(design, effects, variances)
        null, flame = FlameNull(design, effects, variances), Inference(estimator="flame1")
        found["FLAME1, permutation"] = permuted(fit, null, flame, 19, 1)[0]
    fwhm = whole_brain.smoothness(fit, lattice, QUEIRAZZA)
    found["Queirazza: FSL, z > 2.3, one-sided"] = parametric(fit, QUEIRAZZA, fwhm)[0]
    strict = QUEIRAZZA.model_copy(update={"cluster_z": 3.1})
    found["FSL, z > 3.1, one-sided"] = parametric(fit, strict, fwhm)[0]
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=1000)
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--wager", type=Path, default=WAGER, help="Wager et al. 2008's con images")
    options = parser.parse_args()
    sources = ["noise", "noise 8:16"]
    if options.wager.is_dir():
        sources += ["Wager 15:15", "Wager 10:20", "Wager slope"]
    else:
        print(f"{options.wager} is absent, so only noise is tested.")
    rates = {}
    with ProcessPoolExecutor(options.workers, initializer=partial(threadpool_limits, 1)) as pool:
        for source in sources:
            study = partial(one_study, source, options.wager)
            rates[source] = 100 * pd.DataFrame(pool.map(study, range(options.studies))).mean()
            print(f"{source}: {rates[source].round(1).to_dict()}", file=sys.stderr, flush=True)
    table = pd.DataFrame(rates)
    print(f"Percent of {options.studies} null studies with any significant result")
    print(table.to_string(float_format="%.1f", na_rep="n/a"))
    return options.studies >= 1000 and not table.loc["default"].between(*ALLOWED).all()


if __name__ == "__main__":
    sys.exit(int(main()))

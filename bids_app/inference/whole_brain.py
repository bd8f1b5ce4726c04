"""One whole-brain test, from people's maps to corrected clusters."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from bids_app.arrays import Floats, Ints
from bids_app.glm.flame import fit_flame
from bids_app.glm.second_level import GroupFit, fit_ols
from bids_app.glm.statistics import t_to_z
from bids_app.inference import random_field
from bids_app.inference.clusters import Excursion, Lattice, height
from bids_app.inference.permutation import (
    FlameNull,
    OlsNull,
    Rearrangements,
    corrected_p,
    largest_clusters,
    largest_tfce,
)
from bids_app.inference.tfce import tfce
from bids_app.settings.group import Inference

LEAST_FWHM_VOXELS = 2.5
DECIDING_COLUMN = {"permutation": "p_perm", "mass": "p_perm_mass", "fwe": "p_fwe", "fdr": "q_fdr"}


@dataclass(frozen=True)
class WholeBrain:
    maps: dict[str, np.ndarray]
    """In-mask values by the statistic's name in file names."""
    clusters: pd.DataFrame
    """One row a cluster, largest first, numbered as in `maps["cluster"]`."""
    fwhm: Floats
    """Smoothness in voxels."""
    method: dict[str, Any]


def analyse(
    design: Floats,
    effects: Floats,
    variances: Floats | None,
    lattice: Lattice,
    settings: Inference,
    generator: np.random.Generator,
) -> WholeBrain:
    """Test the design's last column. Maps are people x voxels; FLAME1 alone needs variances."""
    if settings.estimator == "ols":
        variances = None
    elif variances is None:
        raise ValueError("FLAME1 needs first-level variances")
    fit = fit_ols(design, effects) if variances is None else fit_flame(design, effects, variances)
    threshold_z, threshold = thresholds(settings, fit.df)
    numbers, clusters = find_clusters(fit.t, lattice, threshold, settings)
    fwhm = smoothness(fit, lattice, settings)
    clusters = clusters.assign(
        **random_field_p(clusters["n_voxels"].to_numpy(), fwhm, fit.df, lattice, settings),
        p_perm=np.nan,
        p_perm_mass=np.nan,
    )
    z = t_to_z(fit.t, fit.df)
    maps = {"effect": fit.effect, "t": fit.t, "z": z, "cluster": numbers}
    method: dict[str, Any] = {"df": fit.df, "threshold_z": threshold_z, "threshold_t": threshold}

    if settings.permutations:
        flip = flips_signs(design, settings)
        draws = Rearrangements.draw(
            len(design), settings.permutations, flip, settings.tail, generator
        )
        null = (
            OlsNull(design, effects) if variances is None else FlameNull(design, effects, variances)
        )
        if len(clusters):
            sizes, masses = largest_clusters(null, draws, lattice, threshold, settings.tail)
            clusters["p_perm"] = corrected_p(clusters["n_voxels"].to_numpy(), sizes)
            clusters["p_perm_mass"] = corrected_p(clusters["mass"].to_numpy(), masses)
        if settings.tfce and isinstance(null, OlsNull):
            maps["tfce"] = tfce(fit.t, lattice, settings.tail)
            maxima = largest_tfce(null, draws, lattice, settings.tail)
            maps["pTfce"] = corrected_p(np.abs(maps["tfce"]), maxima)
        method |= {
            "rearrangement": "flip" if flip else "shuffle",
            "permutations": len(draws),
            "exhaustive": draws.exhaustive,
            "smallest_p": draws.smallest_p(design, settings.tail),
        }
    if settings.voxel_fdr:
        maps["qFdr"] = voxel_q(fit, settings)

    clusters["significant"] = clusters[DECIDING_COLUMN[settings.significance]] <= settings.alpha
    maps["zThresholded"] = np.where(np.r_[False, clusters["significant"]][numbers], z, 0)
    return WholeBrain(maps, clusters, fwhm, settings.model_dump() | method)


def flips_signs(design: Floats, settings: Inference) -> bool:
    """Choose between flipping signs and shuffling people.

    Shuffling cannot test a mean, and assumes that everyone's variance is the same. Flipping
    leaves each person their own variance, and assumes symmetric errors instead.
    """
    if settings.estimator == "flame1" or np.ptp(design[:, -1]) == 0:
        return True
    if settings.rearrangement == "auto":
        # Only between two groups of one size is shuffling robust to unequal variances.
        counts = np.unique(design[:, -1], return_counts=True)[1]
        return not (len(counts) == 2 and counts[0] == counts[1])
    return settings.rearrangement == "flip"


def thresholds(settings: Inference, df: int) -> tuple[float, float]:
    """Return the cluster-forming threshold as z and as t."""
    z = settings.cluster_z or -ndtri(settings.cluster_p / _sides(settings))
    return float(z), float(-stdtrit(df, ndtr(-z)))


def find_clusters(
    t: Floats, lattice: Lattice, threshold: float, settings: Inference
) -> tuple[Ints, pd.DataFrame]:
    """Return each voxel's cluster, from 1 for the largest and 0 for none, and their table."""
    excursion = Excursion.of(t, threshold, settings.tail)
    labels, sizes, masses = excursion.clusters(lattice, threshold)
    order = np.lexsort((-masses, -sizes))
    numbers = np.zeros(len(t), np.int32)
    numbers[excursion.voxels] = np.argsort(order)[labels] + 1
    signs = np.sign(np.bincount(labels, excursion.t)).astype(int)
    columns = {"sign": signs[order], "n_voxels": sizes[order], "mass": masses[order]}
    return numbers, pd.DataFrame({"cluster": np.arange(len(order)) + 1} | columns)


def smoothness(fit: GroupFit, lattice: Lattice, settings: Inference) -> Floats:
    """Return the FWHM in voxels. Fewer than 3 degrees of freedom cannot measure it in 3D."""
    if fit.df < 3:
        return np.full(3, np.nan)
    if settings.random_field == "spm":
        return random_field.spm_smoothness(fit.residuals, lattice.mask)
    return random_field.fsl_smoothness(fit.residuals, lattice.mask)


def random_field_p(
    sizes: np.ndarray, fwhm: Floats, df: int, lattice: Lattice, settings: Inference
) -> dict[str, Floats]:
    """Return the parametric columns for all of a map's clusters, given their sizes in voxels."""
    z, t = thresholds(settings, df)
    sizes = np.append(sizes, 1)
    if settings.random_field == "spm":
        resels = random_field.resel_counts(lattice.mask, fwhm)
        p, p_fwe = random_field.spm_cluster_p(sizes / fwhm.prod(), t, df, resels)
    else:
        dlh = random_field.fsl_dlh(fwhm, df)
        p, p_fwe = random_field.fsl_cluster_p(sizes, z, int(lattice.mask.sum()), dlh)
    p, p_of_one_voxel, p_fwe = p[:-1], p[-1], np.minimum(_sides(settings) * p_fwe[:-1], 1)
    # In a rough map the theory expects most clusters to be smaller than a voxel. Those are never
    # seen, so all that are seen would look large, unless they are judged among their like.
    seen = p / p_of_one_voxel if is_rough(fwhm) else p
    return {"p_uncorrected": p, "p_fwe": p_fwe, "q_fdr": random_field.fdr(seen)}


def is_rough(fwhm: Floats) -> bool:
    """Whether a map is far from the continuous field that the theory takes it for."""
    return bool(fwhm.min() < LEAST_FWHM_VOXELS)


def voxel_q(fit: GroupFit, settings: Inference) -> Floats:
    """Return each voxel's false discovery rate."""
    return random_field.fdr(_sides(settings) * stdtr(fit.df, -height(fit.t, settings.tail)))


def _sides(settings: Inference) -> int:
    return 2 if settings.tail == "both" else 1

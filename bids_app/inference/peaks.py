"""Where a cluster's peaks lie."""

import numpy as np
import pandas as pd
from nibabel.affines import apply_affine

from bids_app.arrays import Floats, Ints
from bids_app.inference.clusters import Lattice

PEAKS_PER_CLUSTER = 3
PEAK_DISTANCE_MM = 8


def find_peaks(z: Floats, clusters: Ints, lattice: Lattice, affine: Floats) -> pd.DataFrame:
    """List each cluster's highest local maxima, at most three and 8 mm apart as in SPM.

    `clusters` gives each voxel's cluster, 0 for none. Peak 1 is the cluster's highest.
    """
    inside = np.flatnonzero(clusters)
    around = z[lattice.neighbours[:, inside]] * np.sign(z[inside])
    maxima = inside[np.abs(z[inside]) >= around.max(axis=0)]
    maxima = maxima[np.lexsort((-np.abs(z[maxima]), clusters[maxima]))]
    places = apply_affine(affine, np.argwhere(lattice.mask)[maxima]).round(2)
    chosen: dict[int, list[int]] = {}
    for index, cluster in enumerate(clusters[maxima]):
        earlier = chosen.setdefault(cluster, [])
        distances = np.linalg.norm(places[earlier] - places[index], axis=1)
        if len(earlier) < PEAKS_PER_CLUSTER and (distances >= PEAK_DISTANCE_MM).all():
            earlier.append(index)
    rows = [index for indices in chosen.values() for index in indices]
    peaks = pd.DataFrame(places[rows], columns=["x", "y", "z"])
    peaks.insert(0, "cluster", clusters[maxima[rows]])
    peaks.insert(1, "peak", peaks.groupby("cluster").cumcount() + 1)
    return peaks.assign(peak_stat=z[maxima[rows]])

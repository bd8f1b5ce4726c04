"""Connected voxels, found from the few above a threshold and not from whole volumes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import generate_binary_structure
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from bids_app.arrays import Bools, Floats, Ints
from bids_app.settings.group import Tail


@dataclass(frozen=True)
class Lattice:
    """A 3D mask with a connectivity of 6, 18 or 26. Voxels are numbered as in `volume[mask]`."""

    mask: Bools
    connectivity: int

    @cached_property
    def _padded(self) -> Bools:
        # The border keeps a neighbour's position from wrapping into another row.
        return np.pad(self.mask, 1)

    @cached_property
    def _positions(self) -> Ints:
        return np.flatnonzero(self._padded)

    @cached_property
    def _offsets(self) -> Ints:
        """Steps in the flattened volume to the later half of a voxel's neighbours."""
        steps = np.argwhere(generate_binary_structure(3, {6: 1, 18: 2, 26: 3}[self.connectivity]))
        _, rows, columns = self._padded.shape
        offsets = (steps - 1) @ [rows * columns, columns, 1]
        return offsets[offsets > 0]

    @cached_property
    def neighbours(self) -> Ints:
        """Neighbours x voxels, the later half first. A voxel stands in for one that it lacks."""
        own = np.arange(len(self._positions))
        numbers = np.full(self._padded.size, -1)
        numbers[self._positions] = own
        found = numbers[self._positions + np.r_[self._offsets, -self._offsets][:, None]]
        return np.where(found < 0, own, found)

    def label(self, voxels: Ints, layers: Ints) -> Ints:
        """Number the clusters of the given voxels from 0. Different layers never join."""
        keys = layers * self._padded.size + self._positions[voxels]
        order = np.argsort(keys)
        keys = keys[order]
        wanted = keys + self._offsets[:, None]
        found = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
        touching = keys[found] == wanted
        return components(order[touching.nonzero()[1]], order[found[touching]], len(keys))

    def volume(self, values: np.ndarray, outside: float = 0) -> np.ndarray:
        volume = np.full(self.mask.shape, outside, values.dtype)
        volume[self.mask] = values
        return volume


def components(first: Ints, second: Ints, nodes: int) -> Ints:
    """Number the connected parts of a graph, given the two ends of each edge."""
    graph = coo_array((np.ones(len(first)), (first, second)), shape=(nodes, nodes))
    return connected_components(graph, directed=False)[1]


def height(statistic: Floats, tail: Tail) -> Floats:
    """Return the statistic as evidence for the tail tested."""
    if tail == "both":
        return np.abs(statistic)
    return statistic if tail == "positive" else -statistic


@dataclass(frozen=True)
class Excursion:
    """The voxels beyond a threshold in one or more maps: each one's map, number and t."""

    maps: Ints
    voxels: Ints
    t: Floats

    @classmethod
    def of(cls, t: Floats, threshold: float, tail: Tail) -> "Excursion":
        voxels = np.flatnonzero(height(t, tail) >= threshold)
        return cls(np.zeros_like(voxels), voxels, t[voxels])

    def clusters(self, lattice: Lattice, threshold: float) -> tuple[Ints, Ints, Floats]:
        """Return each voxel's cluster, and each cluster's size and mass (its sum of |t| - u)."""
        labels = lattice.label(self.voxels, 2 * self.maps + (self.t < 0))
        masses = np.bincount(labels, np.abs(self.t) - threshold).astype(float)
        return labels, np.bincount(labels), masses

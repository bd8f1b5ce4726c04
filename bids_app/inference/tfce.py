"""Threshold-free cluster enhancement (Smith and Nichols 2009).

Above any height, a voxel is joined to the peak that it reaches by climbing. So clusters are unions
of those peaks' basins, and each height needs the few basins labelled instead of every voxel.
"""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import minimum_spanning_tree

from bids_app.arrays import Floats, Ints
from bids_app.inference.clusters import Lattice, components, height
from bids_app.settings.group import Tail

STEPS = 100


def tfce(t: Floats, lattice: Lattice, tail: Tail) -> Floats:
    """Return each voxel's signed integral of extent^0.5 x height^2, in 100 steps to the maximum."""
    heights = np.maximum(height(t, tail), 0)
    if not (top := float(heights.max())):
        return np.zeros(len(t))
    levels = (heights / top * STEPS).astype(np.int8)
    basins = _basins(np.copysign(heights, t, dtype=np.float32), lattice)
    count = basins.max() + 1
    first, second, saddles = _passes(basins, levels, t > 0, lattice)

    # Only a basin's levels up to its peak exist, each a node of one graph over all heights.
    peaks = np.zeros(count, np.int8)
    np.maximum.at(peaks, basins, levels)
    spans = peaks.astype(int) + 1
    start = np.cumsum(spans) - spans
    nodes, own = int(spans.sum()), start[basins] + levels
    level = _ranges(spans)
    reached = np.cumsum(np.bincount(own, minlength=nodes))
    above = np.repeat(reached[start + peaks], spans) - np.r_[0, reached[:-1]]
    joined = _ranges(saddles) + 1
    ends = (np.repeat(start[end], saddles) + joined for end in (first, second))
    clusters = components(next(ends), next(ends), nodes)

    step = top / STEPS
    total = np.cumsum(np.sqrt(np.bincount(clusters, above))[clusters] * (level * step) ** 2 * step)
    return np.copysign(total[own] - total[start[basins]], t)


def _ranges(lengths: Ints) -> Ints:
    """Return 0 to n - 1 for each length n, end to end."""
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)


def _basins(t: Floats, lattice: Lattice) -> Ints:
    """Number each voxel by the peak, or if negative the trough, that it climbs to."""
    own, sign, best = np.arange(len(t)), np.sign(t), np.abs(t)
    uphill = own
    for neighbour in lattice.neighbours:
        there = t[neighbour] * sign
        uphill = np.where(there > best, neighbour, uphill)
        best = np.maximum(best, there)
    while not np.array_equal(further := uphill[uphill], uphill):
        uphill = further
    return (np.cumsum(uphill == own) - 1)[uphill]


def _passes(
    basins: Ints, levels: Ints, positive: np.ndarray, lattice: Lattice
) -> tuple[Ints, Ints, Ints]:
    """Return pairs of basins that suffice to join clusters, and the level at which each does."""
    count = int(basins.max()) + 1
    keys = []
    for neighbour in lattice.neighbours[: len(lattice.neighbours) // 2]:
        here = np.flatnonzero((basins != basins[neighbour]) & (positive == positive[neighbour]))
        there = neighbour[here]
        depth = STEPS + 1 - np.minimum(levels[here], levels[there])
        keys.append(((basins[here] * count + basins[there]) << 7) + depth)
    edges = np.sort(np.concatenate(keys))
    edges = edges[np.diff(edges >> 7, prepend=-1) > 0]
    graph = coo_array((edges & 127, np.divmod(edges >> 7, count)), shape=(count, count))
    tree = minimum_spanning_tree(graph).tocoo()
    return tree.row, tree.col, STEPS + 1 - tree.data.astype(int)

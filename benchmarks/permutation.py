"""Time cluster and TFCE permutation beside nilearn, on the same sign flips and one core.

Times are CPU time for one more permutation: each program's set-up is measured and subtracted.
The last line is the smaller of the two cluster-size ratios.
"""

import time
import warnings

import numpy as np
from nilearn.datasets import load_mni152_brain_mask
from nilearn.maskers import NiftiMasker
from nilearn.mass_univariate import permuted_ols
from scipy.ndimage import gaussian_filter
from threadpoolctl import threadpool_limits

from bids_app.inference.clusters import Lattice
from bids_app.inference.permutation import OlsNull, Rearrangements, largest_clusters, largest_tfce
from bids_app.inference.tfce import STEPS
from bids_app.inference.whole_brain import thresholds
from bids_app.settings.group import Inference


def timed(work):
    start = time.process_time()
    return work(), time.process_time() - start


def nilearn_flips(people, count):
    """Return the flips that nilearn makes from random_state=0 with one job."""
    seed = np.random.RandomState(0).randint(1, np.iinfo(np.int32).max - 1)
    signs = np.cumprod(np.random.RandomState(seed).randint(2, size=(count, people)) * 2 - 1, axis=0)
    return Rearrangements(np.broadcast_to(np.arange(people), signs.shape), signs)


def compare(masker, people, use_tfce, theirs, ours):
    """Run `theirs` permutations in nilearn and `ours` here, the first of them the same."""
    mask = masker.mask_img_.get_fdata() > 0
    generator = np.random.default_rng(people)
    white = (generator.standard_normal(mask.shape, np.float32) for _ in range(people))
    effects = np.array([gaussian_filter(volume, 1.7)[mask] for volume in white], float)
    design, lattice = np.ones((people, 1)), Lattice(mask, 6)

    def nilearn(count):
        method = {"tfce": True} if use_tfce else {"threshold": 0.001}
        return permuted_ols(
            design, effects, n_perm=count, masker=masker, random_state=0, verbose=0, **method
        )

    _, set_up = timed(lambda: nilearn(1))
    reference, seconds = timed(lambda: nilearn(theirs))
    slow = (seconds - set_up) / (theirs - 1)
    null, flips = OlsNull(design, effects), nilearn_flips(people, ours)
    if use_tfce:
        maxima, seconds = timed(lambda: largest_tfce(null, flips, lattice, "both"))
        # nilearn leaves the step in height out of the integral.
        steps = np.abs(null.maps(flips[:theirs])).max(axis=1) / STEPS
        np.testing.assert_allclose(maxima[:theirs] / steps, reference["h0_max_tfce"][0], rtol=1e-3)
    else:
        _, threshold = thresholds(Inference(), people - 1)
        (sizes, _), seconds = timed(
            lambda: largest_clusters(null, flips, lattice, threshold, "both")
        )
        np.testing.assert_array_equal(sizes[:theirs], reference["h0_max_size"][0])
    fast = seconds / ours
    print(
        f"{'TFCE' if use_tfce else 'cluster size'}, {people} maps: nilearn {slow * 1e3:.1f} ms, "
        f"rlfmri {fast * 1e3:.2f} ms a permutation, equal results, {slow / fast:.1f} times faster",
        flush=True,
    )
    return slow / fast


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "The specified number of permutations|Data array used")
    with threadpool_limits(1):
        masker = NiftiMasker(load_mni152_brain_mask(resolution=2)).fit()
        ratios = [compare(masker, people, False, 100, 2000) for people in (37, 101)]
        compare(masker, 37, True, 5, 32)
    print(f"ratio: {min(ratios):.1f}")

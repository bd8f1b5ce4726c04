"""Time FLAME1 on 101 whole-brain maps at 2 mm: two groups and a covariate, on one core."""

import time

import numpy as np
from threadpoolctl import threadpool_limits

from bids_app.glm.flame import fit_flame

PEOPLE, VOXELS = 101, 235_375

if __name__ == "__main__":
    generator = np.random.default_rng(0)
    design = np.column_stack(
        [np.ones(PEOPLE), generator.normal(size=PEOPLE), np.arange(PEOPLE) % 2]
    )
    variances = generator.lognormal(0, 0.5, (PEOPLE, 1)) * generator.gamma(
        20, 0.05, (PEOPLE, VOXELS)
    )
    effects = generator.normal(0, np.sqrt(variances + generator.exponential(1, VOXELS)))
    with threadpool_limits(1):
        start = time.process_time()
        fit = fit_flame(design, effects, variances)
        seconds = time.process_time() - start
    print(f"SD of the null t: {fit.t.std():.3f}")
    print(f"seconds: {seconds:.1f}")

"""Simulation-based calibration of the hierarchy for Brown's model (Talts et al. 2018).

Each study draws its truth from the narrow priors below, simulates a fixed number of trials, and
fits with the same priors. No study is left out. If sampling is right, the truth's rank among the
posterior draws is uniform, for every quantity.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy import stats
from threadpoolctl import threadpool_limits

from bids_app.fitting.mcmc import Machine, sample
from bids_app.fitting.problem import Problem
from bids_app.models import proportion, real
from bids_app.models.catalogue import get_model
from bids_app.models.evaluate import log_likelihood
from bids_app.models.sequences import arrange
from bids_app.settings.behavior import Mcmc
from bids_app.simulation.agents import Agents
from bids_app.simulation.tasks import bandit_task

PRIORS = {
    "learning_rate": proportion(0.4, sd=0.6, spread_scale=0.6, spread_df=10),
    "outcome_sensitivity": real(1, sd=0.25, spread_scale=0.25, spread_df=10),
    "outcome_shift": real(-0.2, sd=0.15, spread_scale=0.12, spread_df=10),
}
QUANTITIES = [f"{kind} {name}" for kind in ("mean", "sd", "first person's") for name in PRIORS]
QUANTITIES.append("log likelihood")
PEOPLE, BLOCKS, BLOCK_LENGTH = 20, 4, 15
EFFORT, THIN = Mcmc(chains=2, warmup=200, draws=500), 10
DRAWS = EFFORT.chains * EFFORT.draws // THIN


@threadpool_limits.wrap(1)
def study(seed, work_dir):
    """Return each quantity's rank as a share from 0 to 1, and the share of divergent draws."""
    rng, brown = np.random.default_rng([2018, seed]), get_model("brown")
    model = replace(brown, parameters=brown.parameters | PRIORS)
    b = np.array([rng.normal(p.prior_mean, p.prior_sd) for p in PRIORS.values()])
    sigma = np.abs([p.spread_scale * rng.standard_t(p.spread_df) for p in PRIORS.values()])
    theta = b + sigma * rng.standard_normal((PEOPLE, len(b)))
    sequences = arrange(bandit_task(Agents(model, theta), rng, BLOCKS, BLOCK_LENGTH, (0.75, 0.25)))
    fit = sample(Problem.plain(model, sequences), EFFORT, rng, Machine(work_dir))

    def quantities(b, sigma, theta):
        return np.vstack([b, sigma, theta[0], log_likelihood(model, sequences, theta).sum(axis=0)])

    drawn_b, drawn_sigma = (np.concatenate(x[:, ::THIN]).T for x in (fit.draws.b, fit.draws.sigma))
    drawn = quantities(drawn_b, drawn_sigma, fit.theta_draws(THIN))
    ranks = (drawn < quantities(b[:, None], sigma[:, None], theta[..., None])).sum(axis=1)
    return (ranks + rng.random(len(ranks))) / (DRAWS + 1), fit.draws.sampler["diverging"].mean()


def p_values(shares):
    """Test (studies, quantities) for ranks that lean to a side, and that lie too far out or in."""
    return np.array(
        [[stats.kstest(x, "uniform").pvalue for x in s.T] for s in (shares, np.abs(2 * shares - 1))]
    ).T


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=500)
    parser.add_argument("--workers", type=int, default=2)
    arguments = parser.parse_args()
    work_dir = Path(__file__).resolve().parents[1] / "build" / "benchmarks"
    work_dir.mkdir(parents=True, exist_ok=True)
    with ProcessPoolExecutor(arguments.workers) as pool:
        results = list(pool.map(partial(study, work_dir=work_dir), range(arguments.studies)))
    shares, divergent = map(np.array, zip(*results, strict=True))
    p = p_values(shares)
    print(f"{'quantity':36} {'p, shift':>9} {'p, width':>9} {'in 90%':>7}")
    for name, (shift, width), own in zip(QUANTITIES, p, shares.T, strict=True):
        print(f"{name:36} {shift:9.3f} {width:9.3f} {(np.abs(own - 0.5) < 0.45).mean():7.1%}")
    print(
        f"{len(shares)} studies, {(divergent > 0).sum()} with a divergence "
        f"({divergent.mean():.3%} of draws)"
    )
    passed = p.min() > 0.05 / p.size
    print(f"{'passed' if passed else 'FAILED'}: the least of {p.size} p-values is {p.min():.4f}")
    return 0 if passed else 1


if __name__ == "__main__":
    raise SystemExit(main())

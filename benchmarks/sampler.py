"""Effective draws a CPU second for Brown's model, against the same posterior in plain Stan.

The score is the smallest bulk ESS among the group's means and SDs. rlfmri's time includes its
warm start and reading its draws; compiling counts for neither. A seed takes about five minutes
of one core, nearly all of it the baseline's.
"""

import argparse
import math
from dataclasses import replace
from pathlib import Path

import cmdstanpy
import numpy as np
from arviz_stats.base import array_stats
from cohorts import MACHINE, brown_cohort, cpu_seconds
from threadpoolctl import threadpool_limits

from bids_app.fitting.compiled import Kernel
from bids_app.fitting.mcmc import sample
from bids_app.fitting.problem import Problem
from bids_app.fitting.toolchain import compiled_hierarchy, compiled_program
from bids_app.models.catalogue import get_model
from bids_app.models.sequences import arrange
from bids_app.settings.behavior import Mcmc


def plain_stan(trials, seed):
    """Return the group-level draws as (numbers, chains, draws), and the CPU seconds."""
    source = Path(__file__).with_name("plain_loop.stan").read_text()
    program = cmdstanpy.CmdStanModel(exe_file=compiled_program(source, MACHINE.cache))
    people = trials.groupby("participant_id")
    columns = trials.assign(
        choice=(trials["choice"] == "B") + 1,
        extreme=trials["outcome"].abs() >= 0.5,
        new_block=people["block"].diff() != 0,
    )
    data = {"N": people.ngroups, "T": people.size().max(), "n_trials": people.size().to_numpy()}
    for name, kind in {"choice": int, "outcome": float, "extreme": int, "new_block": int}.items():
        wide = columns.pivot(index="participant_id", columns="trial", values=name)
        data[name] = wide.fillna(1).to_numpy(kind)
    start = cpu_seconds()
    result = program.sample(
        data, chains=4, parallel_chains=2, inits=0.1, seed=seed, show_progress=False
    )
    seconds = cpu_seconds() - start
    return result.draws()[
        ..., [name.startswith(("mu[", "sigma[")) for name in result.column_names]
    ].T, seconds


def rlfmri(trials, seed):
    model = get_model("brown")
    # The baseline leaves out the paper's bound on the mean sensitivity, so this does too.
    unbounded = {name: replace(p, least_mean=-math.inf) for name, p in model.parameters.items()}
    problem = Problem.plain(replace(model, parameters=unbounded), arrange(trials))
    compiled_hierarchy(MACHINE.cache), Kernel(problem.model, problem.sequences, MACHINE.cache)
    start = cpu_seconds()
    draws = sample(problem, Mcmc(), np.random.default_rng(seed), replace(MACHINE, cores=2)).draws
    return np.concatenate([draws.b, draws.sigma], axis=2).transpose(2, 0, 1), cpu_seconds() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    scores = []
    for seed in range(1, parser.parse_args().seeds + 1):
        trials = brown_cohort(seed)
        print(f"seed {seed}: {len(trials):,} trials")
        runs = {run.__name__: run(trials, seed) for run in (plain_stan, rlfmri)}
        scores.append([array_stats.ess(draws).min() / seconds for draws, seconds in runs.values()])
        for (name, (draws, seconds)), score in zip(runs.items(), scores[-1], strict=True):
            print(
                f"  {name:10} {seconds:6.1f} s {score:7.1f} ESS/s  means "
                f"{draws.mean(axis=(1, 2)).round(3)}",
                flush=True,
            )
        theirs, ours = (draws.reshape(len(draws), -1) for draws, _ in runs.values())
        gap = (np.abs(ours.mean(1) - theirs.mean(1)) / theirs.std(1)).max()
        assert gap < 0.25, f"the posteriors differ by {gap:.2f} SD"
    baseline, fast = np.mean(scores, axis=0)
    print(f"ratio: {fast / baseline:.1f}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()

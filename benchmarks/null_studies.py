"""How often the 95% interval of a symptom's effect on the learning rate excludes zero by chance.

Each study simulates people who learn by the delta rule, and a symptom unrelated to them. In a
longitudinal study the people also vary from visit to visit, and time x change is the coefficient.
"""

import argparse
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import binomtest
from threadpoolctl import threadpool_limits

from bids_app.clinical.covariates import Course, longitudinal, standardized
from bids_app.clinical.effects import control_signs, effects_table
from bids_app.clinical.problems import problem_with, visit_times
from bids_app.fitting.estimate import estimate
from bids_app.fitting.mcmc import Machine
from bids_app.formula import design_matrix
from bids_app.models.catalogue import get_model
from bids_app.models.sequences import arrange
from bids_app.progress import progress_bar
from bids_app.settings.behavior import Behavior, Mcmc
from bids_app.simulation.agents import Agents
from bids_app.simulation.tasks import bandit_task

MEANS, SPREADS = np.array([-0.5, 1.5]), np.array([0.6, 0.4])
RETEST_RELIABILITY = 0.7
RETURNING = 28 / 69


def null_problem(options, rng):
    """Return a study without any effect, and the term that is tested."""
    model, n = get_model("rw"), options.people

    def play(z):
        return bandit_task(Agents(model, MEANS + SPREADS * z), rng, n_blocks=3, block_length=20)

    z = rng.standard_normal((n, 2))
    trials = play(z)
    people = pd.Index(trials["participant_id"].unique(), name="participant_id")
    scores = pd.DataFrame(rng.standard_normal((n, 2)), people, ["symptom", "change"])
    covariates = standardized(design_matrix("symptom", scores, "null study"))
    if not options.longitudinal:
        return problem_with(model, arrange(trials), covariates), "symptom"
    r = RETEST_RELIABILITY
    later = play(r * z + np.sqrt(1 - r**2) * rng.standard_normal(z.shape))
    later = later[later["participant_id"].isin(people[: round(n * RETURNING)])]
    trials = pd.concat([trials.assign(session="1"), later.assign(session="2")])
    time, course = visit_times(trials, ("1", "2")), Course(change=scores["change"])
    covariates = longitudinal(time, covariates, course, "null study", time_slope=options.time_slope)
    return problem_with(model, arrange(trials), covariates), "time:change"


@threadpool_limits.wrap(1)
def null_study(options, folder, number):
    rng = np.random.default_rng([options.seed, number])
    problem, term = null_problem(options, rng)
    settings = Behavior(mcmc=Mcmc(chains=2, draws=options.draws))
    fit = estimate(problem, settings, rng, Machine(folder))
    table = effects_table(fit).set_index(["parameter", "term"])
    effect, errors = table.loc["learning_rate", term], table["sign_error"].dropna()
    return {
        "failed": bool(fit.failures),
        "excludes_zero": effect["lower"] > 0 or effect["upper"] < 0,
        "any_claim": control_signs(errors, len(errors))["significant"].any(),
        "standardized": effect["standardized"],
        "temperature": table.loc[("inverse_temperature", term), "standardized"],
    }


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--people", type=int, default=101)
    parser.add_argument("--draws", type=int, default=1000, help="in each of two chains")
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--longitudinal", action="store_true", help="28 of each 69 people return")
    parser.add_argument("--time-slope", action=argparse.BooleanOptionalAction, default=True)
    options = parser.parse_args(arguments)
    rows = []
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(options.workers) as pool,
        progress_bar("Null studies", options.studies) as advance,
    ):
        spread = pool.map if options.workers > 1 else map
        for row in spread(partial(null_study, options, Path(folder)), range(options.studies)):
            rows.append(row)
            advance(1)
    table = pd.DataFrame(rows)
    count, n = table.sum(), len(table)
    low, high = binomtest(int(count["excludes_zero"]), n).proportion_ci()
    print(f"{count['failed']:.0f} of {n} fits failed their diagnostics, and are counted below")
    print(f"SD of the standardised effect, ideally 1: {table['standardized'].std():.2f}")
    print(f"the same for the inverse temperature: {table['temperature'].std():.2f}")
    print(f"studies that claim any sign after control: {count['any_claim']:.0f}")
    print(f"intervals that exclude zero: {count['excludes_zero']:.0f} ({low:.1%} to {high:.1%})")
    print(f"share: {count['excludes_zero'] / n:.3f}")
    return table


if __name__ == "__main__":
    main()

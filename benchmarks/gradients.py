"""Each model's cost for one gradient inside Stan's sampler: its kernel against its plain Stan.

Both run the same hierarchy on 101 people doing Brown's task, with outcomes recoded as 0 and 1 for
rules that need two. The first run compiles a program for each model, at about 30 s each.
"""

import argparse

import cmdstanpy
import numpy as np
from cohorts import MACHINE, brown_cohort, cpu_seconds

from bids_app.fitting.compiled import Kernel
from bids_app.fitting.problem import Problem
from bids_app.fitting.stan_data import hierarchy_data
from bids_app.fitting.toolchain import compiled_hierarchy, compiled_program
from bids_app.models.catalogue import RULES, get_model
from bids_app.models.readable import readable_data, readable_program
from bids_app.models.sequences import arrange

OWN_MODEL = "examples/surprise_gated.py+stick+lapse"


def microseconds(program, data, iterations):
    """Tiny steps make every trajectory as long as is allowed. Start-up is charged to both."""
    start = cpu_seconds()
    result = cmdstanpy.CmdStanModel(exe_file=program).sample(
        data,
        chains=1,
        inits={
            "b": np.maximum(data["b_mean"], data["b_lower"] + 1),
            "sigma": [0.2] * data["n_spreads"],
        },
        seed=1,
        iter_warmup=0,
        adapt_engaged=False,
        step_size=1e-6,
        max_treedepth=7,
        iter_sampling=iterations,
        show_progress=False,
    )
    seconds, steps = cpu_seconds() - start, result.method_variables()["n_leapfrog__"]
    assert steps.min() == 127, "a trajectory ended early, so start-up would count for too much"
    return 1e6 * seconds / steps.sum()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=[*RULES, OWN_MODEL])
    trials, gains = brown_cohort(1), []
    binary = trials.assign(outcome=(trials["outcome"] > 0.5) * 1.0)
    print(f"{'model':28} {'plain us':>9} {'kernel us':>9} {'gain':>6}")
    for name in parser.parse_args().models:
        model = get_model(name, MACHINE.work_dir.parents[1])
        problem = Problem.plain(model, arrange(binary if model.rule.binary_outcomes else trials))
        data, kernel = (
            hierarchy_data(problem.hierarchy),
            Kernel(model, problem.sequences, MACHINE.cache),
        )
        program = compiled_program(readable_program(model, problem.sequences.shape), MACHINE.cache)
        plain = microseconds(program, data | readable_data(problem.sequences), 20)
        fast = microseconds(compiled_hierarchy(MACHINE.cache), data | kernel.stan_data(), 200)
        gains.append(plain / fast)
        print(f"{model.name:28} {plain:9.0f} {fast:9.1f} {gains[-1]:6.1f}", flush=True)
    print(f"ratio: {min(gains):.1f}")


if __name__ == "__main__":
    main()

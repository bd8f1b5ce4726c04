"""Fitting until the diagnostics pass, or the retries run out."""

from dataclasses import replace

import numpy as np

from bids_app.fitting.diagnostics import diagnosed
from bids_app.fitting.em import ROUNDS, fit_em
from bids_app.fitting.mcmc import Machine, sample
from bids_app.fitting.problem import Fit, Problem
from bids_app.progress import console
from bids_app.settings.behavior import Behavior

ACCEPTANCE = (0.8, 0.95, 0.99)
"""The sampler's target in each attempt: smaller steps mend divergences."""


def estimate(
    problem: Problem, settings: Behavior, rng: np.random.Generator, machine: Machine
) -> Fit:
    """Each retry doubles the effort. The last attempt is returned even if it fails."""
    for attempt, acceptance in enumerate(ACCEPTANCE, start=1):
        factor, usual = 2 ** (attempt - 1), settings.mcmc
        if settings.method == "em":
            fit = fit_em(problem, rng, ROUNDS * factor)
        else:
            more = usual.model_copy(
                update={"warmup": usual.warmup * factor, "draws": usual.draws * factor}
            )
            fit = diagnosed(sample(problem, more, rng, machine, acceptance))
        if not fit.failures:
            break
        console.print(f"{problem.model.name}, attempt {attempt}: {'; '.join(fit.failures)}.")
    return replace(fit, diagnostics=fit.diagnostics | {"attempts": attempt})

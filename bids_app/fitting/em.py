"""Empirical Bayes by expectation-maximisation with Laplace's approximation (Huys et al. 2011)."""

from dataclasses import replace

import numpy as np

from bids_app.arrays import Floats
from bids_app.errors import DataError
from bids_app.fitting.modes import Normal, Quadratic, climb, search
from bids_app.fitting.problem import Fit, Problem

ROUNDS = 200
CHEAP_UPDATES = 10
"""Updates of the group in a round. They share one approximation of the likelihood."""
TRUSTED_MOVE = 0.15
SEARCH_EVERY = 10
"""Rounds between searches for people's better modes from fresh starts."""
TOLERANCE = 0.1
"""The most that settled group means and SDs move between searches, in standard errors."""
WOBBLE = 0.5
"""The same for a move to and fro, which never ends if someone's two modes are nearly level."""
MEMORY = 5
LEAST_SD = 1e-3
LEAST_STARTING_SD = 1.0
"""From a narrower start nobody can move, and EM would seem to have settled."""


def fit_em(problem: Problem, rng: np.random.Generator, rounds: int = ROUNDS) -> Fit:
    """Fit independent normal group distributions, starting from the priors of their means.

    Every term must be constant within people, or have an effect for each.
    """
    centring, priors = problem.hierarchy.centring, problem.hierarchy.coefficients
    b = priors["prior_mean"].to_numpy(float)
    widths = np.abs(centring).max(axis=0) @ priors["prior_sd"].to_numpy(float)
    group = Normal((centring @ b)[:, None], np.maximum(widths, LEAST_STARTING_SD))
    here = search(problem, group.mean, group, rng)
    if not np.isfinite(here.value).all():
        raise DataError(
            f'Model "{problem.model.name}" gives some choices no probability at all, for any '
            "parameters tried. Check its fixed values and priors, and the scale of the outcomes."
        )
    done, drifts, settled, earlier = 0, [np.inf], False, [group]
    while done < rounds and not settled:
        done += 1
        b, group = _update_group(centring, here, group)
        if done == 2 or done % SEARCH_EVERY == 0:
            here = search(problem, here.x, group, rng)
            drifts = [_drift(here, then, group) / k for k, then in enumerate(earlier, start=1)]
            settled = drifts[0] <= WOBBLE and min(drifts) <= TOLERANCE
            earlier = [group, *earlier][:MEMORY]
        else:
            here = climb(problem, here, group)
    return Fit(
        problem,
        b,
        group.sd,
        u=(here.x - group.mean)[:, 0],
        covariance=here.posterior(group)[1][:, 0],
        diagnostics={
            "rounds": done,
            "laplace_log_evidence": _log_evidence(here, group),
            "drift": drifts[0],
        },
        failures=[] if settled else [f"EM had not settled after {done} rounds"],
    )


def _update_group(centring: Floats, here: Quadratic, before: Normal) -> tuple[Floats, Normal]:
    """Repeat the M step on the approximate likelihood, as far as that can be trusted."""
    # Taking the points reached as modes keeps a kink's misleading slope out of the group.
    modes, group = replace(here, slope=(here.x - before.mean) / before.sd**2), before
    for _ in range(CHEAP_UPDATES):
        b, group = _maximise(centring, modes, group)
        moves = (group.mean - before.mean) / before.sd, np.log(group.sd / before.sd)
        if max(np.abs(move).max() for move in moves) > TRUSTED_MOVE:
            break
    return b, group


def _maximise(centring: Floats, here: Quadratic, group: Normal) -> tuple[Floats, Normal]:
    x, covariance = here.posterior(group)
    weighted = (centring / group.sd[:, None]).reshape(-1, centring.shape[2])
    b = np.linalg.lstsq(weighted, (x / group.sd).ravel())[0]
    mean = (centring @ b)[:, None]
    variance = ((x - mean) ** 2 + np.linalg.diagonal(covariance)).mean(axis=(0, 1))
    return b, Normal(mean, np.maximum(np.sqrt(variance), LEAST_SD))


def _log_evidence(here: Quadratic, group: Normal) -> float:
    narrowing = np.linalg.slogdet(here.posterior(group)[1])[1] / 2 - np.log(group.sd).sum()
    return float((here.value + group.log_kernel(here.x) + narrowing).sum())


def _drift(here: Quadratic, before: Normal, after: Normal) -> float:
    """The largest move in standard errors, which are wide for what choices hardly identify."""
    reliability = np.abs(1 - np.linalg.diagonal(here.posterior(after)[1]) / after.sd**2)
    of_means = (reliability * ((after.mean - before.mean) / after.sd) ** 2).sum(axis=0)
    of_sds = 2 * (reliability**2).sum(axis=0) * np.log(after.sd / before.sd) ** 2
    return float(np.sqrt(max(of_means.max(), of_sds.max())))

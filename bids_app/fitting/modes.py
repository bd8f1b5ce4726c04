"""Each person's most probable parameters under a group distribution, by Newton's method.

All people and starting points climb together, so a step costs two passes over the trials.
Here `x` is a person's whole effect, group mean included: theta = Z x.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from bids_app.arrays import Floats
from bids_app.fitting.problem import Problem
from bids_app.models.evaluate import log_likelihood

DIFFERENCE = 1e-3
STEP_SHARES = np.array([0, 1, 0.4, 0.1, 0.02])
LONGEST_STEP = 2.0
WIDEST_SEARCH = 2.5
"""Starts drawn from a vaguer prior would lie on plateaus, far from any mode."""
LEAST_CURVATURE = 0.25
"""Relative to the group's precision: where a Hessian is flatter or not positive definite."""


@dataclass(frozen=True)
class Normal:
    mean: Floats
    """(people, 1, effects)"""
    sd: Floats
    """(effects,)"""

    def log_kernel(self, x: Floats) -> Floats:
        return -0.5 * (((x - self.mean) / self.sd) ** 2).sum(axis=-1)


@dataclass(frozen=True)
class Quadratic:
    """The log likelihood near `x`, (people, starts, effects); `curvature` is minus the Hessian."""

    x: Floats
    value: Floats
    slope: Floats
    curvature: Floats

    def posterior(self, prior: Normal) -> tuple[Floats, Floats]:
        """Return the mode and covariance that this approximation gives under a prior."""
        scale = np.outer(prior.sd, prior.sd)
        roots, axes = np.linalg.eigh(self.curvature * scale + np.eye(len(scale)))
        covariance = (
            (axes / np.maximum(np.abs(roots), LEAST_CURVATURE)[..., None, :]) @ axes.mT * scale
        )
        slope = self.slope - (self.x - prior.mean) / prior.sd**2
        return self.x + (covariance @ slope[..., None])[..., 0], covariance


def likelihood_at(problem: Problem, x: Floats) -> Floats:
    """Map (people, points, effects) to (people, points)."""
    return problem.log_likelihood(np.zeros(problem.hierarchy.X.shape[2]), x.mT)


@np.errstate(invalid="ignore")
def expand(problem: Problem, x: Floats) -> Quadratic:
    """Differentiate by central differences, in each unit's few parameters."""
    hierarchy, n = problem.hierarchy, len(problem.model.free)
    pairs = np.array(list(combinations(range(n), 2)), int).reshape(-1, 2)
    half = np.concatenate([np.eye(n), np.eye(n)[pairs].sum(axis=1)])
    stencil = DIFFERENCE * np.concatenate([np.zeros((1, n)), half, -half]).T
    theta = (hierarchy.Z @ x.mT[hierarchy.person])[..., None] + stencil[:, None]
    values = log_likelihood(problem.model, problem.sequences, theta.reshape(len(theta), n, -1))
    centre, ahead, behind = np.split(
        values.reshape(len(theta), x.shape[1], -1), [1, 1 + len(half)], -1
    )

    slope = (ahead - behind)[..., :n] / (2 * DIFFERENCE)
    bend = (2 * centre - ahead - behind) / DIFFERENCE**2
    curvature = bend[..., :n, None] * np.eye(n)
    cross = (bend[..., n:] - bend[..., pairs].sum(axis=-1)) / 2
    curvature[..., pairs[:, 0], pairs[:, 1]] = curvature[..., pairs[:, 1], pairs[:, 0]] = cross
    # Beside impossible parameters the likelihood has no derivatives, and the prior alone leads.
    undefined = ~np.isfinite(bend).all(axis=-1)
    slope[undefined], curvature[undefined] = 0, 0

    Z = hierarchy.Z[:, None]
    totals = centre[..., 0], (slope[..., None, :] @ Z)[..., 0, :], Z.mT @ curvature @ Z
    return Quadratic(x, *map(hierarchy.by_person, totals))


def climb(problem: Problem, here: Quadratic, prior: Normal) -> Quadratic:
    """Take the best of several shares of a Newton step."""
    step = here.posterior(prior)[0] - here.x
    step *= LONGEST_STEP / np.maximum(np.linalg.norm(step, axis=-1, keepdims=True), LONGEST_STEP)
    tried = here.x[:, :, None] + STEP_SHARES[:, None] * step[:, :, None]
    flat = tried.reshape(len(tried), -1, tried.shape[-1])
    height = (likelihood_at(problem, flat) + prior.log_kernel(flat)).reshape(tried.shape[:-1])
    return expand(problem, here.x + STEP_SHARES[height.argmax(axis=-1), None] * step)


def search(
    problem: Problem,
    x: Floats,
    prior: Normal,
    rng: np.random.Generator,
    n_starts: int = 4,
    n_steps: int = 8,
) -> Quadratic:
    """Climb from `x` and from the best of many draws from the prior; keep each person's highest."""
    # The same draws serve everyone, so that the order of people does not matter.
    draws = prior.mean + np.minimum(prior.sd, WIDEST_SEARCH) * rng.standard_normal(
        (32 * n_starts, len(prior.sd))
    )
    height = (likelihood_at(problem, draws) + prior.log_kernel(draws)).reshape(len(x), n_starts, -1)
    best = height.argmax(axis=-1) + height.shape[-1] * np.arange(n_starts)
    here = expand(problem, np.concatenate([x, np.take_along_axis(draws, best[..., None], 1)], 1))
    for _ in range(n_steps):
        here = climb(problem, here, prior)
    highest = (here.value + prior.log_kernel(here.x)).argmax(axis=1)
    return expand(problem, np.take_along_axis(here.x, highest[:, None, None], 1))

"""What an estimator is given, and what it returns."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bids_app.arrays import Floats
from bids_app.fitting.hierarchy import Hierarchy, build_hierarchy
from bids_app.models.evaluate import log_likelihood
from bids_app.models.model import Model
from bids_app.models.sequences import Sequences


@dataclass(frozen=True)
class Problem:
    model: Model
    sequences: Sequences
    hierarchy: Hierarchy

    @classmethod
    def plain(cls, model: Model, sequences: Sequences) -> "Problem":
        """The problem without covariates."""
        return cls(model, sequences, build_hierarchy(model, sequences.units))

    def log_likelihood(self, b: Floats, u: Floats) -> Floats:
        """Map (coefficients,) and (people, effects, draws) to (people, draws)."""
        theta = self.hierarchy.theta(b[:, None], u)
        return self.hierarchy.by_person(log_likelihood(self.model, self.sequences, theta))


@dataclass(frozen=True)
class Draws:
    """Posterior draws, each array beginning (chains, draws)."""

    b: Floats
    sigma: Floats
    u: Floats
    correlation: Floats
    """(chains, draws, blocks, block, block)"""
    sampler: dict[str, np.ndarray]
    """Stan's own columns, under ArviZ's names."""


@dataclass(frozen=True)
class Fit:
    """Posterior means (MCMC) or modes (EM), all on the unconstrained scale."""

    problem: Problem
    b: Floats
    sigma: Floats
    u: Floats
    """(people, effects)"""
    covariance: Floats
    """(people, effects, effects): the uncertainty of each person's own values."""
    diagnostics: dict[str, Any] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)
    """The diagnostics that it failed, in words."""
    draws: Draws | None = None

    @property
    def theta(self) -> Floats:
        """(units, parameters)"""
        return self.problem.hierarchy.theta(self.b[:, None], self.u[..., None])[..., 0]

    def theta_draws(self, every: int = 1) -> Floats:
        """(units, parameters, draws), chain after chain."""
        assert self.draws is not None
        b, u = (np.concatenate(x[:, ::every]) for x in (self.draws.b, self.draws.u))
        return self.problem.hierarchy.theta(b.T, u.transpose(1, 2, 0))

    @property
    def group_theta(self) -> Floats:
        """(units, parameters): the group's mean, in each unit's condition."""
        return self.problem.hierarchy.X @ self.b

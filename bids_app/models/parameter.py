"""A model's parameter: its range, link and group-level priors."""

from dataclasses import dataclass, replace
from math import inf
from typing import Any

import numpy as np
from scipy.special import expit, logit


@dataclass(frozen=True)
class Parameter:
    """People's values are normal on the unconstrained scale, to which all priors refer.

    The range sets the link: identity without bounds, log with `lower`, logit with both.
    """

    lower: float = -inf
    upper: float = inf
    prior_mean: float = 0.0
    """With `prior_sd`, the normal prior of the group's mean, and where EM starts."""
    prior_sd: float = 1.5
    least_mean: float = -inf
    """A lower bound on the group's mean alone."""
    spread_scale: float = 1.0
    """With `spread_df`, the half-Student-t prior of the SD between people."""
    spread_df: float = 4.0
    fixed: float | str | None = None
    """A natural-scale value, or another parameter's name; None if the parameter is estimated."""
    shared: bool = False
    """Whether a person has one value for all conditions."""

    @property
    def link(self) -> str:
        return "logit" if self.upper < inf else "log" if self.lower > -inf else "identity"

    def natural(self, unconstrained: Any) -> Any:
        if self.link == "identity":
            return unconstrained
        if self.link == "log":
            return self.lower + np.exp(unconstrained)
        return self.lower + (self.upper - self.lower) * expit(unconstrained)

    def unconstrained(self, natural: Any) -> Any:
        if self.link == "identity":
            return natural
        if self.link == "log":
            return np.log(natural - self.lower)
        return logit((natural - self.lower) / (self.upper - self.lower))


def _around(typical: float, parameter: Parameter) -> Parameter:
    if not parameter.lower < typical < parameter.upper:
        raise ValueError(
            f"{typical} is not strictly between {parameter.lower} and {parameter.upper}"
        )
    return replace(parameter, prior_mean=float(parameter.unconstrained(typical)))


def real(typical: float = 0.0, sd: float = 1.5, **more: Any) -> Parameter:
    """An unbounded parameter whose group mean is near `typical`, give or take `sd`."""
    return _around(typical, Parameter(prior_sd=sd, **more))


def positive(typical: float = 1.0, sd: float = 2.0, **more: Any) -> Parameter:
    """A positive parameter; `sd` is on the log scale."""
    return _around(typical, Parameter(lower=0.0, prior_sd=sd, **more))


def proportion(
    typical: float = 0.5, sd: float = 1.5, lower: float = 0.0, upper: float = 1.0, **more: Any
) -> Parameter:
    """A parameter between two bounds; `sd` is on the logit scale."""
    return _around(typical, Parameter(lower, upper, prior_sd=sd, **more))


def fixed(value: float, parameter: Parameter | None = None) -> Parameter:
    """A constant that a study file may change, or free with `parameter`'s range and priors."""
    return replace(parameter or real(value), fixed=value)

"""The data block of stan/hierarchy.stan."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from bids_app.arrays import Floats
from bids_app.fitting.hierarchy import Hierarchy
from bids_app.fitting.problem import Fit

TRUST = 0.5
"""The share of a guide's precision that is used: real likelihoods have heavier tails."""


def reliability(guide: Fit) -> Floats:
    """(people, effects): the share of the group's variance that a person's choices resolve."""
    return np.clip(1 - np.linalg.diagonal(guide.covariance) / guide.sigma**2, 0.02, 0.999)


def hierarchy_data(hierarchy: Hierarchy, guide: Fit | None = None) -> dict[str, Any]:
    """A rough fit as `guide` speeds up sampling, and leaves the posterior as it is."""
    n_units, n_parameters, n_spreads = hierarchy.Z.shape
    n_theta, n_people = n_units * n_parameters, hierarchy.n_people
    unit, parameter, effect = np.nonzero(hierarchy.Z)
    places = unit * n_parameters + parameter, effect * n_people + hierarchy.person[unit]
    Z = csr_array((hierarchy.Z[unit, parameter, effect], places), (n_theta, n_people * n_spreads))
    estimate, information = np.zeros((2, n_people, n_spreads))
    if guide is not None:
        share = reliability(guide)
        estimate = hierarchy.centring @ guide.b + guide.u / share
        information = TRUST * share / (1 - share) / guide.sigma**2
    return {
        "n_theta": n_theta,
        "n_coefficients": len(hierarchy.coefficients),
        "n_people": n_people,
        "n_spreads": n_spreads,
        "block": hierarchy.block,
        "X": hierarchy.X.reshape(n_theta, -1),
        "n_entries": Z.nnz,
        "Z_value": Z.data,
        "Z_column": Z.indices + 1,
        "Z_start": Z.indptr + 1,
        "b_mean": hierarchy.coefficients["prior_mean"].to_numpy(float),
        "b_sd": hierarchy.coefficients["prior_sd"].to_numpy(float),
        "b_lower": hierarchy.coefficients["lower"].to_numpy(float),
        "sigma_df": hierarchy.spreads["df"].to_numpy(float),
        "sigma_scale": hierarchy.spreads["scale"].to_numpy(float),
        "centring": hierarchy.centring.swapaxes(0, 1).reshape(n_people * n_spreads, -1),
        "estimate": estimate.T.ravel(),
        "information": information.T.ravel(),
    }

"""How units' parameters arise from the group's: theta = X b + Z u."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bids_app.arrays import Floats, Ints
from bids_app.models.model import Model

INTERCEPT = "Intercept"
EFFECT_PRIOR_SD = 1.0


@dataclass(frozen=True)
class Hierarchy:
    """`b` holds the group's coefficients, and `u` each person's normal effects, of SD `sigma`."""

    X: Floats
    """(units, parameters, coefficients)"""
    Z: Floats
    """(units, parameters, effects), applied to the effects of the unit's person."""
    person: Ints
    """(units,)"""
    coefficients: pd.DataFrame
    """parameter, condition, term, prior_mean, prior_sd, lower"""
    spreads: pd.DataFrame
    """parameter, condition, term, scale, df"""
    block: int = 1
    """Each run of this many effects is correlated."""

    @property
    def n_people(self) -> int:
        return int(self.person.max()) + 1

    @cached_property
    def centring(self) -> Floats:
        """(people, effects, coefficients): Z @ centring is as near X as can be, in each person.

        It equals X unless a term varies within people without having an effect for each.
        """
        gram = self.by_person(self.Z.mT @ self.Z)
        return np.linalg.pinv(gram, hermitian=True) @ self.by_person(self.Z.mT @ self.X)

    def by_person(self, by_unit: Floats) -> Floats:
        totals = np.zeros((self.n_people, *by_unit.shape[1:]))
        np.add.at(totals, self.person, by_unit)
        return totals

    def theta(self, b: Floats, u: Floats) -> Floats:
        """Map (coefficients, draws) and (people, effects, draws) to (units, parameters, draws)."""
        return self.X @ b + self.Z @ u[self.person]


def build_hierarchy(
    model: Model,
    units: pd.DataFrame,
    fixed: pd.DataFrame | None = None,
    varying: pd.DataFrame | None = None,
    correlated: bool = False,
) -> Hierarchy:
    """Give each parameter, in each condition unless it is shared, a regression over units.

    `fixed` and `varying` have a row a unit, and default to an intercept. They hold the terms
    with a coefficient for the group, and those with an effect for each person. If `correlated`,
    the varying terms of one parameter may correlate, as in a test and its retest.
    """
    intercept = pd.DataFrame({INTERCEPT: np.ones(len(units))})
    fixed = intercept if fixed is None else fixed
    varying = intercept if varying is None else varying
    conditions = sorted(units["condition"].unique()) if "condition" in units else [None]
    cells, coefficients, spreads = [], [], []
    for j, (name, parameter) in enumerate(model.free.items()):
        for condition in [None] if parameter.shared else conditions:
            cell = np.zeros((len(units), len(model.free)))
            cell[:, j] = 1 if condition is None else units["condition"] == condition
            cells.append(cell)
            for term in fixed:
                prior = parameter.prior_mean, parameter.prior_sd, parameter.least_mean
                effect = 0.0, EFFECT_PRIOR_SD, -np.inf
                coefficients.append(
                    (name, condition, term, *(prior if term == INTERCEPT else effect))
                )
            spread = parameter.spread_scale, parameter.spread_df
            spreads += [(name, condition, term, *spread) for term in varying]

    def crossed(terms: pd.DataFrame) -> Floats:
        products = np.einsum("cup,ut->upct", cells, terms.to_numpy(float))
        return products.reshape(len(units), len(model.free), -1)

    names = ["parameter", "condition", "term"]
    return Hierarchy(
        X=crossed(fixed),
        Z=crossed(varying),
        person=pd.factorize(units["participant_id"], sort=True)[0],
        coefficients=pd.DataFrame(
            coefficients, columns=[*names, "prior_mean", "prior_sd", "lower"]
        ),
        spreads=pd.DataFrame(spreads, columns=[*names, "scale", "df"]),
        block=varying.shape[1] if correlated else 1,
    )

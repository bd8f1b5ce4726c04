"""The terms of a regression inside the hierarchy, coded as in Brown et al. 2021."""

from dataclasses import dataclass, field
from math import prod

import pandas as pd

from bids_app.errors import DataError, UsageError, listing
from bids_app.fitting.hierarchy import INTERCEPT
from bids_app.formula import Design, design_matrix

TIME = "time"


@dataclass(frozen=True)
class Covariates:
    """`fixed` and `varying` are as for `build_hierarchy`, but have a row a person or visit."""

    fixed: pd.DataFrame
    varying: pd.DataFrame | None = None
    coding: dict[str, str] = field(default_factory=dict)
    """What a step of 1 in each variable is, in words."""
    origins: dict[str, dict[str, float]] = field(default_factory=dict)
    """For each group's indicator, the values that the reference group has."""


def standardized(design: Design) -> Covariates:
    """Z-score continuous variables, and put two-valued ones a step of 1 apart.

    Interactions are products of the variables so coded, and are not scaled again.
    """
    fixed = design.matrix.rename(columns={design.matrix.columns[0]: INTERCEPT})
    steps: dict[str, float] = {}
    coding, origins = {}, {}
    for columns in list(design.terms.values())[1:]:
        for name in columns:
            if not _factors(name, steps):
                values, meaning = design.matrix[name], design.meanings[name]
                if values.nunique() == 2:
                    steps[name] = values.max() - values.min()
                    origins[name] = (design.matrix[columns].min() / steps[name]).to_dict()
                    coding[name] = f"a difference between two groups, positive if {meaning}"
                else:
                    steps[name] = values.std()
                    coding[name] = f"an effect of one SD ({steps[name]:.4g}), positive if {meaning}"
            fixed[name] /= prod(steps[factor] for factor in _factors(name, steps))
    return Covariates(fixed, coding=coding, origins=origins)


def _factors(column: str, variables: dict[str, float]) -> list[str]:
    """Return the variables whose product a column is, if any. A name may itself hold a colon."""
    if column in variables:
        return [column]
    for name in variables:
        if column.startswith(f"{name}:") and (rest := _factors(column[len(name) + 1 :], variables)):
            return [name, *rest]
    return []


@dataclass(frozen=True)
class Course:
    """Brown's longitudinal variables, each a named Series by participant."""

    baseline: pd.Series | None = None
    change: pd.Series | None = None
    """It may be missing for people without a follow-up."""
    treated: pd.Series | None = None
    """0 or 1."""


def longitudinal(
    time: pd.Series,
    people: Covariates,
    course: Course,
    place: str,
    change_main_effect: bool = False,
    time_slope: bool = True,
) -> Covariates:
    """Add Brown's terms to the covariates of `people`.

    `time` is 0 or 1 for each visit, indexed by participant_id and session. The terms are time,
    baseline and time x change, and with a treatment also that and its product with each of them.
    """
    who = time.index.get_level_values("participant_id")
    coding = people.coding | {TIME: "the follow-up minus the baseline session"}

    def by_visit(values: pd.Series) -> pd.Series:
        return values.reindex(who).set_axis(time.index)

    def scored(values: pd.Series, among: pd.Index) -> pd.Series:
        centre, step = values[among].mean(), _step(values[among], place)
        coding[str(values.name)] = f"an effect of a score higher by {step:.4g}, from {centre:.4g}"
        coded = (values.reindex(who.unique()) - centre) / step
        return by_visit(coded.fillna(coded.mean()))

    terms = [(TIME, time)]
    if course.baseline is not None:
        terms.append((str(course.baseline.name), scored(course.baseline, who.unique())))
    if course.change is not None:
        change = scored(course.change, who[time.to_numpy() == 1])
        terms += [(str(course.change.name), change)] * change_main_effect
        terms.append((f"{TIME}:{course.change.name}", time * change))
    if course.treated is not None:
        name, treated = str(course.treated.name), by_visit(course.treated)
        coding[name] = "the treated minus the others, whom the terms without it describe"
        terms += [(name, treated), *((f"{term}:{name}", x * treated) for term, x in terms)]
    terms = [(str(name), by_visit(column)) for name, column in people.fixed.items()] + terms
    fixed = pd.concat([column.rename(name) for name, column in terms], axis=1)
    varying = pd.DataFrame({INTERCEPT: 1.0, TIME: time}) if time_slope else None
    return Covariates(fixed, varying, coding, people.origins)


def _step(values: pd.Series, place: str) -> float:
    if values.nunique() < 2:
        raise DataError(
            f'{place}: "{values.name}" is {values.iloc[0]:g} for all {len(values)} people '
            "analysed. Remove it from the test, or widen the sample."
        )
    return values.max() - values.min() if values.nunique() == 2 else values.std()


def check_terms(fixed: pd.DataFrame, place: str) -> None:
    """Name any term that is repeated, constant or collinear with others in these rows."""
    if (repeated := fixed.columns[fixed.columns.duplicated()]).size:
        raise UsageError(
            f"{place}: the model would have {listing(repeated)} twice. "
            "Remove it from the formula, or rename that column."
        )
    terms = fixed.drop(columns=INTERCEPT).reset_index(drop=True)
    design_matrix(" + ".join(["1", *(f"`{name}`" for name in terms)]), terms, place)

"""A trained model as plain data. With its NIfTI images it is all that scoring needs."""

from typing import Any, Literal

import numpy as np
from pydantic import BaseModel
from scipy.special import expit, logit

from bids_app.arrays import Floats
from bids_app.prediction.learner import Learner
from bids_app.settings.first_level import FirstLevel
from bids_app.settings.prediction import Classifier

FILE = "model.json"
USE = "For research only. This model is not validated for decisions about anyone's care."


class _Plain(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    pass


class Maps(_Plain, frozen=True):
    contrast: str
    design: str | None
    grid: str
    mean: str
    """The image of the training people's mean."""
    first_level: FirstLevel


class Scorer(_Plain, frozen=True):
    """A score is the intercept plus the weights times the features less their training means."""

    classifier: Classifier
    features: str
    intercept: float
    c: float | None
    voxel_weights: str | None
    """An image. A region's weight is spread over its voxels."""
    parameter_weights: dict[str, float]
    column_weights: dict[str, float]


class SavedModel(_Plain, frozen=True):
    format_version: Literal[1]
    software: str
    use: str
    target: str
    positive: str
    base_rate: float
    session: str | None
    task: dict[str, Any]
    learner: Learner
    maps: Maps | None
    means: dict[str, float]
    """Of each parameter and column."""
    levels: dict[str, list[str]]
    """Of each column that holds categories. Its features are named COLUMN=LEVEL."""
    scorers: list[Scorer]


def probability(classifier: str, scores: Floats, base_rate: float = 0.5) -> Floats:
    """A score is log odds for equally common classes, except that of the SVC, which has none.

    Held-out people get no training base rate, which is lower whenever a positive one is held out.
    """
    return expit(scores + logit(base_rate)) + (np.nan if classifier == "svc" else 0)

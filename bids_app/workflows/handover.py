"""What one analysis level hands to the next."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ModelEvents:
    """One run's trials with the regressor model's signals."""

    participant_id: str
    session: str | None
    source: str
    """The run's events.tsv, relative to the raw dataset."""
    path: str
    """The `desc-MODEL_events.tsv` file, relative to the output dataset."""
    model: str


@dataclass(frozen=True)
class ContrastMaps:
    """One person's first-level result, runs combined. Paths are relative to the output dataset."""

    participant_id: str
    session: str | None
    design: str | None
    """The label of a named design; None for the main one."""
    contrast: str
    """The label in the file names, such as "predictionErrorLoss"."""
    grid: str
    """The entities that name the voxel grid, such as "space-MNI152NLin2009cAsym_res-2"."""
    effect: str
    variance: str
    mask: str
    model: str


@dataclass(frozen=True)
class Exclusion:
    """Someone left out by a stated rule; from one contrast alone if `contrast` is set."""

    participant_id: str
    session: str | None
    reason: str
    design: str | None = None
    contrast: str | None = None


@dataclass(frozen=True)
class FirstLevels:
    """Every requested person's up-to-date maps, or the reason why they have none."""

    maps: list[ContrastMaps]
    exclusions: list[Exclusion]

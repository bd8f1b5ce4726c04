"""Anatomical labels."""

from bids_app.arrays import Floats


def anatomical_labels(places: Floats, grid: str) -> list[str | None]:
    """No atlas ships yet, so no place has a label."""
    return [None] * len(places)

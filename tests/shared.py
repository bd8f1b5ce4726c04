"""Public data and reference numbers that live beside the checkout, not in it."""

import os
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[1]
SHARED = Path(os.environ.get("RLFMRI_SHARED", REPOSITORY.parent / "shared"))


def shared(name):
    """Return the path of e.g. "data/ds005364", skipping the test when it is absent."""
    if not (SHARED / name).exists():
        pytest.skip(f"{name} is not in {SHARED}")
    return SHARED / name

"""The [first_level] table."""

from bids_app.settings.section import Section


class FirstLevel(Section):
    """Each person's GLM."""

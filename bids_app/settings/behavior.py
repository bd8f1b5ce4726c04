"""The [behavior] table."""

from bids_app.settings.section import Section


class Behavior(Section):
    """Which models are fitted, and how."""

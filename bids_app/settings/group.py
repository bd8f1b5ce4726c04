"""The [group] table."""

from bids_app.settings.section import Section


class Group(Section):
    """Tests across people."""

"""The [task] table."""

from bids_app.settings.section import Section


class Task(Section):
    """How events.tsv describes the task."""

    name: str

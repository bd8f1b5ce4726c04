"""Tools."""

from typing import Any


def add_tools(tools: Any) -> None:
    pass

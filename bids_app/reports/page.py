"""Self-contained HTML pages. Users' text is escaped, so it stays text."""

import base64
import io
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from bids_app import __version__

MOST_ROWS = 40


@dataclass(frozen=True)
class Section:
    """A heading over paragraphs (text), tables, and figures or PNG files."""

    title: str
    parts: list[str | pd.DataFrame | Figure | Path] = field(default_factory=list)
    alert: bool = False


def render(title: str, sections: list[Section], fingerprint: str = "") -> str:
    environment = Environment(
        loader=PackageLoader("bids_app.reports"), autoescape=True, undefined=StrictUndefined
    )
    environment.filters |= {"png": _png, "cell": _cell, "heading": _heading}
    environment.tests["figure"] = lambda part: isinstance(part, Figure | Path)
    return environment.get_template("page.html").render(
        title=title,
        sections=[section for section in sections if section.parts],
        fingerprint=fingerprint,
        version=__version__,
        most_rows=MOST_ROWS,
    )


def _png(figure: Figure | Path) -> str:
    if isinstance(figure, Path):
        return base64.b64encode(figure.read_bytes()).decode()
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=100, metadata={"Software": None})
    return base64.b64encode(buffer.getvalue()).decode()


def _heading(name: str) -> str:
    return re.sub("(?<=[a-z])[A-Z]", lambda capital: f" {capital[0].lower()}", name).replace(
        "_", " "
    )


def _cell(value: Any) -> str:
    if pd.isna(value):
        return "n/a"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return format(value, ",.1f" if abs(value) >= 100 else ".4g" if abs(value) >= 1 else ".3g")
    return str(value)

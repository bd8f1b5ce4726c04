"""Self-contained HTML pages. Users' text is escaped, so it stays text."""

import base64
import io
from dataclasses import dataclass, field

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from bids_app import __version__

MOST_ROWS = 40


@dataclass(frozen=True)
class Section:
    """A heading over paragraphs (text), tables and figures."""

    title: str
    parts: list[str | pd.DataFrame | Figure] = field(default_factory=list)
    alert: bool = False


def render(title: str, sections: list[Section], fingerprint: str = "") -> str:
    environment = Environment(
        loader=PackageLoader("bids_app.reports"), autoescape=True, undefined=StrictUndefined
    )
    environment.filters |= {"png": _png, "cell": _cell}
    environment.tests["figure"] = lambda part: isinstance(part, Figure)
    return environment.get_template("page.html").render(
        title=title,
        sections=[section for section in sections if section.parts],
        fingerprint=fingerprint,
        version=__version__,
        most_rows=MOST_ROWS,
    )


def _png(figure: Figure) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=100, metadata={"Software": None})
    return base64.b64encode(buffer.getvalue()).decode()


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return "n/a" if pd.isna(value) else f"{value:,.1f}" if abs(value) >= 100 else f"{value:.3g}"
    return "n/a" if value is None else str(value)

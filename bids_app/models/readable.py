"""A model as a whole Stan program, to read, cite or run without rlfmri."""

import re
import sys
from dataclasses import dataclass
from importlib.resources import files
from types import FrameType
from typing import Any

import numpy as np

from bids_app.models import Trial
from bids_app.models.expression import Expression
from bids_app.models.model import Model
from bids_app.models.sequences import Sequences
from bids_app.models.stan_writer import StanWriter, indented
from bids_app.models.trace import SINGLE_FIELDS, Shape, Trace, trace

SEQUENCE_DATA = {"unit": "n_sequences", "last": "n_sequences", "choice": "n_choices"}


@dataclass(frozen=True)
class StanTrial(Trial):
    """Uses Stan's own indexing and softmax."""

    def of_chosen(self, per_option: Any) -> Any:
        return Expression("chosen", (per_option,))

    def log_softmax(self, logits: Any) -> Any:
        if self.offered is not None:
            return super().log_softmax(logits)
        return Expression("softmax", (logits,))


def readable_data(sequences: Sequences) -> dict[str, Any]:
    """Return the trial data that `readable_program` declares, one sequence after another."""
    order = np.argsort(sequences.sequence, kind="stable")
    fields = {name: values[:, order] for name, values in sequences.fields.items()}
    return {
        "n_sequences": len(sequences.unit),
        "n_choices": len(order),
        "unit": sequences.unit + 1,
        "last": sequences.length.cumsum(),
        "choice": fields["chosen"].argmax(axis=0) + 1,
        **{name: fields[name][0] for name in SINGLE_FIELDS if name in fields},
        **({"offered": fields["offered"].T} if "offered" in fields else {}),
    }


def readable_program(model: Model, shape: Shape) -> str:
    """Return the hierarchy with the model's likelihood written out in place of the kernel."""
    traced, names = _named_trace(model, shape)
    data = {name: (f"array[{size}] int", "array[] int") for name, size in SEQUENCE_DATA.items()}
    data |= {
        name: ("vector[n_choices]", "vector") for name in traced.fields if name in SINGLE_FIELDS
    }
    if "offered" in traced.fields:
        data["offered"] = (f"matrix[n_choices, {shape.n_options}]", "matrix")
    arguments = ["vector theta", *(f"data {kind} {name}" for name, (_, kind) in data.items())]
    function = [
        f"// {(model.rule.__doc__ or '').strip().partition(chr(10))[0]}",
        "real log_likelihood(" + f",\n{'':22}".join(arguments) + ") {",
        *indented(StanWriter(model, traced, names, shape.n_options).body()),
        "}",
    ]
    parts = {
        "functions": function,
        "data": [
            "// A sequence is one unit's trials in one block, among options offered with each "
            "other.",
            "int n_sequences;",
            "int n_choices;",
            *(f"{kind} {name};" for name, (kind, _) in data.items()),
        ],
        "target": [f"target += log_likelihood(theta, {', '.join(data)});"],
    }
    hierarchy = (files("bids_app.stan") / "hierarchy.stan").read_text(encoding="utf-8")
    return re.sub(
        r"#include kernel/(\w+).stan", lambda m: "\n".join(indented(parts[m[1]])), hierarchy
    )


def _named_trace(model: Model, shape: Shape) -> tuple[Trace, dict[Expression, str]]:
    """Trace the model, noting what the rule's own code calls each intermediate result."""
    names: dict[Expression, str] = {}

    def note(frame: FrameType, event: str, _: object) -> None:
        if event == "return" and frame.f_code.co_name in ("learn", "logits", "delta_update"):
            for name, value in frame.f_locals.items():
                if isinstance(value, Expression) and re.fullmatch("[a-z][a-z0-9_]*[a-z0-9]", name):
                    names[value] = name

    profiler = sys.getprofile()
    sys.setprofile(note)
    try:
        return trace(model, shape, StanTrial), names
    finally:
        sys.setprofile(profiler)

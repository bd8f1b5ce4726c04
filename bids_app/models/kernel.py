"""A model as a C function that gives its log likelihood and gradient (stan/kernel/)."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader

from bids_app.arrays import Floats, Ints
from bids_app.models.expression import COMPARISONS, OPERATORS, Expression, in_order, symbol
from bids_app.models.gradient import pull_back, unroller
from bids_app.models.model import Model
from bids_app.models.sequences import Sequences
from bids_app.models.trace import PER_OPTION_FIELDS, TRIAL, Shape, trace

LANES = 16
COSTLY = {"exp", "expit", "log", "log1p", "tanh", "sqrt", "divide"}
"""Results that the backward pass reads from the tape. It recomputes the others."""


def kernel_data(model: Model, sequences: Sequences) -> tuple[Ints, Floats]:
    """Return the `layout` and `fields` arguments of the model's kernel."""
    rows = [sequences.fields[name] for name in trace(model, sequences.shape).fields]
    fields = np.pad(np.concatenate(rows), ((0, 0), (0, LANES)))
    sizes = [len(sequences.unit), sequences.length[0], fields.shape[1]]
    layout = np.concatenate([sizes, sequences.unit, sequences.length, sequences.offset])
    return layout.astype(np.intc), fields.ravel()


def kernel_source(model: Model, shape: Shape) -> str:
    """Natural-scale parameters and state are carried from trial to trial, in `carry`."""
    traced, n = trace(model, shape), shape.n_options
    slots = [(name, 0) for name in model.free]
    slots += [
        (name, k) for name, s in traced.state.items() for k in range(n if s.per_option else 1)
    ]
    carry = [symbol(f"carry[{j}][i]") for j in range(len(slots))]
    adjoint = [symbol(f"adjoint[{j}][i]") for j in range(len(slots))]
    rows = [
        (TRIAL + f, k) for f in traced.fields for k in range(n if f in PER_OPTION_FIELDS else 1)
    ]
    leaves = dict(zip(slots, carry, strict=True))
    leaves |= {row: symbol(f"field[{j} * stride + i]") for j, row in enumerate(rows)}

    x = [symbol(f"x[{j}][i]") for j in range(len(model.free))]
    natural = model.natural(x)
    at_start = unroller(n, lambda name, _: natural[name])
    start = [natural[s] if s in natural else at_start(traced.start[s], k) for s, k in slots]
    slopes = pull_back(zip(start, adjoint, strict=True), x)

    element = unroller(n, lambda name, k: leaves[name, k])
    after = [leaves[s, k] if s in natural else element(traced.after[s], k) for s, k in slots]
    gain = np.where(symbol("now") < symbol("steps[i]"), element(traced.log_likelihood, 0), 0)
    earlier = pull_back([(gain, 1), *zip(after, adjoint, strict=True)], carry)
    stored = {node for node in in_order([gain, *after]) if node.operation in COSTLY}
    stored.update(carry[len(natural) :])
    tape = _tape(earlier, stored)

    total = symbol("sum[i]")
    forward = {place: node for node, place in tape.items()} | {total: total + gain}
    template = Environment(loader=PackageLoader("bids_app.stan", "kernel")).get_template(
        "kernel.c.jinja"
    )
    return template.render(
        lanes=LANES,
        n_free=len(x),
        n_carried=len(slots),
        n_taped=max(len(tape), 1),
        start=_statements(dict(zip(carry, start, strict=True))),
        forward=_statements(forward | dict(zip(carry, after, strict=True))),
        backward=_statements(dict(zip(adjoint, earlier, strict=True)), tape),
        finish=_statements({symbol(f"slope[{j}][i]"): slope for j, slope in enumerate(slopes)}),
    )


def _tape(results: list[Any], stored: set[Expression]) -> dict[Expression, Expression]:
    """Give a place on the tape to each stored value that the results read."""
    read = [argument for node in in_order(results, stored) for argument in node.arguments]
    needed = dict.fromkeys(value for value in [*read, *results] if value in stored)
    return {node: symbol(f"tape[t][{j}][i]") for j, node in enumerate(needed)}


def _statements(
    assignments: Mapping[Expression, Any], tape: Mapping[Expression, Expression] | None = None
) -> list[str]:
    """Return C that computes all the values and only then assigns them."""
    names = {node: place.arguments[0] for node, place in (tape or {}).items()}

    def text(value: Any) -> str:
        if isinstance(value, Expression):
            return names[value]
        return repr(float(value)).replace("inf", "INFINITY").replace("nan", "NAN")

    changes = {place: value for place, value in assignments.items() if value is not place}
    lines = []
    for j, node in enumerate(in_order(changes.values(), list(names))):
        if node.operation == "input":
            value = node.arguments[0]
        elif node.operation in OPERATORS:
            value = f" {OPERATORS[node.operation]} ".join(map(text, node.arguments))
            value = f"pick({value}, 1, 0)" if node.operation in COMPARISONS else value
        else:
            value = f"f_{node.operation}({', '.join(map(text, node.arguments))})"
        names[node] = f"v{j}"
        lines.append(f"const double v{j} = {value};")
    return lines + [f"{place.arguments[0]} = {text(value)};" for place, value in changes.items()]

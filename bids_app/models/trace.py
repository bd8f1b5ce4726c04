"""A model run once on symbols."""

from dataclasses import dataclass
from typing import Any

from bids_app.models import Names, Trial, per_option
from bids_app.models.expression import Expression, in_order, is_per_option, symbol
from bids_app.models.model import Model

PER_OPTION_FIELDS = ["chosen", "first", "offered"]
SINGLE_FIELDS = ["feedback", "outcome", "extreme", "won", "opposite"]
FIELDS = PER_OPTION_FIELDS + SINGLE_FIELDS
TRIAL = "trial."


@dataclass(frozen=True)
class Shape:
    """What a task's trials have in common, which decides the arithmetic that they need."""

    n_options: int = 2
    always_offered: bool = True
    always_feedback: bool = True

    @property
    def fields(self) -> list[str]:
        constant = {"offered": self.always_offered, "feedback": self.always_feedback}
        return [name for name in FIELDS if not constant.get(name)]

    def trial(self, fields: dict[str, Any], kind: type[Trial] = Trial) -> Trial:
        return kind(self.n_options, **dict.fromkeys(FIELDS) | fields)


@dataclass(frozen=True)
class Trace:
    """Inputs are named after parameters, state variables and, as `trial.NAME`, trial fields."""

    start: dict[str, Any]
    state: dict[str, Expression]
    after: dict[str, Any]
    log_likelihood: Expression
    signals: dict[str, Any]
    values: Any

    @property
    def fields(self) -> list[str]:
        """The trial fields that the likelihood reads."""
        needed = in_order([self.log_likelihood, *self.after.values()])
        inputs = {node.arguments[0] for node in needed if node.operation == "input"}
        return [name for name in FIELDS if TRIAL + name in inputs]


def trace(model: Model, shape: Shape, kind: type[Trial] = Trial) -> Trace:
    p = model.complete({name: symbol(name) for name in model.free})
    start = model.start(p)
    state = {name: symbol(name, isinstance(value, per_option)) for name, value in start.items()}
    fields = {name: symbol(TRIAL + name, name in PER_OPTION_FIELDS) for name in shape.fields}
    trial = shape.trial(fields, kind)
    log_likelihood, after, signals = model.step(p, state, trial)
    values = model.rule.values(p, Names(**state), trial) if model.rule.has_values else None
    for name, value in after.items():
        if is_per_option(value) and not state[name].per_option:
            raise TypeError(f'the state "{name}" differs by option, so start it with per_option')
    plain = {name: v.value if isinstance(v, per_option) else v for name, v in start.items()}
    return Trace(plain, state, after, log_likelihood, signals, values)


def outline(model: Model) -> str:
    """All that a model computes, as text that changes when and only when its arithmetic does."""
    traced = trace(model, Shape(always_offered=False, always_feedback=False))
    named = [*traced.start.items(), *traced.after.items(), *traced.signals.items()]
    named += [("", traced.log_likelihood), ("", traced.values)]
    nodes = in_order(value for _, value in named)
    places = {node: f"#{i}" for i, node in enumerate(nodes)}
    steps = [(node.operation, [places.get(x, x) for x in node.arguments]) for node in nodes]
    return repr([model.parameters, steps, [(name, places.get(x, x)) for name, x in named]])

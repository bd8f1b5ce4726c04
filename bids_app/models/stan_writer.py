"""Recorded arithmetic as the body of a Stan function."""

import re
from collections import Counter
from typing import Any

from bids_app.models.expression import COMPARISONS, OPERATORS, Expression, in_order, symbol
from bids_app.models.model import Model
from bids_app.models.trace import SINGLE_FIELDS, TRIAL, Trace

STAN_FUNCTIONS = {
    "absolute": "abs",
    "expit": "inv_logit",
    "maximum": "fmax",
    "minimum": "fmin",
    "power": "pow",
}
STAN_NUMBERS = {
    "inf": "positive_infinity()",
    "-inf": "negative_infinity()",
    "nan": "not_a_number()",
}
PRECEDENCE = {"add": 2, "subtract": 2, "multiply": 3, "divide": 3} | dict.fromkeys(COMPARISONS, 1)
TAKEN = """
for in while repeat until if then else true false target int real vector row_vector matrix
complex ordered simplex array tuple functions model data parameters quantities
transformed generated
lower upper offset multiplier return break continue void print reject profile var auto static struct
export extern typedef jacobian theta unit last choice offered total k s t"""


def indented(lines: list[str]) -> list[str]:
    return [f"  {line}" for line in lines]


class StanWriter:
    """Writes one statement for each named or reused result, and the rest in line."""

    def __init__(self, model: Model, traced: Trace, wanted: dict[Expression, str], n_options: int):
        self.model, self.traced, self.wanted, self.n_options = model, traced, wanted, n_options
        self.taken = {*TAKEN.split(), *SINGLE_FIELDS}
        self.inputs = {name: self.fresh(name) for name in [*model.free, *traced.state]}
        self.declared: dict[Expression, str] = {}

    def fresh(self, name: str) -> str:
        options = (name if i == 1 else f"{name}_{i}" for i in range(1, len(self.taken) + 2))
        name = next(option for option in options if option not in self.taken)
        self.taken.add(name)
        return name

    def body(self) -> list[str]:
        n = len(self.model.free)
        free = [symbol(f"theta[{n} * (unit[s] - 1) + {j + 1}]") for j in range(n)]
        start = [
            f"real {self.inputs[name]} = {self.text(x)};"
            for name, x in self.model.natural(free).items()
        ]
        for name, state in self.traced.state.items():
            start += self.declare(self.inputs[name], self.traced.start[name], state.per_option)
        trials = [
            "for (t in (s == 1 ? 1 : last[s - 1] + 1) : last[s]) {",
            *indented(self.trial()),
            "}",
        ]
        sequences = ["for (s in 1 : size(unit)) {", *indented(start + trials), "}"]
        return ["real total = 0;", *sequences, "return total;"]

    def trial(self) -> list[str]:
        state = self.traced.state
        after = {
            name: value for name, value in self.traced.after.items() if value is not state[name]
        }
        nodes = in_order([self.traced.log_likelihood, *after.values()])
        uses = Counter(argument for node in nodes for argument in node.arguments)
        vectors = {n.arguments[0] for n in nodes if n.operation in ("sum", "largest", "softmax")}
        lines = []
        for node in nodes:
            if node in vectors or (
                node.operation != "input" and (node in self.wanted or uses[node] > 1)
            ):
                name = self.fresh(self.wanted.get(node, "term"))
                lines += self.declare(name, node, node.per_option)
                self.declared[node] = name
        lines.append(f"total += {self.text(self.traced.log_likelihood)};")
        following = {name: self.fresh(f"next_{name}") for name in after}
        for name, value in after.items():
            lines += self.declare(following[name], value, state[name].per_option)
        return lines + [f"{self.inputs[name]} = {following[name]};" for name in after]

    def declare(self, name: str, value: Any, per_option: bool) -> list[str]:
        if not per_option:
            return [f"real {name} = {self.text(value)};"]
        n = self.n_options
        return [f"vector[{n}] {name};", f"for (k in 1 : {n}) {name}[k] = {self.text(value)};"]

    def text(self, value: Any, k: str = "k", context: float = 0) -> str:
        """Write option k's element, in brackets if it binds less tightly than `context`."""
        if not isinstance(value, Expression):
            return STAN_NUMBERS.get(repr(float(value)), repr(float(value)))
        operation, arguments = value.operation, value.arguments
        if value in self.declared or operation == "input":
            name = self.declared.get(value) or self.inputs.get(arguments[0]) or arguments[0]
            if name.startswith(TRIAL):
                return _field(name.removeprefix(TRIAL), k)
            return f"{name}[{k}]" if value.per_option else name
        if operation == "chosen":
            return self.text(arguments[0], "choice[t]", context)
        if operation == "softmax":
            return f"categorical_logit_lpmf(choice[t] | {self.declared[arguments[0]]})"
        if operation in ("sum", "largest"):
            return f"{'sum' if operation == 'sum' else 'max'}({self.declared[arguments[0]]})"
        if operation == "where":
            then, otherwise = (self.text(argument, k, 1) for argument in arguments[1:])
            level, text = 0, f"{self.test(arguments[0], k)} ? {then} : {otherwise}"
        elif operation == "negative":
            level, text = 3, f"-{self.text(arguments[0], k, 4)}"
        elif operation in OPERATORS:
            level = PRECEDENCE[operation]
            left, right = (
                self.text(arguments[0], k, max(level, 2)),
                self.text(arguments[1], k, level + 1),
            )
            text = f"{left} {OPERATORS[operation]} {right}"
        else:
            listed = ", ".join(self.text(argument, k) for argument in arguments)
            return f"{STAN_FUNCTIONS.get(operation, operation)}({listed})"
        return f"({text})" if level < context else text

    def test(self, condition: Any, k: str) -> str:
        """Stan branches only on integers, which comparisons are."""
        text = self.text(condition, k, 2)
        is_comparison = re.fullmatch(r"\([^()?]* [<>=!]=? [^()?]*\)", text)
        return text[1:-1] if is_comparison else f"{text} != 0"


def _field(name: str, k: str) -> str:
    per_option = {
        "chosen": f"({k} == choice[t])",
        "first": f"({k} == 1)",
        "offered": f"offered[t, {k}]",
    }
    return per_option.get(name, f"{name}[t]")

"""Reverse-mode differentiation of recorded arithmetic."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, reduce
from typing import Any

import numpy as np

from bids_app.models.expression import (
    OVER_OPTIONS,
    Expression,
    apply,
    in_order,
)

# The slope of a result y in each of its arguments.
SLOPES: dict[str, Callable[..., tuple[Any, ...]]] = {
    "add": lambda y, a, b: (1, 1),
    "subtract": lambda y, a, b: (1, -1),
    "multiply": lambda y, a, b: (b, a),
    "divide": lambda y, a, b: (1 / b, -y * (1 / b)),
    "negative": lambda y, a: (-1,),
    "absolute": lambda y, a: (np.where(a < 0, -1, a > 0),),
    "exp": lambda y, a: (y,),
    "expit": lambda y, a: (y * (1 - y),),
    "log": lambda y, a: (1 / a,),
    "log1p": lambda y, a: (1 / (1 + a),),
    "sqrt": lambda y, a: (0.5 / y,),
    "tanh": lambda y, a: (1 - y * y,),
    "minimum": lambda y, a, b: (a < b, a >= b),
    "maximum": lambda y, a, b: (a >= b, a < b),
}


def unroller(n_options: int, leaf: Callable[[str, int], Any]) -> Callable[[Any, int], Any]:
    """Return a function that rewrites option k's element of an expression in scalar arithmetic.

    `leaf` supplies element k of each named input.
    """
    reductions = {name: getattr(np, ufunc) for ufunc, name in OVER_OPTIONS.items()}

    def element(value: Any, k: int) -> Any:
        return scalar(value, k * value.per_option) if isinstance(value, Expression) else value

    @cache
    def scalar(node: Expression, k: int) -> Any:
        if node.operation == "input":
            return leaf(node.arguments[0], k)
        if node.operation in reductions:
            elements = [element(node.arguments[0], j) for j in range(n_options)]
            return reduce(reductions[node.operation], elements)
        arguments = [element(argument, k) for argument in node.arguments]
        return (
            _power(*arguments) if node.operation == "power" else apply(node.operation, *arguments)
        )

    return element


def _power(base: Any, exponent: Any) -> Any:
    if isinstance(exponent, Expression) or exponent != int(exponent):
        return np.exp(exponent * np.log(base))
    product = reduce(np.multiply, [base] * abs(int(exponent)), 1)
    return product if exponent >= 0 else 1 / product


def pull_back(seeds: Iterable[tuple[Any, Any]], inputs: Sequence[Expression]) -> list[Any]:
    """Return the slope in each input of sum(result * weight) over (result, weight) seeds."""
    seeds = [(result, weight) for result, weight in seeds if isinstance(result, Expression)]
    nodes = in_order(result for result, _ in seeds)
    varying = set(inputs)
    for node in nodes:
        if node.operation in (*SLOPES, "where") and not varying.isdisjoint(node.arguments):
            varying.add(node)

    adjoints: dict[Expression, Any] = {}
    for result, weight in seeds:
        adjoints[result] = adjoints.get(result, 0) + weight
    for node in reversed(nodes):
        if node in adjoints and node in varying and node.operation != "input":
            for argument, share in _shares(node, adjoints[node], varying):
                if argument in varying:
                    adjoints[argument] = adjoints.get(argument, 0) + share
    return [adjoints.get(node, 0) for node in inputs]


def _shares(node: Expression, adjoint: Any, varying: set[Expression]) -> Iterator[tuple[Any, Any]]:
    if node.operation == "where":
        condition, then, otherwise = node.arguments
        yield then, apply("where", condition, adjoint, 0)
        yield otherwise, apply("where", condition, 0, adjoint)
        return
    slopes = SLOPES[node.operation](node, *node.arguments)
    for argument, slope in zip(node.arguments, slopes, strict=True):
        # Data are always finite; other slopes may not be, in a branch that was not taken.
        is_data = not isinstance(slope, Expression) or (
            slope.operation == "input" and slope not in varying
        )
        yield argument, adjoint * slope if is_data else apply("chain", adjoint, slope)

"""Symbols that record the NumPy arithmetic done on them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

COMPARISONS = {
    "less": "<",
    "less_equal": "<=",
    "greater": ">",
    "greater_equal": ">=",
    "equal": "==",
    "not_equal": "!=",
}
OPERATORS = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/"} | COMPARISONS
FUNCTIONS = ["absolute", "exp", "expit", "log", "log1p", "maximum", "minimum", "sqrt", "tanh"]
OVER_OPTIONS = {"add": "sum", "maximum": "largest"}
_LOGICAL = {"multiply", "minimum", "maximum", *COMPARISONS}
_NEUTRAL = {"add": 0, "subtract": 0, "multiply": 1, "divide": 1}


@dataclass(frozen=True, eq=False)
class Expression(NDArrayOperatorsMixin):
    """An operation on expressions and numbers. An "input" has its name as its only argument."""

    operation: str
    arguments: tuple[Any, ...]
    per_option: bool = False

    __hash__ = object.__hash__

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *arguments: Any, **_: Any) -> Any:
        name = ufunc.__name__
        if method == "reduce" and name in OVER_OPTIONS:
            return Expression(OVER_OPTIONS[name], (self,)) if self.per_option else self
        if method == "__call__" and name in (*OPERATORS, *FUNCTIONS, "negative", "power"):
            if all(map(_is_truth, arguments)) and name not in _LOGICAL:
                raise TypeError(
                    f"to {name} comparisons, first make them numbers with where(test, 1, 0)"
                )
            return apply(name, *arguments)
        raise _unsupported(name)

    def __array_function__(self, func: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if func is np.where:
            return apply("where", *args)
        raise _unsupported(func.__name__)

    def __bool__(self) -> bool:
        raise TypeError("a rule must branch with numpy.where, not with if, and, or, min or max")


def _is_truth(value: Any) -> bool:
    """Whether NumPy would hold it as booleans, whose arithmetic is not that of numbers."""
    if not isinstance(value, Expression):
        return False
    logical = value.operation in _LOGICAL and all(map(_is_truth, value.arguments))
    return logical or value.operation in COMPARISONS


def _unsupported(name: str) -> TypeError:
    return TypeError(f"{name} is not available. Use arithmetic, where, {', '.join(FUNCTIONS)}")


def symbol(name: str, per_option: bool = False) -> Expression:
    return Expression("input", (name,), per_option)


def is_per_option(value: Any) -> bool:
    return isinstance(value, Expression) and value.per_option


def is_number(value: Any, number: float) -> bool:
    return not isinstance(value, Expression) and bool(value == number)


def apply(operation: str, *arguments: Any) -> Any:
    """Record an operation, unless it adds zero or multiplies by one."""
    if operation in _NEUTRAL:
        left, right = arguments
        if is_number(right, _NEUTRAL[operation]):
            return left
        if operation in ("add", "multiply") and is_number(left, _NEUTRAL[operation]):
            return right
    return Expression(operation, arguments, any(map(is_per_option, arguments)))


def in_order(results: Iterable[Any], known: Iterable[Expression] = ()) -> list[Expression]:
    """Return what `results` need, each after its arguments, looking no further than `known`."""
    seen, ordered = set(known), []

    def visit(value: Any) -> None:
        if isinstance(value, Expression) and value not in seen:
            seen.add(value)
            for argument in value.arguments:
                visit(argument)
            ordered.append(value)

    for result in results:
        visit(result)
    return ordered

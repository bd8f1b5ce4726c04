"""A user's own learning rule, from a Python file."""

import re
import runpy
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bids_app.dataset.trial_table import COLUMNS
from bids_app.errors import MissingInputError, UsageError
from bids_app.models import Parameter, Rule
from bids_app.models.evaluate import signal_names
from bids_app.models.expression import is_per_option
from bids_app.models.model import Model
from bids_app.models.trace import Shape, trace

MODULE_NAME = "own_rule"
COMMON_SIGNALS = [
    "choice_probability",
    "chosen_value",
    "unchosen_value",
    "absolute_prediction_error",
]


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    """Turn any fault in the user's code into a message with its line."""
    try:
        yield
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {frame.lineno}" for frame in frames if frame.filename == str(path)]
        raise UsageError(
            f"{path}{lines[-1] if lines else ''}: {type(error).__name__}: {error}. Mend the rule."
        ) from None


def load_rule(path: Path) -> Rule:
    if not path.is_file():
        raise MissingInputError(
            f"There is no model file {path}. In behavior.models, give its path from the "
            "study file's folder."
        )
    with _blaming(path):
        defined = [
            value
            for value in runpy.run_path(str(path), run_name=MODULE_NAME).values()
            if isinstance(value, type)
            and issubclass(value, Rule)
            and value.__module__ == MODULE_NAME
        ]
        if len(defined) != 1:
            raise TypeError(f"the file must define one subclass of Rule, and it has {len(defined)}")
        if not isinstance(getattr(defined[0], "parameters", None), dict):
            raise TypeError("the rule needs a dictionary named parameters")
        for name, parameter in defined[0].parameters.items():
            if not isinstance(parameter, Parameter):
                raise TypeError(f'declare "{name}" with real, positive, proportion or fixed')
        return defined[0]()


def check_rule(model: Model, path: Path) -> None:
    """Run the rule on symbols and on arrays, which finds its faults before any fitting."""
    with _blaming(path):
        traced = trace(model, Shape())
        names = [*model.parameters, *traced.state, *traced.signals]
        for name in names:
            if not re.fullmatch("[a-z][a-z0-9]*(_[a-z0-9]+)*", name):
                raise ValueError(f'"{name}" is not a name in lower case with underscores')
            if names.count(name) > 1 or name in (*COLUMNS, *COMMON_SIGNALS):
                raise ValueError(f'the name "{name}" is already taken')
        for name, signal in traced.signals.items():
            if is_per_option(signal):
                raise TypeError(f'"{name}" differs by option. Add it to start, or use of_chosen')
        for name in ["prediction_error", "weighted_prediction_error"] * model.rule.has_values:
            if name not in traced.signals:
                raise TypeError(f'learn must return "{name}", unless has_values is False')
        signal_names(model)

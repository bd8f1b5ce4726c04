"""From a formula and a table of people to a design matrix.

formulaic parses the formula but never evaluates it, since it would run any Python in it.
Every variable is centred on the sample, level indicators too, before interactions are formed. So
the intercept is the mean at average covariates, and each main effect is averaged over the sample.
"""

import re
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np
import pandas as pd
from formulaic import Formula, SimpleFormula
from formulaic.errors import FormulaicError
from formulaic.parser.types import Factor

from bids_app.errors import DataError, UsageError, listing, suggestion
from bids_app.variables import Variable, complete_rows, parse_call

INTERCEPT = "intercept"
LONGEST_FORMULA = 1000
MOST_PRODUCTS = 8
Term = tuple[Variable, ...]


@dataclass(frozen=True)
class Design:
    """A full-rank design. `matrix` is people x columns, indexed by participant, intercept first."""

    matrix: pd.DataFrame
    terms: dict[str, list[str]]
    """Each term's columns."""
    meanings: dict[str, str]
    """What a positive coefficient of each column means, in words."""
    left_out: dict[str, str]
    """The reason for each person who has a missing value."""

    def column(self, term: str | None, place: str) -> str:
        """Return the one column that a test's `term` names."""
        if term is None:
            if len(self.terms) > 2:
                raise UsageError(
                    f"{place}: the formula has several terms. Set term to the one to test: "
                    f"{listing(self.terms)}."
                )
            term = list(self.terms)[-1]
        choices = {name: [name] for name in self.matrix} | self.terms
        spelling = _spelling(INTERCEPT if term in ("1", "Intercept") else term)
        found = [columns for name, columns in choices.items() if _spelling(name) == spelling]
        if not found:
            raise UsageError(
                f'{place}: the formula has no term "{term}". {suggestion(term, choices)}'
            )
        if len(found[0]) > 1:
            raise UsageError(
                f'{place}: "{term}" makes several comparisons. Set term to one of them: '
                f"{listing(found[0])}."
            )
        return found[0][0]


def _spelling(term: str) -> list[str]:
    return sorted(re.sub(r"""[\s`'"]""", "", term).split(":"))


def formula_columns(formula: str, place: str) -> list[str]:
    """Check a formula, and return the columns that it names."""
    variables = (variable for term in _terms(formula, place) for variable in term)
    return list(dict.fromkeys(name for variable in variables for name in variable.columns))


def design_matrix(formula: str, table: pd.DataFrame, place: str) -> Design:
    """Build the design of the people in `table` (text or numbers) who have every value needed."""
    needed = formula_columns(formula, place)
    for name in needed:
        if name not in table:
            raise UsageError(f'{place}: there is no column "{name}". {suggestion(name, table)}')
    table, left_out = complete_rows(table[needed])
    if len(table) < 2:
        reasons = listing(dict.fromkeys(left_out.values()), separator="; ")
        raise DataError(
            f"{place}: {len(table)} people are left to analyse ({reasons or 'none lacks a value'})."
            " Check the identifiers and values in the tables of participants, and any subset."
        )
    columns = {INTERCEPT: pd.Series(1.0, table.index)}
    terms = {INTERCEPT: [INTERCEPT]}
    meanings = {INTERCEPT: "the mean is above zero"}
    for term in _terms(formula, place):
        names = terms[":".join(variable.text for variable in term)] = []
        for parts in product(*(_coded(variable, table, place) for variable in term)):
            names.append(name := ":".join(part.name for part in parts))
            columns[name] = pd.concat([part.values for part in parts], axis=1).prod(axis=1)
            meanings[name] = _meaning(parts)
    matrix = pd.DataFrame(columns)
    _check_rank(matrix, place)
    return Design(matrix, terms, meanings, left_out)


def _terms(formula: str, place: str) -> list[Term]:
    """Return the terms other than the intercept."""
    at = f'{place}: the formula "{formula[:100]}"'
    operators = re.sub("`[^`]*`", "", formula)
    if len(formula) > LONGEST_FORMULA or operators.count("*") > MOST_PRODUCTS:
        raise UsageError(f"{at} is too long. Use fewer terms.")
    if not formula.strip() or re.search(r"[~|^]|\*\*", operators):
        raise UsageError(f'{at} is not understood. Join columns by + and *, as in "group + age".')
    try:
        parsed = Formula(formula)
    except (FormulaicError, SyntaxError, ValueError, RecursionError) as error:
        cause = str(error).splitlines()[0].rstrip(".")
        raise UsageError(f"{at} is not understood: {cause}. Put odd names in backticks.") from None
    if not isinstance(parsed, SimpleFormula) or "1" not in map(str, parsed):
        raise UsageError(f"{at} has no intercept. Keep it; for one group's mean use subset.")
    terms = [
        tuple(_variable(factor, place) for factor in term.factors)
        for term in parsed
        if str(term) != "1"
    ]
    present = [set(term) for term in terms]
    for term in terms:
        if term[1:] and any(set(rest) not in present for rest in combinations(term, len(term) - 1)):
            whole = " * ".join(variable.text for variable in term)
            raise UsageError(f'{at} has an interaction without its parts. Write "{whole}".')
    return terms


def _variable(factor: Factor, place: str) -> Variable:
    if factor.expr == INTERCEPT:
        raise UsageError(f'{place}: "{INTERCEPT}" cannot name a column. The intercept is 1.')
    if factor.eval_method is Factor.EvalMethod.LOOKUP:
        return Variable(factor.expr, factor.expr)
    return parse_call(factor.expr, place)


@dataclass(frozen=True)
class _Coded:
    name: str
    values: pd.Series
    direction: str


def _coded(variable: Variable, table: pd.DataFrame, place: str) -> list[_Coded]:
    """Return a variable's centred columns."""
    values, text = variable.values(table, place), variable.text
    if values.nunique() < 2:
        raise DataError(
            f'{place}: "{text}" is {values.iloc[0]} for all {len(values)} people analysed. '
            "Remove it from the formula, or widen the sample."
        )
    if values.dtype != "category":
        return [_Coded(text, values - values.mean(), f"with higher {text}")]
    reference, *levels = values.cat.categories
    if len(levels) > len(values) / 2:
        raise DataError(
            f'{place}: "{text}" has {len(levels) + 1} levels among {len(values)} people: '
            f"{listing(values.cat.categories, 5)}. Write numbers with a decimal point and no unit."
        )
    return [
        _Coded(
            f"{text}[{level}]",
            (values == level) - (values == level).mean(),
            f"where {text} is {level} than where it is {reference}",
        )
        for level in levels
    ]


def _meaning(parts: tuple[_Coded, ...]) -> str:
    first, *others = parts
    if not others:
        return f"the value is greater {first.direction}"
    moderators = ", and more so ".join(part.direction for part in others)
    return f"the increase {first.direction} is greater {moderators}"


def _check_rank(matrix: pd.DataFrame, place: str) -> None:
    people, width = matrix.shape
    if people <= width:
        raise DataError(
            f"{place}: {people} people are too few for the {width} columns {listing(matrix)}. "
            "Use fewer terms or more people."
        )
    lengths = np.linalg.norm(matrix, axis=0)
    _, sizes, directions = np.linalg.svd(matrix / np.where(lengths, lengths, 1), False)
    involved = (np.abs(directions[sizes < 1e-6]) > 1e-4).any(axis=0)
    if involved.any():
        raise DataError(
            f"{place}: {listing(matrix.columns[involved])} are collinear in this sample, so their "
            "effects cannot be told apart. Remove one from the formula."
        )

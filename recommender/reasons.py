"""Why a record is linked or not. A reason is kept as templates with values, and put into words where it is shown."""

from collections.abc import Iterable
from functools import cache

import pandas as pd

from index.messages import ENGLISH, Message, Wording

CLAUSE, _VALUE, _NUMBER = "\x1e", "\x1f", "\x1d"
"""Control characters, which reading removes from every id and text."""


def clause(template: str, **values: str | float) -> str:
    """Return one part of a reason. It is a template of `Message`; one that ends in a space leads into the next.

    >>> say(reason([clause("same area"), "", clause("{n:.0f} h later", n=3)]))
    'same area; 3 h later'
    """
    cells = (f"{name}={'' if isinstance(value, str) else _NUMBER}{value}" for name, value in values.items())
    return _VALUE.join([template, *cells])


def reason(clauses: Iterable[str]) -> str:
    """Join clauses, without the blank ones."""
    return CLAUSE.join(filter(None, clauses))


def say(reason: str, wording: Wording = ENGLISH) -> str:
    """Put one reason into words. One that is in words already stays as it is."""
    return _sentence(_say_clause(each, wording) for each in reason.split(CLAUSE))


def in_words(table: pd.DataFrame, wording: Wording = ENGLISH) -> pd.DataFrame:
    """Return a table with its column `reason` put into words."""
    worded = cache(lambda each: _say_clause(each, wording))
    codes, reasons = pd.factorize(table["reason"])
    sentences = pd.array([_sentence(map(worded, each.split(CLAUSE))) for each in reasons.tolist()], dtype="str")
    return table.assign(reason=sentences.take(codes, allow_fill=True))


def _say_clause(coded: str, wording: Wording) -> str:
    template, *cells = coded.split(_VALUE)
    if not cells:
        cause, colon, value = template.partition(": ")  # A skipped row has the cell that could not be read.
        return wording.template(cause, "", {}) + colon + value
    written = dict(cell.split("=", 1) for cell in cells)
    values = {name: float(value[1:]) if value.startswith(_NUMBER) else value for name, value in written.items()}
    return wording.say(Message(template, **values))


def _sentence(clauses: Iterable[str]) -> str:
    return "".join(each if each.endswith(" ") else each + "; " for each in clauses).removesuffix("; ")

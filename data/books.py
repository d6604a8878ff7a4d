"""Reads the model-written shift books, entries and faults. README.md describes them."""

import csv
from pathlib import Path

import pandas as pd

FOLDER = Path(__file__).parent
HELD_OUT = ("sugar-de", "corrugated-en")
"""Nothing is fitted to these, so tests can measure on them."""
VISIBLE = ["record_id", "tenant_id", "datetime", "type", "text", "funcloc", "author", "craft"]
"""The columns that a plant would have. The others are the truth."""
KINDS = {"repeat": "problem", "check": "checked", "stopgap": "temporary", "fix": "repair"}
"""The classifier's word for each kind of entry that the books call otherwise."""


def read_book(name: str, file: str = "log.csv") -> pd.DataFrame:
    return pd.read_csv(FOLDER / "books" / name / file, dtype=str, keep_default_na=False)


def training_names() -> list[str]:
    return [path.name for path in sorted((FOLDER / "books").iterdir()) if path.name not in HELD_OUT]


def training_books() -> list[pd.DataFrame]:
    return list(map(read_book, training_names()))


def faults() -> pd.DataFrame:
    """Return the single faults, each with its fix, and with its file's name as `trade`."""
    return pd.concat((_read(path).assign(trade=path.stem) for path in _tables("faults")), ignore_index=True)


def entries() -> pd.DataFrame:
    """Return the single entries, each with its `kind` and `text`."""
    return pd.concat(map(_read, _tables("entries")))


def _tables(folder: str) -> list[Path]:
    return sorted((FOLDER / folder).glob("*.tsv"))


def _read(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, sep="\t", quoting=csv.QUOTE_NONE, keep_default_na=False)

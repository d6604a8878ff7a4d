"""Reads a plant's abbreviations."""

import os
from collections.abc import Mapping
from pathlib import Path

from recommender.errors import InputError
from recommender.logs.cells import as_text, tidy
from recommender.logs.formats import read_grids
from recommender.logs.profile import Profile

MAX_ENTRIES = 10_000


def read_glossary(source: Mapping[str, str] | str | os.PathLike[str]) -> dict[str, str]:
    """A file has the abbreviations in its first column, and what they stand for in its second."""
    entries = dict(source) if isinstance(source, Mapping) else _read_file(Path(source))
    if len(entries) > MAX_ENTRIES:
        raise InputError(f"The glossary has {len(entries):,} entries, and the limit is {MAX_ENTRIES:,}. Shorten it.")
    return entries


def _read_file(path: Path) -> dict[str, str]:
    entries: dict[str, str] = {}
    for grid in read_grids(path, Profile()):
        cells = grid.cells.reindex(columns=[*grid.cells.columns, "", " "][:2])
        shorts, meanings = (tidy(as_text(column)) for _, column in cells.items())
        for row in shorts.index[(shorts == "") != (meanings == "")]:
            raise InputError(f"{path}, row {row}: one of two cells is empty. Give an abbreviation, then its meaning.")
        entries |= dict(zip(shorts[shorts != ""], meanings[shorts != ""], strict=True))
    return entries

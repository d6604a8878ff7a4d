"""Keeps what is derived from a store as folders of arrays, each named for the state that it was made from.

A folder appears by one rename and never changes, so any number of processes may map it while another writes the next.
Windows cannot delete a file that is mapped, and forgotten text must go, so there the arrays are read whole.
"""

import hashlib
import logging
import os
import shutil
import uuid
from collections.abc import Callable, Iterator
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, TypeVar, get_type_hints

import numpy as np

from index.thesaurus import edition
from recommender import folders

T = TypeVar("T")

VERSION = f"5-{edition()}"
"""Raise its number when the arrays or their meaning change. Older ones are then made again."""

_logger = logging.getLogger(__name__)


def kept(kind: type[T], root: Path, stamp: str, make: Callable[[], T]) -> T:
    """The dataclass of arrays for a stamp: from its folder, or else made, and saved in place of all others."""
    folder = _shelf(kind, root) / f"{VERSION}-{hashlib.sha256(stamp.encode()).hexdigest()[:32]}"
    if (found := _load(kind, folder)) is not None:
        return found
    made = make()
    try:
        _save(made, folder)
    except OSError as error:
        _logger.debug("The search index is not kept: %s", error)
    return made


def outdated(kind: type[T], root: Path) -> T | None:
    """Whatever was saved last, for the parts of it that still hold."""
    folder = next(_shelf(kind, root).glob(f"{VERSION}-*"), None)
    return None if folder is None else _load(kind, folder)


def _shelf(kind: type, root: Path) -> Path:
    return root / "search" / kind.__name__.lower()


def _load(kind: type[T], folder: Path) -> T | None:
    def read(kind: Any, name: str) -> Any:
        if not is_dataclass(kind):
            return np.asarray(np.load(folder / f"{name}npy", mmap_mode=None if folders.WINDOWS else "r"))
        return kind(**{part: read(hint, f"{name}{part}.") for part, hint in get_type_hints(kind).items()})  # type: ignore[operator]

    try:
        return read(kind, "")
    except (OSError, ValueError, EOFError):
        return None


def _save(made: Any, folder: Path) -> None:
    draft = folder.with_name(f"draft-{uuid.uuid4().hex}")
    draft.mkdir(parents=True)
    try:
        for name, array in _arrays(made, ""):
            with (draft / f"{name}npy").open("wb") as file:
                np.save(file, array, allow_pickle=False)
                file.flush()
                os.fsync(file.fileno())
        for other in set(folder.parent.iterdir()) - {draft}:
            shutil.rmtree(other, ignore_errors=True)
        draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _arrays(value: Any, name: str) -> Iterator[tuple[str, np.ndarray]]:
    if not is_dataclass(value):
        yield name, value
        return
    for part in fields(value):
        yield from _arrays(getattr(value, part.name), f"{name}{part.name}.")

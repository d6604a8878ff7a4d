"""One back-fill, from its uploaded files and their settings to its result."""

import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import recommender
from recommender import InputError, Linking, Profile, options
from recommender.logs.preview import Preview, Table
from recommender.logs.profile import load_profile
from recommender.logs.vocabulary import fold, type_words
from ui.app.jobs import Job

MAX_MEGABYTES, MAX_FILES = 200, 24
"""Of one back-fill. That is about a million records; a larger log is work for the command line."""
READING = ("date_order", "timezone", "encoding", "separator", "type_values", "fill_dates", "skip_bad_rows")
"""The fields of `Profile` that hold for all files. Columns, site and type are set for each table."""


@dataclass
class Draft:
    folder: Path | None = None
    files: list[Path] = field(default_factory=list)
    tables: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The settings of each table, by its name, as `Profile.files` takes them."""
    settings: dict[str, Any] = field(default_factory=dict)
    meant_for: set[Path] = field(default_factory=set)
    """The files that were there when a setting was last made. The settings go with the last of them."""
    threshold: float = options.THRESHOLD
    preview: Preview | None = None
    """Of the `usable` files."""
    unreadable: dict[Path, Preview] = field(default_factory=dict)
    """The files that are left out, so that one wrong file does not hold up the others."""
    linking: Job | None = None
    adding: Job | None = None
    worded: dict[str, Linking] = field(default_factory=dict)
    """The result in each language that it was shown in."""

    @property
    def job(self) -> Job | None:
        return self.adding or self.linking

    @property
    def usable(self) -> list[Path]:
        return [file for file in self.files if file not in self.unreadable]

    @property
    def shown_tables(self) -> list[Table]:
        previews = [*self.unreadable.values(), *filter(None, [self.preview])]
        return sorted((table for each in previews for table in each.tables), key=lambda table: table.name)

    def place(self) -> Path:
        """Return the upload folder, made on first use. Only this process's user can enter it; no route serves it."""
        self.folder = self.folder or Path(tempfile.mkdtemp(prefix="recommender-upload-"))
        return self.folder

    def local(self, text: str) -> str:
        """Strip the upload folder from a message, since the reader gives paths and a user knows only the names."""
        return text.replace(f"{self.folder}{os.sep}", "")

    def add(self, path: Path) -> None:
        self._reread()
        self.files = [*(file for file in self.files if file != path), path]

    def remove(self, name: str) -> None:
        self._reread()
        for file in [file for file in self.files if file.name == name]:
            self.files.remove(file)
            self.meant_for.discard(file)
            self.tables = {table: own for table, own in self.tables.items() if not _is_in(table, file)}
            file.unlink()
        if not self.meant_for:
            self.settings, self.threshold = {}, options.THRESHOLD

    def set(self, name: str, value: Any, *, table: str | None, field: str | None) -> None:
        """Make a setting: for all files, for one `table`, or for the column of one of its fields."""
        self.reopen()
        self.meant_for = set(self.files)
        if table is None:
            self.settings[name] = value
        for each in (each for each in self.shown_tables if self.local(each.name) == table):
            own = self.tables.setdefault(str(each.name), {})
            if field:
                others = {key: title for key, title in own.get("columns", {}).items() if not title or title != value}
                own["columns"] = others | {field: value}
            elif name in ("tenant", "type"):
                own[name] = value.strip() or None
        if table is not None or name in READING:
            self.preview = None

    def read(self) -> None:
        """Preview the files, unless that is done. If they cannot be read together, each is tried on its own."""
        if self.preview or not self.files:
            return
        self.unreadable, self.preview = {}, self._previewed(self.files)
        if self.preview.error:
            alone = (
                {file: self._previewed([file]) for file in self.files}
                if self.files[1:]
                else {self.files[0]: self.preview}
            )
            self.unreadable = {file: preview for file, preview in alone.items() if preview.error}
            if self.unreadable:
                self.preview = self._previewed(self.usable) if self.usable else Preview(())

    def profile(self, files: Sequence[Path]) -> Profile:
        tables = {name: own for name, own in self.tables.items() if any(_is_in(name, file) for file in files)}
        reading = {name: value for name in READING if (value := self.settings.get(name))}
        pairs = (each.rpartition("=") for each in re.split("[,;]", reading.get("type_values", "")) if each.strip())
        meanings = {word.strip(): type_words({}).get(fold(kind), kind) for word, _, kind in pairs}
        return load_profile(None, reading | {"files": tables, "type_values": meanings})

    def result(self, run: str) -> Linking:
        """Return the result of the run that a page shows, or raise if another tab has replaced it."""
        if not (self.linking and self.linking.id == run and self.linking.result):
            raise InputError("This result is gone, or another tab has replaced it. The page now shows what there is.")
        return self.linking.result

    def reopen(self) -> None:
        """Drop the result before a change that would make it stale. Refuse while a job runs."""
        if self.job and self.job.running:
            raise InputError("A run is in progress. Wait for it, or cancel it.")
        self.linking, self.adding, self.worded = None, None, {}

    def discard(self) -> None:
        if self.job:
            self.job.cancel()
        if self.folder:
            shutil.rmtree(self.folder, ignore_errors=True)

    def _reread(self) -> None:
        self.reopen()
        self.preview, self.unreadable = None, {}

    def _previewed(self, files: Sequence[Path]) -> Preview:
        try:
            return recommender.preview(files, profile=self.profile(files))
        except InputError as error:
            return Preview((), error.message)


def _is_in(table: str, file: Path) -> bool:
    return table == str(file) or table.startswith(f"{file}, sheet ")


def parse_threshold(typed: str) -> float:
    """Return a threshold to two places, as it is typed anywhere: 0.8, 0,8 or 80 %."""
    if found := re.fullmatch(r"(\d{0,3}[.,]?\d{1,9}) ?(%?)", typed.strip()):
        value = float(found[1].replace(",", ".")) / (100 if found[2] else 1)
        if value <= 1:
            return round(value, 2)
    raise InputError(
        "The threshold {threshold!r} is no probability. Give a number from 0 to 1, such as 0.9.", threshold=typed[:20]
    )

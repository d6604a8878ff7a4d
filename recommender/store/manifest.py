"""The file that says what a store is at this moment.

LanceDB has no transactions across tables, but it keeps each table's versions. The manifest names one version of each,
so replacing it commits them together, and whatever it does not name has never happened.
"""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from index.messages import Message
from recommender import options
from recommender.errors import InputError, StorageError
from recommender.folders import flush, patiently

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 2
MANIFEST_FILE = "store.json"

_FORMAT_1_WINDOW_HOURS = 14 * 24
"""That format's default."""


@dataclass(frozen=True)
class Pin:
    """A table at one of its versions."""

    name: str
    version: int
    stamp: str
    """Changes with the content, and not with a compaction."""


@dataclass(frozen=True)
class Settings:
    """How the store is linked. A run keeps those of the run before."""

    window: float = options.window_hours(options.WINDOW)
    threshold: float = options.THRESHOLD
    rerank: options.Rerank = "auto"
    model: str = ""


@dataclass(frozen=True)
class Manifest:
    format_version: int = FORMAT_VERSION
    revision: int = 0
    """Counts the commits. A row carries the one that last changed it."""
    tables: dict[str, Pin] = field(default_factory=dict)
    compacted: int = 0
    tenants: list[str] = field(default_factory=list)

    encoder: str = options.ENCODER
    encoder_probe: list[float] = field(default_factory=list)
    """The vector of a fixed sentence, by which the model is recognised under any name."""
    in_utc: bool | None = None
    omitted: list[str] = field(default_factory=list)
    glossary: dict[str, str] = field(default_factory=dict)
    model: str = ""
    """The folder of the store's own PR-CDLM."""
    trained: int = 0
    """The revision that its training saw, if that is known."""
    dropped_model: str = ""
    last_ingest: int = 0
    """The revision of the ingest that can be taken back."""
    last_of_format_1: int = 0
    """The last revision that was written in that format, and so by its reader."""
    copied_from: str = ""
    """Of a backup that nothing has written to, the ledger of its store."""

    run: int = 0
    run_time: str = ""
    linked: int = 0
    """The revision that the last run saw."""
    linked_tenants: dict[str, int] = field(default_factory=dict)
    """The later ones that runs for some tenants alone have seen."""
    outdated_tenants: list[str] = field(default_factory=list)
    """Those that are not yet linked afresh with the present linker and settings."""
    unfinished: dict[str, dict[str, int]] = field(default_factory=dict)
    """For those of them that a run has begun: the `revision` that it saw, the second `until` which it has come, and
    whether it was a `refit`."""
    settings: Settings = Settings()
    evidence: str = ""
    """The file of the evidence model."""
    blend: dict[str, Any] = field(default_factory=dict)
    """The weights that the reranker earned in the last run over all records."""
    fitted: int = 0
    """The solutions there were when it was fitted."""
    unfitted: int = 0
    """The solutions that have come, changed or been decided since."""

    @property
    def next_model(self) -> str:
        """The folder that training works in. It is never renamed, since a model's conversion is cached by its path."""
        last = self.model or self.dropped_model
        return f"model-{(int(last.removeprefix('model-') or '0', 16) + 1) % 16**8:08x}"

    def unseen(self, rows: "pd.DataFrame") -> "pd.Series":
        """Return which rows, by their `tenant_id` and `revision`, are later than their tenant's last run."""
        if not self.linked_tenants:
            return rows["revision"] > self.linked
        return rows["revision"] > rows["tenant_id"].map(self.linked_tenants).astype(float).fillna(self.linked)


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST_FILE
    try:
        content = json.loads(patiently(path.read_bytes))
        if (version := content["format_version"]) <= FORMAT_VERSION:
            tables = {table: Pin(**pin) for table, pin in content["tables"].items()}
            manifest = Manifest(**content | {"tables": tables, "settings": Settings(**content["settings"])})
            return manifest if version == FORMAT_VERSION else _from_format_1(manifest)
    except (FileNotFoundError, NotADirectoryError):
        cause = (
            Message("it has no {file}", file=MANIFEST_FILE) if folder.is_dir() else Message("there is no such folder")
        )
        raise InputError(
            "{folder} is no store: {cause}. Make one with `recommender ingest FILE --store DIR`.",
            folder=folder,
            cause=cause,
        ) from None
    except OSError as error:
        raise StorageError(
            "Cannot read {path}: {cause}. Run as the user who owns the store.", path=path, cause=error.strerror
        ) from None
    except (ValueError, KeyError, TypeError, AttributeError):
        raise StorageError(
            "{path} is damaged, or is another program's. Restore the store from a backup.", path=path
        ) from None
    raise InputError(
        "The store {folder} has format {version}, and this release reads up to {format_version}. Upgrade "
        "solution-recommender.",
        folder=folder,
        version=version,
        format_version=FORMAT_VERSION,
    )


def _from_format_1(manifest: Manifest) -> Manifest:
    """Convert a manifest of format 1, leaving out what the next run makes again.

    It keeps its version until a transaction has rewritten the records.
    """
    settings, tables = manifest.settings, {name: pin for name, pin in manifest.tables.items() if name != "candidates"}
    window = Settings().window if settings.window == _FORMAT_1_WINDOW_HOURS else settings.window
    settings = replace(settings, window=window)
    return replace(manifest, tables=tables, evidence="", settings=settings, last_of_format_1=manifest.revision)


def write_manifest(folder: Path, manifest: Manifest) -> None:
    draft = folder / f".{MANIFEST_FILE}"
    draft.write_text(json.dumps(asdict(manifest), indent=1), encoding="utf-8")
    flush(draft)
    patiently(draft.replace, folder / MANIFEST_FILE)
    flush(folder)

"""What a restore must not undo: erasures, removed credentials, and the links that were handed out.

It lies beside the store's folder and not in it, so it stays when a backup takes that folder's place. It holds hashes
alone. An entry is named for the commit that it tells of, so a store that was restored knows which it has not seen.
"""

import json
import logging
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from recommender.errors import InputError, StorageError
from recommender.folders import write_text

logger = logging.getLogger(__name__)

_ENTRY, _REVOKED = "[0-9]*.json", "revoked-"


@dataclass(frozen=True)
class Entry:
    run: int
    erased: list[str] = field(default_factory=list)
    """The fingerprints of the records that were forgotten."""
    tombstones: list[list[str]] = field(default_factory=list)
    """Rows of the table `forgotten`."""


@dataclass(frozen=True)
class Ledger:
    folder: Path

    @classmethod
    def of(cls, store: Path) -> Self:
        store = Path(os.path.normpath(store.absolute()))
        return cls(store.with_name(f".{store.name}.ledger") if store.name else store / ".store.ledger")

    @property
    def revision(self) -> int:
        """That of the latest entry, or 0."""
        return max((int(path.stem) for path in self.folder.glob(_ENTRY)), default=0)

    def after(self, revision: int) -> list[Entry]:
        try:
            later = (path for path in sorted(self.folder.glob(_ENTRY)) if int(path.stem) > revision)
            return [Entry(**json.loads(path.read_bytes())) for path in later]
        except (OSError, ValueError, TypeError) as error:
            raise StorageError(
                "The ledger {folder} cannot be read ({cause}). Check its permissions. If it is damaged, delete it "
                "and repeat what was forgotten since the backup.",
                folder=self.folder,
                cause=error,
            ) from None

    def add(self, revision: int, entry: Entry) -> None:
        self._write({f"{revision:010}.json": json.dumps(asdict(entry))})

    def revoke(self, digest: str) -> None:
        self._write({_REVOKED + digest: ""})

    def revokes(self, digest: str) -> bool:
        return os.access(self.folder / (_REVOKED + digest), os.F_OK)

    def take_over(self, other: Self) -> None:
        """Add the entries of `other`, the ledger of the store that a backup was made from."""
        paths = (path for path in other.folder.glob("[!.]*") if not (self.folder / path.name).exists())
        if entries := {path.name: path.read_text(encoding="utf-8") for path in paths}:
            self._write(entries)

    def start(self) -> None:
        """Make the ledger's folder. From then on, which is the first backup, runs are entered too."""
        self._write({})

    def _write(self, files: dict[str, str]) -> None:
        """Write files into the ledger. The store has committed already, so a failure here is only a warning."""
        try:
            self.folder.mkdir(exist_ok=True)
            for name, content in files.items():
                write_text(self.folder / name, content)
        except (OSError, InputError):
            logger.warning(
                "Cannot write %s, so restoring a backup could bring back forgotten records and removed credentials. "
                "Make that folder, and let this user write to it.",
                self.folder,
            )

"""One committed state of a store. It stays the same, whatever is written meanwhile."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Self

from recommender.store.manifest import Manifest, read_manifest

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from index.encoders import Encoder
    from recommender.store.tables import Tables

DERIVED_FOLDER = "derived"


@dataclass(frozen=True)
class Stamps:
    """Each changes when that content may have."""

    records: str
    chains: str
    marks: str


@dataclass(frozen=True)
class Snapshot:
    """Making one reads the manifest alone, so a search that has its derived files never opens LanceDB."""

    folder: Path
    manifest: Manifest
    encoder_name: str
    _histories: "dict[str, pd.DataFrame]" = field(default_factory=dict, repr=False, compare=False)

    @classmethod
    def of(cls, folder: Path, encoder_name: str = "", previous: Self | None = None) -> Self:
        manifest = read_manifest(folder)
        return cls(folder, manifest, encoder_name or manifest.encoder, previous._histories if previous else {})

    @property
    def derived(self) -> Path:
        """The folder of what can be rebuilt. It is named after the records' table, which `forget` replaces."""
        pin = self.manifest.tables.get("records")
        return self.folder / DERIVED_FOLDER / (pin.name if pin else "empty")

    @property
    def stamps(self) -> Stamps:
        def stamp(*tables: str) -> str:
            return "-".join(
                self.manifest.tables[name].stamp if name in self.manifest.tables else "0" for name in tables
            )

        chains = f"{stamp('records', 'links', 'decisions', 'orphans')}-{self.manifest.run}"
        return Stamps(stamp("records"), chains, stamp("records", "marks"))

    @property
    def glossary(self) -> dict[str, str]:
        return self.manifest.glossary

    @property
    def tables(self) -> "Tables":
        from recommender.store.tables import Tables

        return Tables(self.folder, self.manifest)

    def encoder(self) -> "Encoder":
        from recommender.store.embedding import checked_encoder

        return checked_encoder(self.encoder_name, self.manifest)

    def history(self) -> "pd.DataFrame":
        """Every record by tenant and time, with the chain that the logbook, people and linking have given it."""
        from recommender.store.history import read_history

        if (history := self._histories.get(self.stamps.chains)) is None:
            history = read_history(self.tables)
            self._histories.clear()
            self._histories[self.stamps.chains] = history
        return history.copy(deep=False)

    def vectors(self, after: int = 0) -> "tuple[pd.DataFrame, np.ndarray]":
        """The ids and vectors of the records of a later revision."""
        return self.tables.vectors(after=after)

    def marks(self) -> "pd.DataFrame":
        """For each marked solution, how often it `helped` and whether it is `discouraged`."""
        from recommender.store.decisions import standing_marks

        return standing_marks(self.tables.read("marks"))

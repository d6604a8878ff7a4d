"""Fetches the few records that a person is shown, and the linker that scored them."""

import pandas as pd

from recommender.errors import ModelError
from recommender.review.results import Record
from recommender.store.manifest import read_manifest
from recommender.store.tables import OutdatedError, Tables
from rerank.linkage import storage
from rerank.linkage.linker import Linker


def shown(tables: Tables, *keys: pd.Series) -> dict[str, Record]:
    columns = ["key", "tenant_id", "record_id", "datetime", "text", "funcloc"]
    rows = tables.read("records", columns, key=pd.concat(keys).unique())
    return {
        key: Record(tenant, record_id, time.to_pydatetime(), text, funcloc)
        for key, tenant, record_id, time, text, funcloc in rows.itertuples(index=False)
    }


def stored_linker(tables: Tables) -> Linker:
    """A refit removes the file of the one before, and then the read has to start again."""
    try:
        return storage.load(tables.folder / tables.manifest.evidence)
    except ModelError as error:
        if read_manifest(tables.folder).evidence != tables.manifest.evidence:
            raise OutdatedError(tables.folder) from error
        raise

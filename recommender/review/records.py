"""Fetches the few records that a person is shown."""

import pandas as pd

from recommender.review.results import Record
from recommender.store.tables import Tables


def shown(tables: Tables, *keys: pd.Series) -> dict[str, Record]:
    columns = ["key", "tenant_id", "record_id", "datetime", "text", "funcloc"]
    rows = tables.read("records", columns, key=pd.concat(keys).unique())
    return {
        key: Record(tenant, record_id, time.to_pydatetime(), text, funcloc)
        for key, tenant, record_id, time, text, funcloc in rows.itertuples(index=False)
    }

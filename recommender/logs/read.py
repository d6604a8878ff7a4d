"""From files or a frame to a `Log`."""

import hashlib
import os
from collections.abc import Sequence

import pandas as pd

from recommender.logs.cells import as_text, blank, restore_formulas
from recommender.logs.log import Log
from recommender.logs.profile import Profile
from rerank.records import LEVEL

PathLike = str | os.PathLike[str]
FIELDS = ("record_id", "tenant_id", "chain_id", "datetime", "type", "text", "funcloc", "shift_id", "source_record_id",
          "original_chain_id", "link_status", "linked_to", "candidate_id", "skipped")  # fmt: skip


def read_log(source: PathLike | Sequence[PathLike] | pd.DataFrame, profile: Profile | None = None) -> Log:
    """Read a log in the native layout."""
    if isinstance(source, pd.DataFrame):
        table = source.reset_index(drop=True)
    else:
        paths = [source] if isinstance(source, str | os.PathLike) else source
        tables = [pd.read_csv(path, dtype=str, keep_default_na=False).apply(restore_formulas) for path in paths]
        table = pd.concat(tables, ignore_index=True)
    records = pd.DataFrame({name: as_text(table[name]) if name in table else blank(table.index) for name in FIELDS})
    content = records["datetime"] + records["text"]
    content += content.groupby(content).cumcount().astype(str)
    derived = content.map(lambda text: "r-" + hashlib.blake2b(text.encode(), digest_size=8).hexdigest())
    records["record_id"] = records["record_id"].mask(records["record_id"] == "", derived)
    times = pd.to_datetime(records["datetime"], format="ISO8601", utc=True)
    records["datetime"] = times.dt.tz_localize(None).astype("datetime64[s]")
    records["funcloc_path"] = records["funcloc"].str.upper().str.replace("-+", LEVEL, regex=True)
    columns = {name: name for name in FIELDS[:8] if name in table}
    return Log(table, records, columns, {name: name for name in ("record_id", "type") if name not in table})

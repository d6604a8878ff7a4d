"""A log in a few plain values, for a person to check how it was understood."""

from dataclasses import asdict
from typing import Any

from recommender.logs.cells import as_text
from recommender.logs.log import PROBLEM, SOLUTION, TYPES, Log
from recommender.logs.output import WRITTEN_LEVEL
from rerank.records import LEVEL


def describe(log: Log, rows: int = 5) -> dict[str, Any]:
    """The sources, counts, first records and doubts of a log, ready for JSON."""
    records = log.records[log.records["skipped"] == ""]
    types = {name or "untyped": int((records["type"] == name).sum()) for name in (*TYPES, "")}
    labelled = records[(records["chain_id"] != "") & ~records["link_status"].isin(["linked", "rejected"])]
    has_problem = (labelled["type"] == PROBLEM).groupby([labelled["tenant_id"], labelled["chain_id"]]).transform("any")
    first = log.records.head(rows).apply(as_text).astype("str")
    first["funcloc_path"] = first["funcloc_path"].str.replace(LEVEL, WRITTEN_LEVEL)
    return {
        "sources": [asdict(source) for source in log.sources],
        "records": len(log.records),
        "types": types | {"skipped": len(log.records) - len(records)},
        "known_links": int((has_problem & (labelled["type"] == SOLUTION)).sum()),
        "tenants": sorted(set(records["tenant_id"].unique()) - {""}),
        "first_time": str(records["datetime"].min()) if len(records) else None,
        "last_time": str(records["datetime"].max()) if len(records) else None,
        "in_utc": log.in_utc,
        "first_records": first.to_dict("records"),
        "doubts": list(log.doubts),
    }

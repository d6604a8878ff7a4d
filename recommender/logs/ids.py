"""One spelling for each tenant, and for each record an id that is unique in it and does not depend on row order."""

import hashlib
import unicodedata

import pandas as pd

from recommender.logs.cells import as_text, map_distinct, unpadded
from recommender.logs.findings import Findings
from recommender.logs.log import PROBLEM

ROUNDED_ID = r"\d(?:[.,]\d+)?E\+\d\d$"
"""What Excel makes of a long number. Many records share it, so it is no id."""

_KEY = ["tenant_id", "record_id"]


def unify_tenants(cells: pd.DataFrame, findings: Findings) -> pd.Series:
    """`North` is `north`, and plant `0010` in one file is plant `10` in another. The commonest spelling stands."""
    tenants = cells["tenant_id"]
    seen = cells.groupby(["part", "tenant_id"]).size().rename("count").reset_index()
    seen["key"] = map_distinct(seen["tenant_id"], spelling)
    padless = seen.assign(key=unpadded(seen["key"]))
    if padless.duplicated(["part", "key"]).sum() == seen.duplicated(["part", "key"]).sum():
        seen = padless
    seen = seen.sort_values(["count", "tenant_id"], ascending=False)
    usual = dict(zip(seen["tenant_id"], seen.groupby("key")["tenant_id"].transform("first"), strict=True))
    unified = map_distinct(tenants, usual.__getitem__)
    if len(respelt := tenants[unified != tenants]):
        findings.doubt(respelt, f"the tenant {{}} is taken as another spelling of {usual[respelt.iloc[0]]!r}.")
    if (unified != "").any():
        unnamed = unified[(unified == "") & cells["part"].isin(cells["part"][unified != ""])]
        findings.doubt(unnamed, "the tenant is blank. Such records are linked only with each other; see --tenant.")
    return unified


def assign_ids(cells: pd.DataFrame, table: pd.DataFrame, sheets: list[str], findings: Findings) -> pd.DataFrame:
    """The cells with a unique `record_id`, and `source_record_id` where that is not the id in the source."""
    given, is_action = cells["record_id"], cells["is_action"]
    rounded = given[given.str.match(ROUNDED_ID)]
    given = given.mask(given.index.isin(rounded.index), "")
    findings.doubt(
        rounded,
        "the id {} was rounded by a spreadsheet, so one is derived. Export the file again without saving it there.",
    )
    cells = cells.assign(record_id=given.mask(is_action, ""))
    cells["record_id"] = _qualified(cells, sheets, findings)
    derived = (cells["record_id"] == "") & ~is_action
    if derived.any():
        cells["record_id"] = cells["record_id"].mask(derived, _from_content(cells[derived]))
    ids = _numbered(cells, table, yielding=derived)
    repeated = (ids != cells["record_id"]) & ~derived
    findings.fault(
        given[repeated | (repeated.shift(fill_value=False) & is_action)],
        "a repeated record_id",
        "Remove the repeats. If each file is a site, use --tenant FILE=NAME; to have ids derived, --column record_id=",
    )
    if is_action.any():
        cells["record_id"] = ids.mask(is_action, ids.shift() + "-action")
        ids = _numbered(cells, table, yielding=is_action)
    source = given.mask(given == "", ids.shift().where(is_action, "")).mask(ids == given, "")
    source = cells["source_record_id"].mask((cells["source_record_id"] == "") & ~repeated, source)
    return cells.assign(record_id=ids, source_record_id=source)


def spelling(tenant: str) -> str:
    """What the ways to write one tenant have in common."""
    return " ".join(unicodedata.normalize("NFKC", tenant).casefold().split()).rstrip(".") or tenant


def _qualified(cells: pd.DataFrame, sheets: list[str], findings: Findings) -> pd.Series:
    """Lists count on their own. Where their numbers collide, the type or else the sheet's name goes in front."""
    ids = cells["record_id"]
    if len(sheets) == 1:
        return ids
    clashing = cells[(ids != "") & cells.duplicated(_KEY, keep=False)]
    groups = clashing.groupby(_KEY)
    apart = groups["part"].transform("nunique") == groups["part"].transform("size")
    by_type = apart & (groups["type"].transform("nunique") == groups["type"].transform("size"))
    by_sheet = apart & ~by_type & (groups["datetime"].transform("nunique") > 1)
    prefixes = clashing["type"].where(by_type & (clashing["type"] != PROBLEM), "")
    prefixes = prefixes.mask(by_sheet, clashing["part"].map(dict(enumerate(sheets))).astype("str"))
    qualified = (prefixes + "-" + clashing["record_id"])[prefixes != ""]
    findings.doubt(qualified, "another list has the same number, so this record is called {}.")
    return ids.mask(ids.index.isin(qualified.index), qualified)


def _from_content(cells: pd.DataFrame) -> pd.Series:
    """The type is left out, so that typing a record later does not change its id."""
    seconds = as_text(cells["datetime"].astype("int64"))
    content = cells["tenant_id"] + "\n" + seconds + "\n" + cells["funcloc"] + "\n" + cells["text"]
    digests = [hashlib.blake2b(each.encode(), digest_size=8).hexdigest() for each in content.tolist()]
    return "r-" + pd.Series(digests, index=cells.index, dtype="str")


def _numbered(cells: pd.DataFrame, table: pd.DataFrame, yielding: pd.Series) -> pd.Series:
    """The ids, with `-2`, `-3` after repeats. Content decides which comes first, and `yielding` ones come last."""
    keys = cells[_KEY].copy()
    while (clashing := keys.duplicated(keep=False) & (keys["record_id"] != "")).any():
        rows = table[clashing]
        order = keys[clashing].assign(
            renamed=keys["record_id"] != cells["record_id"],
            yielding=yielding,
            datetime=cells["datetime"],
            content=pd.util.hash_pandas_object(rows[sorted(rows.columns)].apply(as_text), index=False),
        )
        rank = order.sort_values(list(order.columns[2:])).groupby(_KEY).cumcount()
        keys.loc[rank.index[rank > 0], "record_id"] += "-" + as_text(rank[rank > 0] + 1)
    return keys["record_id"]

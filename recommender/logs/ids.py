"""Tenants, record ids and chain ids: one spelling for each, and the known links that a log's shape holds."""

import hashlib
import unicodedata

import numpy as np
import pandas as pd

from index.messages import Message
from recommender.logs.cells import ROUNDED_ID, as_text, map_distinct, unpadded
from recommender.logs.diagnostics import Diagnostics
from recommender.logs.log import INFORMATION, PROBLEM, source_ids

_KEY = ["tenant_id", "record_id"]


def unify_tenants(cells: pd.DataFrame, diagnostics: Diagnostics) -> pd.Series:
    """Return the tenants, each in its commonest spelling.

    `North` is `north`, and plant `0010` in one file is plant `10` in another.
    """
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
        diagnostics.doubt(
            respelt, "the tenant {value!r} is taken as another spelling of {usual!r}.", usual=usual[respelt.iloc[0]]
        )
    if (unified != "").any():
        unnamed = unified[(unified == "") & cells["part"].isin(cells["part"][unified != ""])]
        diagnostics.doubt(
            unnamed, "the tenant is blank. Such records are linked only with each other; see {profile.tenant}."
        )
    return unified


def assign_ids(cells: pd.DataFrame, table: pd.DataFrame, sheets: list[str], diagnostics: Diagnostics) -> pd.DataFrame:
    """Return the cells with a unique `record_id`, and `source_record_id` where that is not the id in the source."""
    given, is_action = cells["record_id"], cells["is_action"]
    rounded = given[given.str.match(ROUNDED_ID)]
    given = given.mask(given.index.isin(rounded.index), "")
    diagnostics.doubt(
        rounded,
        "the id {value!r} was rounded by a spreadsheet, so one is derived. "
        "Export the file again without saving it there.",
    )
    cells = cells.assign(record_id=given.mask(is_action, ""))
    cells["record_id"] = _qualified(cells, sheets, diagnostics)
    derived = (cells["record_id"] == "") & ~is_action
    if derived.any():
        cells["record_id"] = cells["record_id"].mask(derived, _from_content(cells[derived]))
    ids = _numbered(cells, table, yielding=derived)
    repeated = (ids != cells["record_id"]) & ~derived
    repeats = given[repeated | (repeated.shift(fill_value=False) & is_action)]
    copies = cells.duplicated([*_KEY, "datetime", "text"], keep=False)[repeats.index] if len(repeats) else repeats != ""
    diagnostics.fault(
        repeats[copies],
        Message("a repeated record_id"),
        Message("The rows are alike. Keep one of each, or if each file is a site, give each its {profile.tenant}."),
    )
    diagnostics.fault(
        repeats[~copies],
        Message("a repeated record_id"),
        Message(
            "The rows differ, so correct their ids, or have ids derived with {profile.columns:record_id=}. "
            "If each file is a site, give each its {profile.tenant}."
        ),
    )
    if is_action.any():
        cells["record_id"] = ids.mask(is_action, ids.shift() + "-action")
        ids = _numbered(cells, table, yielding=is_action)
    source = given.mask(given == "", ids.shift().where(is_action, "")).mask(ids == given, "")
    source = cells["source_record_id"].mask((cells["source_record_id"] == "") & ~repeated, source)
    return cells.assign(record_id=ids, source_record_id=source)


def spelling(tenant: str) -> str:
    """Return the key that all spellings of one tenant share: without case, extra spaces or a final dot."""
    return " ".join(unicodedata.normalize("NFKC", tenant).casefold().split()).rstrip(".") or tenant


def _qualified(cells: pd.DataFrame, sheets: list[str], diagnostics: Diagnostics) -> pd.Series:
    """Return the ids, prefixed by the type or else the sheet's name where separately numbered lists collide."""
    ids = cells["record_id"]
    if len(sheets) == 1:
        return ids
    if cells["is_continued"].any():
        # Links and decisions name the records that were linked before, so a new row yields to them.
        settled = (cells["settled_id"] != "") & (ids != "")
        cells = cells.assign(record_id=(ids := ids.mask(settled, cells["settled_id"])))
        across = cells.groupby(_KEY)["part"].transform("nunique") > 1
        prefixed = cells["part"].map(dict(enumerate(sheets))).astype("str") + "-" + ids
        own_sheet = prefixed.str.rpartition("-")[0].isin(ids[settled].str.rpartition("-")[0])
        return ids.mask(~settled & (ids != "") & cells["is_continued"] & (across | own_sheet), prefixed)
    clashing = cells[(ids != "") & cells.duplicated(_KEY, keep=False)]
    groups = clashing.groupby(_KEY)
    apart = groups["part"].transform("nunique") == groups["part"].transform("size")
    by_type = apart & (groups["type"].transform("nunique") == groups["type"].transform("size"))
    by_sheet = apart & ~by_type & (groups["datetime"].transform("nunique") > 1)
    prefixes = clashing["type"].where(by_type & (clashing["type"] != PROBLEM), "")
    prefixes = prefixes.mask(by_sheet, clashing["part"].map(dict(enumerate(sheets))).astype("str"))
    qualified = (prefixes + "-" + clashing["record_id"])[prefixes != ""]
    diagnostics.doubt(qualified, "another list has the same number, so this record is called {value!r}.")
    return ids.mask(ids.index.isin(qualified.index), qualified)


def _from_content(cells: pd.DataFrame) -> pd.Series:
    """Derive ids from a hash of the content. The type is left out, so that typing a record later keeps its id."""
    seconds = as_text(cells["datetime"].astype("int64"))
    content = cells["tenant_id"] + "\n" + seconds + "\n" + cells["funcloc"] + "\n" + cells["text"]
    digests = [hashlib.blake2b(each.encode(), digest_size=8).hexdigest() for each in content.tolist()]
    return "r-" + pd.Series(digests, index=cells.index, dtype="str")


def _numbered(cells: pd.DataFrame, table: pd.DataFrame, yielding: pd.Series) -> pd.Series:
    """Return the ids with `-2`, `-3` after repeats. Content decides the order, and `yielding` ones come last."""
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


# A chain is one fault and its fixes. One this long is more likely a code for "none", such as 0.
IMPLAUSIBLE_CHAIN = 200


def known_chains(cells: pd.DataFrame, diagnostics: Diagnostics) -> tuple[pd.Series, pd.Series]:
    """Return the chain ids, and the references to records that are not there.

    The two halves of a row share a chain, and so do records of which one names the other.
    """
    chains = cells["chain_id"]
    sizes = cells[chains != ""].groupby(["tenant_id", "chain_id"])["chain_id"].transform("size")
    crowded = chains[sizes.index[sizes > IMPLAUSIBLE_CHAIN]]
    diagnostics.doubt(
        crowded, "very many records share the chain_id {value!r}. If it means no chain, clear those cells."
    )
    actions = np.flatnonzero(cells["is_action"])
    named = cells["reference"][(cells["type"] != INFORMATION) & ~cells["is_action"]]
    named = named[~named.str.fullmatch("0*")]
    found = _references(cells, named)
    loose = named.drop(np.unique(found[:, 0]))
    diagnostics.doubt(loose, "it refers to {value!r}, which is not among the records read.")
    edges = np.concatenate([np.column_stack([actions, actions - 1]), found])
    return _joined(cells, edges) if len(edges) else chains, loose.reindex(cells.index, fill_value="")


def referred_numbers(references: pd.Series) -> pd.Series:
    """Split each reference into its numbers, one a row, in the form that `own_numbers` returns."""
    return unpadded(references.str.split("[,;]", regex=True).explode().astype("str").str.strip()).rename("number")


def own_numbers(records: pd.DataFrame) -> pd.Series:
    """Return the number by which other records refer to each record, without leading zeros."""
    return unpadded(source_ids(records))


def _references(cells: pd.DataFrame, named: pd.Series) -> np.ndarray:
    """Return (pairs, 2) positions: a record, and one of another type whose number it names."""
    linkable = (cells["type"] != INFORMATION) & ~cells["is_action"]
    if named.empty:
        return np.empty((0, 2), dtype=int)
    sides = cells.loc[linkable, ["tenant_id", "type", "part"]].rename_axis("position")
    targets = sides.assign(number=own_numbers(cells)).reset_index()
    pairs = sides.join(referred_numbers(named), how="inner").rename_axis("position").reset_index()
    pairs = pairs.merge(targets, on=["tenant_id", "number"], suffixes=("", "_named"))
    untyped = (pairs["type"] == "") & (pairs["position"] != pairs["position_named"])
    untyped &= (pairs["part"] != pairs["part_named"]) | (cells["part"].nunique() == 1)
    pairs = pairs[(pairs["type"] != pairs["type_named"]) | untyped]
    return pairs[["position", "position_named"]].to_numpy()


def _joined(cells: pd.DataFrame, edges: np.ndarray) -> pd.Series:
    """Return chain ids: each connected group takes its least one, or else one made of its least record id."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    chained = cells[cells["chain_id"] != ""].assign(position=lambda frame: frame.index)
    firsts = chained.groupby(["tenant_id", "chain_id"])["position"].transform("first")
    edges = np.concatenate([edges, np.column_stack([firsts.index, firsts])])
    graph = coo_array((np.ones(len(edges), dtype=bool), tuple(edges.T)), shape=(len(cells), len(cells)))
    groups = pd.Series(connected_components(graph, directed=False)[1])
    names = cells["chain_id"].mask(cells["chain_id"] == "", "chain-" + cells["record_id"])
    ranked = pd.DataFrame({"new": cells["chain_id"] == "", "type": cells["type"], "name": names, "group": groups})
    shared = ranked.sort_values(["new", "type", "name"]).groupby("group")["name"].transform("first")
    return cells["chain_id"].mask(groups.duplicated(keep=False), shared)

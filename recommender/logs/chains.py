"""The known links that a log's shape holds, expressed as shared chain ids."""

import numpy as np
import pandas as pd

from recommender.logs.cells import unpadded
from recommender.logs.findings import Findings
from recommender.logs.log import INFORMATION, source_ids

# A chain is one fault and its fixes. One this long is more likely a code for "none", such as 0.
IMPLAUSIBLE_CHAIN = 200


def known_chains(cells: pd.DataFrame, findings: Findings) -> tuple[pd.Series, pd.Series]:
    """The chain ids, and the references to records that are not there.

    The two halves of a row share a chain, and so do records of which one names the other.
    """
    chains = cells["chain_id"]
    sizes = cells[chains != ""].groupby(["tenant_id", "chain_id"])["chain_id"].transform("size")
    crowded = chains[sizes.index[sizes > IMPLAUSIBLE_CHAIN]]
    findings.doubt(crowded, "very many records share the chain_id {}. If it means no chain, clear those cells.")
    actions = np.flatnonzero(cells["is_action"])
    named = cells["reference"][(cells["type"] != INFORMATION) & ~cells["is_action"]]
    named = named[~named.str.fullmatch("0*")]
    found = _references(cells, named)
    loose = named.drop(np.unique(found[:, 0]))
    findings.doubt(loose, "it refers to {}, which is not among the records read.")
    edges = np.concatenate([np.column_stack([actions, actions - 1]), found])
    return _joined(cells, edges) if len(edges) else chains, loose.reindex(cells.index, fill_value="")


def referred_numbers(references: pd.Series) -> pd.Series:
    """Each number of each reference, as it compares with `own_numbers`."""
    return unpadded(references.str.split("[,;]", regex=True).explode().astype("str").str.strip()).rename("number")


def own_numbers(records: pd.DataFrame) -> pd.Series:
    """The number by which others refer to each record."""
    return unpadded(source_ids(records))


def _references(cells: pd.DataFrame, named: pd.Series) -> np.ndarray:
    """Pairs of positions: a record, and one of another type whose number it names."""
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
    """Each connected group takes the least chain id that it has, or else one made of its least record id."""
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

"""The known links that a log's shape holds, expressed as shared chain ids."""

import numpy as np
import pandas as pd

from recommender.logs.cells import unpadded
from recommender.logs.findings import Findings
from recommender.logs.log import INFORMATION

# A chain is one fault and its fixes. One this long is more likely a code for "none", such as 0.
IMPLAUSIBLE_CHAIN = 200


def known_chains(cells: pd.DataFrame, findings: Findings) -> pd.Series:
    """The chain ids, with one shared by the two halves of a row and by records of which one names the other."""
    chains = cells["chain_id"]
    sizes = cells[chains != ""].groupby(["tenant_id", "chain_id"])["chain_id"].transform("size")
    crowded = chains[sizes.index[sizes > IMPLAUSIBLE_CHAIN]]
    findings.doubt(crowded, "very many records share the chain_id {}. If it means no chain, clear those cells.")
    actions = np.flatnonzero(cells["is_action"])
    edges = np.concatenate([np.column_stack([actions, actions - 1]), _references(cells, findings)])
    return _joined(cells, edges) if len(edges) else chains


def _references(cells: pd.DataFrame, findings: Findings) -> np.ndarray:
    """Pairs of positions: a record, and one of another type whose number it names."""
    linkable = (cells["type"] != INFORMATION) & ~cells["is_action"]
    named = cells["reference"][linkable & ~cells["reference"].str.fullmatch("0*")]
    if named.empty:
        return np.empty((0, 2), dtype=int)
    numbers = cells["source_record_id"].mask(cells["source_record_id"] == "", cells["record_id"])
    sides = cells.loc[linkable, ["tenant_id", "type", "part"]].rename_axis("position")
    targets = sides.assign(number=unpadded(numbers)).reset_index()
    wanted = unpadded(named.str.split(r"\s*[,;]\s*", regex=True).explode().astype("str")).rename("number")
    pairs = sides.join(wanted, how="inner").rename_axis("position").reset_index()
    pairs = pairs.merge(targets, on=["tenant_id", "number"], suffixes=("", "_named"))
    untyped = (pairs["type"] == "") & (pairs["position"] != pairs["position_named"])
    untyped &= (pairs["part"] != pairs["part_named"]) | (cells["part"].nunique() == 1)
    pairs = pairs[(pairs["type"] != pairs["type_named"]) | untyped]
    findings.doubt(named.drop(pairs["position"].unique()), "it refers to {}, which is not in the log. That is no link.")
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

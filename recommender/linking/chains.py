"""Forms the chains: from labels and proposals to the link columns of the output."""

import hashlib
import json

import numpy as np
import pandas as pd

from recommender.linking.labels import Labels
from recommender.linking.verdicts import NONE
from recommender.logs.log import ACCEPTED_REASON, PROBLEM, REJECTED_COLUMN, SOLUTION

REVIEW_FROM = 0.1
"""Below this, looking at a candidate costs a person more than it gives."""


def form_chains(records: pd.DataFrame, labels: Labels, proposals: pd.DataFrame, threshold: float) -> pd.DataFrame:
    """The link columns, with one row per record."""
    proposed = proposals.reindex(records.index)
    candidate = proposed["problem"].fillna(NONE).to_numpy(int)
    solution, skipped = records["type"] == SOLUTION, records["skipped"] != ""
    known = solution & (labels.known != NONE)
    linked = proposed["confidence"] >= threshold
    review = ~linked & (proposed["confidence"] >= REVIEW_FROM)

    joined = pd.Series(candidate[linked], labels.groups[linked]).groupby(level=0).first()
    follows = pd.Series(labels.groups).map(joined).fillna(pd.Series(labels.known)).to_numpy(int)
    chain_ids, originals = _chain_ids(records, labels, follows)
    ids = records["record_id"].to_numpy(object)
    statuses = np.select([known, linked, review, solution], ["known", "linked", "review", "unlinked"], "")
    reason = np.select(
        [skipped, known & labels.accepted, known, linked | review, candidate != NONE, solution],
        [
            records["skipped"].to_numpy(object),
            ACCEPTED_REASON,
            "linked in the log",
            proposed["reason"].to_numpy(object),
            "no problem within the window fits",
            "no problem within the window",
        ],
        "",
    )
    links = {
        "chain_id": chain_ids,
        "original_chain_id": originals,
        "link_status": statuses,
        "linked_to": np.select([known, linked], [ids[labels.known], ids[candidate]], ""),
        "candidate_id": np.where(review, ids[candidate], ""),
        "reason": reason,
        REJECTED_COLUMN: _rejected_ids(labels).reindex(records.index, fill_value=""),
    }
    confidence = proposed["confidence"].where(linked | review).mask(known, 1.0).astype(float)
    return pd.DataFrame(links, dtype="str").assign(confidence=confidence)


def _chain_ids(records: pd.DataFrame, labels: Labels, follows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each record's chain id, and the one that it replaces. `follows` is the problem whose chain a record joins."""
    given = labels.chains.to_numpy(object)
    own, fresh = given.copy(), (given == "") | labels.parted
    own[fresh] = own_chain_ids(records[fresh])
    chain_ids = np.where((follows != NONE) & (records["type"] != PROBLEM), own[follows], own)
    replaced = (chain_ids != given) & (given != "")
    replaced[replaced] = given[replaced] != own_chain_ids(records[replaced])
    return chain_ids, np.where(replaced, given, records["original_chain_id"].mask(labels.restored, ""))


def own_chain_ids(records: pd.DataFrame) -> np.ndarray:
    """A chain id that depends on the record's tenant and id alone, so it is the same in every run."""
    keys = (records["tenant_id"] + "\n" + records["record_id"]).tolist()
    return np.array(["chain-" + hashlib.blake2b(key.encode(), digest_size=8).hexdigest() for key in keys], object)


def _rejected_ids(labels: Labels) -> pd.Series:
    return labels.rejected.groupby("solution")["id"].agg(lambda ids: json.dumps(list(ids), ensure_ascii=False))

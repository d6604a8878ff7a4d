"""Forms the chains: from labels and inferred links to the link columns of the output."""

import json

import numpy as np
import pandas as pd

from recommender.linking.labels import NONE, Labels
from recommender.logs.log import ACCEPTED_REASON, NO_PROBLEM_REASON, PROBLEM, REJECTED_COLUMN, SOLUTION, own_chain_ids
from recommender.reasons import clause

REVIEW_FROM = 0.1
"""Below this, looking at a candidate costs a person more than it gives."""

DUPLICATE_REASON = clause("a person says that it reports the same event")

_ROWS_PER_HASH = 100_000


def form_chains(
    records: pd.DataFrame, labels: Labels, proposals: pd.DataFrame, threshold: float, moves: pd.DataFrame | None = None
) -> pd.DataFrame:
    """Return the link columns, one row per record. `moves` are the inferred links of duplicate problems."""
    sure = proposals[proposals["confidence"] >= threshold].sort_index()
    joined = sure["problem"].groupby(labels.groups[sure.index]).first()
    follows = pd.Series(labels.groups).map(joined).fillna(pd.Series(labels.known)).to_numpy(int)
    follows = np.where(records["type"] == PROBLEM, NONE, follows)
    verdicts = _verdicts(records, labels, proposals, threshold)
    if moves is not None:
        follows, verdicts = _moved(follows, moves), pd.concat([verdicts, _duplicate_verdicts(records, moves)])
    verdicts = pd.concat([verdicts, _accepted_duplicates(records, labels)])
    verdicts = verdicts[~verdicts.index.duplicated(keep="last")]
    chain_ids, originals = _chain_ids(records, labels, follows)
    texts = verdicts.drop(columns="confidence").reindex(records.index, fill_value="")
    rejected = _rejected_ids(labels).astype("str").reindex(records.index, fill_value="")
    return pd.DataFrame({"chain_id": chain_ids, "original_chain_id": originals}).assign(
        **texts, **{REJECTED_COLUMN: rejected}, confidence=verdicts["confidence"]
    )


def _verdicts(records: pd.DataFrame, labels: Labels, proposals: pd.DataFrame, threshold: float) -> pd.DataFrame:
    """Return the status, linked or candidate id, reason and confidence of each solution and skipped row.

    These columns are blank on all other rows.
    """
    rows = np.flatnonzero((records["type"] == SOLUTION) | (records["skipped"] != ""))
    proposed, own = proposals.reindex(rows), records[["type", "skipped"]].take(rows)
    candidate = proposed["problem"].fillna(NONE).to_numpy(int)
    solution, skipped = own["type"] == SOLUTION, own["skipped"] != ""
    known = solution & (labels.known[rows] != NONE)
    linked = proposed["confidence"] >= threshold
    review = ~linked & (proposed["confidence"] >= REVIEW_FROM)
    ids = records["record_id"].take(np.where(known, labels.known[rows], candidate)).to_numpy(object)
    reason = np.select(
        [
            skipped,
            labels.no_problem[rows] & (labels.decisions.iloc[rows] != "routine"),
            known & labels.accepted[rows],
            known,
            linked | review,
            candidate != NONE,
            solution,
        ],
        [
            own["skipped"].to_numpy(object),
            NO_PROBLEM_REASON,
            ACCEPTED_REASON,
            clause("linked in the log"),
            proposed["reason"].to_numpy(object),
            clause("no problem within the window fits"),
            clause("no problem within the window"),
        ],
        "",
    )
    links = {
        "link_status": np.select([known, linked, review, solution], ["known", "linked", "review", "unlinked"], ""),
        "linked_to": np.where(known | linked, ids, ""),
        "candidate_id": np.where(review, ids, ""),
        "reason": reason,
    }
    confidence = proposed["confidence"].where(linked | review).mask(known, 1.0).astype(float)
    return pd.DataFrame(links, rows, dtype="str").assign(confidence=confidence)


def _moved(follows: np.ndarray, moves: pd.DataFrame) -> np.ndarray:
    """Return `follows` with each duplicate moved to its new chain, along with all records that follow it."""
    hosts = pd.Series(np.where(follows == NONE, np.arange(len(follows)), follows)).map(moves["problem"])
    return hosts.fillna(pd.Series(follows)).to_numpy(int)


def _duplicate_verdicts(records: pd.DataFrame, moves: pd.DataFrame) -> pd.DataFrame:
    ids = records["record_id"].take(moves["problem"].to_numpy()).set_axis(moves.index)
    return moves.drop(columns="problem").assign(link_status="duplicate", linked_to=ids, candidate_id="")


def _accepted_duplicates(records: pd.DataFrame, labels: Labels) -> pd.DataFrame:
    """Return the link columns of accepted duplicates. They keep their status, so that the next run reads them again."""
    told = {"link_status": "accepted", "linked_to": labels.duplicates["id"].array, "candidate_id": ""}
    rows = labels.duplicates["solution"].to_numpy()
    return pd.DataFrame(told | {"reason": DUPLICATE_REASON}, rows, dtype="str").assign(confidence=1.0)


def _chain_ids(records: pd.DataFrame, labels: Labels, follows: np.ndarray) -> tuple[pd.Series, pd.Series]:
    """Return each record's chain id, and the one it replaces. `follows` is the problem whose chain a record joins."""
    given = labels.chains
    own = _with_own_ids(given, records, ((given == "") | labels.parted).to_numpy())
    chain_ids = own.take(np.where(follows != NONE, follows, records.index)).set_axis(records.index)
    replaced = ((chain_ids != given) & (given != "")).to_numpy()
    replaced = replaced & (given != _with_own_ids(given, records, replaced))
    return chain_ids, given.where(replaced, records["original_chain_id"].mask(labels.restored, ""))


def _with_own_ids(chains: pd.Series, records: pd.DataFrame, chosen: np.ndarray) -> pd.Series:
    names, rows = records[["tenant_id", "record_id"]], np.flatnonzero(chosen)
    blocks = np.array_split(rows, len(rows) // _ROWS_PER_HASH + 1)
    ids = pd.concat([pd.Series(own_chain_ids(names.take(some)), some, "str") for some in blocks])
    return chains.mask(chosen, ids.reindex(chains.index))


def _rejected_ids(labels: Labels) -> pd.Series:
    return labels.rejected.groupby("solution")["id"].agg(lambda ids: json.dumps(list(ids), ensure_ascii=False))

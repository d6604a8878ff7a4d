"""The true and the predicted chains side by side, one row per record."""

import logging

import numpy as np
import pandas as pd

from recommender.errors import InputError
from recommender.evaluation.chains import KEY, Chains
from recommender.logs.log import INFORMATION, PROBLEM, SOLUTION
from rerank.metrics import ABSENT

logger = logging.getLogger(__name__)


def compare(gold: Chains, predicted: Chains) -> pd.DataFrame:
    """The problems and solutions of the gold file, and those that were put in a chain with one of them.

    `true` and `predicted` number the chains, and are `ABSENT` where that file lacks the record. `candidate` is the
    true chain of the problem that a solution under review was offered.
    """
    truth, found = _on_common_keys(gold, predicted)
    records = truth[[*KEY, "type"]].assign(true=_numbered(truth))
    found = found.assign(predicted=_numbered(found), candidate=_candidate_chains(found, records))
    records = records.merge(found, on=KEY, how="outer", suffixes=("", "_found"))
    for name in ("true", "predicted", "candidate"):
        records[name] = records[name].fillna(ABSENT).astype(int)
    records["type"] = records["type"].mask(records["type"] == "").fillna(records["type_found"])
    _check_overlap(records, gold, predicted)

    records = records[records["type"] != INFORMATION]
    in_gold = records["true"] != ABSENT
    records = records[in_gold | records["predicted"].isin(records["predicted"][in_gold])]
    return records[["tenant_id", "type", "true", "predicted", "candidate", "link_status", "confidence"]]


def _on_common_keys(gold: Chains, predicted: Chains) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Both files' records. One that names no tenants takes them from the other."""
    if gold.has_tenants and not predicted.has_tenants:
        return gold.records, _with_tenants(predicted, gold)
    if predicted.has_tenants and not gold.has_tenants:
        return _with_tenants(gold, predicted), predicted.records
    return gold.records, predicted.records


def _with_tenants(chains: Chains, other: Chains) -> pd.DataFrame:
    shared = other.records[other.records["record_id"].isin(chains.records["record_id"])]
    repeated = shared["record_id"][shared["record_id"].duplicated()]
    if len(repeated):
        raise InputError(
            f"{chains.name} names no tenants, but several tenants of {other.name} have a record {repeated.iloc[0]!r}. "
            f"Add a tenant_id column to {chains.name}."
        )
    tenants = chains.records["record_id"].map(shared.set_index("record_id")["tenant_id"])
    # A record that the other file lacks belongs with the rest of its chain.
    tenants = tenants.fillna(tenants.groupby(chains.records["chain_id"].replace("", None)).transform("first"))
    return chains.records.assign(tenant_id=tenants.fillna("").astype("str"))


def _numbered(records: pd.DataFrame) -> np.ndarray:
    """A number per chain. Chain ids belong to their tenant, and a record without one is a chain to itself."""
    numbers = records.groupby(["tenant_id", "chain_id"]).ngroup().to_numpy()
    return np.where(records["chain_id"] == "", len(records) + np.arange(len(records)), numbers)


def _candidate_chains(found: pd.DataFrame, truth: pd.DataFrame) -> np.ndarray:
    candidates = pd.MultiIndex.from_frame(found[["tenant_id", "candidate_id"]])
    return truth.set_index(KEY)["true"].reindex(candidates, fill_value=ABSENT).to_numpy()


def _check_overlap(records: pd.DataFrame, gold: Chains, predicted: Chains) -> None:
    in_gold = records[records["true"] != ABSENT]
    missing = in_gold[in_gold["predicted"] == ABSENT]
    if len(missing) == len(in_gold):
        raise InputError(
            f"{gold.name} and {predicted.name} have no record in common: the first of one is {_named(gold.records)}, "
            f"of the other {_named(predicted.records)}. Give two files of one log, with the same ids and tenants."
        )
    if len(missing):
        message = "%s lacks %d of the records in %s, such as %s. Their links count as missed."
        logger.warning(message, predicted.name, len(missing), gold.name, _named(missing))
    if not in_gold["type"].isin([PROBLEM, SOLUTION]).any():
        logger.warning("Neither file has a type column that tells problems from solutions, so no links are scored.")


def _named(records: pd.DataFrame) -> str:
    tenant, record = records[KEY].iloc[0]
    return f"{record!r} of tenant {tenant!r}" if tenant else repr(record)

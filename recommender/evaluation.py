"""Scores a linked log against chains that are known to be true, for the whole log and for each tenant."""

import logging
import os
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from index.messages import Message
from recommender.errors import InputError
from recommender.logs import Profile, read_log
from recommender.logs.fields import read_field
from recommender.logs.inputs import Part, open_files
from recommender.logs.log import INFORMATION, PROBLEM, SOLUTION, TYPES
from recommender.logs.sheet import Sheet
from rerank.metrics import ABSENT, Coreference, Score, coreference, ratio, without_singletons

logger = logging.getLogger(__name__)

ChainSource = str | os.PathLike[str] | pd.DataFrame

KEY = ["tenant_id", "record_id"]
_FIELDS = (*KEY, "chain_id", "type", "link_status", "candidate_id")


@dataclass(frozen=True)
class Chains:
    name: str
    records: pd.DataFrame
    """The text columns `_FIELDS`, blank where absent, and `confidence` as a number."""

    @property
    def has_tenants(self) -> bool:
        return bool((self.records["tenant_id"] != "").any())


def read_chains(source: ChainSource, frame_name: str, profile: Profile) -> Chains:
    parts = [part for file in open_files(source, profile) for part in file]
    name = frame_name if isinstance(source, pd.DataFrame) else parts[0].sheet.file
    logs = [part for part in parts if {"datetime", "text"} <= part.layout.columns.keys()]
    tables = [part for part in logs or parts if not _missing(part)]
    if len(logs) > 1 or (logs and not tables):
        return Chains(name, _from_log(source, name, profile))
    if len(tables) > 1:
        raise InputError(
            "{name} has ids and chains on {count} sheets. Join them, or choose one with {profile.sheets}.",
            name=name,
            count=len(tables),
        )
    if not tables:
        missing = _missing(closest := min(parts, key=lambda part: len(_missing(part))))
        raise InputError(
            "{name} has no column {choices:or}. Its columns are {titles!r}. Add what is missing, or name it: "
            "{profile.columns:{missing}=TITLE}",
            name=name,
            choices=list(missing),
            titles=list(closest.sheet.table.columns[:40]),
            missing=missing[0],
        )
    return Chains(name, _from_table(replace(tables[0].sheet, file=name), tables[0].layout.columns, profile))


def _missing(part: Part) -> list[str]:
    return [field for field in ("record_id", "chain_id") if field not in part.layout.columns]


def _from_log(source: ChainSource, name: str, profile: Profile) -> pd.DataFrame:
    """Read the chains of a whole log. Ids or chains that have to be derived are derived as linking does it."""
    records = read_log(source, profile).records
    if (records["chain_id"] == "").all():
        raise InputError(
            "{name} holds no chains. Give a file with a chain_id column, such as the output of link.", name=name
        )
    return records[list(_FIELDS)].assign(confidence=float("nan"))


def _from_table(sheet: Sheet, columns: dict[str, str], profile: Profile) -> pd.DataFrame:
    table = sheet.table
    # An inferred type is better than none here, so `type_source` is not consulted.
    columns = {field: field for field in (*_FIELDS, "confidence") if field in table} | {
        field: title for field, title in columns.items() if field != "type_source"
    }
    records = pd.DataFrame({field: read_field(table, columns, field, profile) for field in _FIELDS})
    if records.empty:
        raise InputError("{sheet} has column titles but no records. Check the export's filter.", sheet=sheet.name)
    written = read_field(table, columns, "confidence", profile)
    records["confidence"] = pd.to_numeric(written.str.replace(",", "."), errors="coerce")

    ids, types = records["record_id"], records["type"]
    unread = read_field(table, columns, "skip_reason", profile) != ""
    _refuse(sheet, ids[(ids == "") & ~unread], "a blank record_id", "Give each record its id, or remove the row.")
    _refuse(sheet, ids[records.duplicated(KEY) & ~unread], "a repeated record_id", "Remove it, or add a tenant_id.")
    _refuse(
        sheet,
        types[~types.isin(["", *TYPES]) & ~unread],
        "an unknown type",
        Message("Explain it: {profile.type_values:WORD=TYPE}."),
    )
    unusable = (written != "") & ~records["confidence"].between(0, 1)
    _refuse(sheet, written[unusable], "a confidence that is no probability", "Give a number from 0 to 1, or a blank.")
    return records.drop_duplicates(KEY).reset_index(drop=True)


def _refuse(sheet: Sheet, cells: pd.Series, fault: str, remedy: str) -> None:
    if len(cells):
        others = f" and {len(cells) - 1:,} more" if len(cells) > 1 else ""
        raise InputError(
            "{sheet}, row {row}{others}: {fault} ({cells!r}). {remedy}",
            sheet=sheet.name,
            row=cells.index[0],
            others=others,
            fault=fault,
            cells=cells.iloc[0],
            remedy=remedy,
        )


def compare(gold: Chains, predicted: Chains) -> pd.DataFrame:
    """Return the problems and solutions of the gold file, and those that were put in a chain with one of them.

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
    """Return both files' records. A file that names no tenants takes them from the other."""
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
            "{chains} names no tenants, but several tenants of {other} have a record {repeated!r}. Add a tenant_id "
            "column to {chains}.",
            chains=chains.name,
            other=other.name,
            repeated=repeated.iloc[0],
        )
    tenants = chains.records["record_id"].map(shared.set_index("record_id")["tenant_id"])
    # A record that the other file lacks belongs with the rest of its chain.
    tenants = tenants.fillna(tenants.groupby(chains.records["chain_id"].replace("", None)).transform("first"))
    return chains.records.assign(tenant_id=tenants.fillna("").astype("str"))


def _numbered(records: pd.DataFrame) -> np.ndarray:
    """Return each record's chain number. Chain ids belong to their tenant, and a record without one is a singleton."""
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
            "{gold} and {predicted} have no record in common: the first of one is {named}, of the other "
            "{other_named}. Give two files of one log, with the same ids and tenants.",
            gold=gold.name,
            predicted=predicted.name,
            named=_named(gold.records),
            other_named=_named(predicted.records),
        )
    if len(missing):
        message = "%s lacks %d of the records in %s, such as %s. Their links count as missed."
        logger.warning(message, predicted.name, len(missing), gold.name, _named(missing))
    if not in_gold["type"].isin([PROBLEM, SOLUTION]).any():
        logger.warning("Neither file has a type column that tells problems from solutions, so no links are scored.")


def _named(records: pd.DataFrame) -> str:
    tenant, record = records[KEY].iloc[0]
    return f"{record!r} of tenant {tenant!r}" if tenant else repr(record)


THRESHOLDS = (0.99, 0.95, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1)
SETTLED = ("known", "accepted")
"""The links that linking was given, and so can take no credit for."""


@dataclass(frozen=True)
class LinkScore(Score):
    """A link is a problem and a solution in one chain."""

    true: int
    predicted: int
    right: int


@dataclass(frozen=True)
class Coverage:
    """What would be linked if every proposal of at least this confidence were taken."""

    threshold: float
    proposals: int
    precision: float
    coverage: float
    """The share of the open solutions that have a problem and would get it."""


@dataclass(frozen=True)
class Scores:
    """Every score is a share from 0 to 1."""

    records: int
    """The problems and solutions of the gold file."""
    missing: int
    """Those that the predicted file lacks."""
    links: LinkScore
    open_links: LinkScore
    """The links of the solutions that are not marked as known or accepted."""
    with_singletons: Coreference
    without_singletons: Coreference
    by_confidence: tuple[Coverage, ...]

    def __repr__(self) -> str:
        """Show only the scores that one compares first. In full they fill several screens."""
        links = f"links.f1={self.links.f1:.3f}, open_links.f1={self.open_links.f1:.3f}"
        chains = f"without_singletons.conll={self.without_singletons.conll:.3f}"
        return f"{type(self).__name__}(records={self.records}, {links}, {chains}, ...)"


@dataclass(frozen=True, repr=False)
class Evaluation(Scores):
    """The scores of the whole log, each a share from 0 to 1.

    Attributes:
        links: Precision, recall and F1 of the pairs of a problem and a solution in one chain.
        open_links: The same without the links that linking was given. Compare runs and models by this.
        with_singletons: MUC, B³, CEAF-e, LEA, BLANC and their CoNLL mean.
        without_singletons: The same without the chains of one record.
        by_confidence: Precision against coverage at each threshold. `pandas.DataFrame` makes a table of it.
        tenants: All these scores for each tenant.
    """

    tenants: dict[str, Scores]


def evaluate(gold: ChainSource, predicted: ChainSource, *, profile: Profile | None = None) -> Evaluation:
    """Score the chains of `predicted` against those of `gold`, which may cover only a part of the log.

    Args:
        gold: A file or a DataFrame with `record_id` and the true `chain_id`, and best with `type`.
        predicted: The same from linking: its output file, or `link(...).frame`.
        profile: How to read both, where that cannot be told from them.

    Raises:
        InputError: One of them cannot be used, or they have no record in common.
    """
    profile = profile or Profile()
    records = compare(read_chains(gold, "GOLD", profile), read_chains(predicted, "PREDICTED", profile))
    tenants = {str(tenant): _scores(own) for tenant, own in records.groupby("tenant_id") if tenant}
    return Evaluation(**vars(_scores(records)), tenants=tenants)


def _scores(records: pd.DataFrame) -> Scores:
    true, predicted = records["true"].to_numpy(), records["predicted"].to_numpy()
    solutions = _solutions(records)
    open_solutions = solutions[~solutions["link_status"].isin(SETTLED)]
    return Scores(
        records=int((true != ABSENT).sum()),
        missing=int((predicted == ABSENT).sum()),
        links=_link_score(solutions),
        open_links=_link_score(open_solutions),
        with_singletons=coreference(true, predicted),
        without_singletons=coreference(without_singletons(true), without_singletons(predicted)),
        by_confidence=_by_confidence(open_solutions),
    )


def _solutions(records: pd.DataFrame) -> pd.DataFrame:
    """Return the gold file's solutions, each with its number of true, predicted and right links."""

    def problems_sharing(*chains: str) -> pd.Series:
        count = (records["type"] == PROBLEM).groupby([records[chain] for chain in chains]).transform("sum")
        return count.where((records[list(chains)] != ABSENT).all(axis=1), 0)

    counted = records.assign(
        true_links=problems_sharing("true"),
        predicted_links=problems_sharing("predicted"),
        right_links=problems_sharing("true", "predicted"),
    )
    return counted[(counted["type"] == SOLUTION) & (counted["true"] != ABSENT)]


def _link_score(solutions: pd.DataFrame) -> LinkScore:
    true, predicted, right = (int(solutions[f"{kind}_links"].sum()) for kind in ("true", "predicted", "right"))
    return LinkScore(
        ratio(right, predicted), ratio(right, true), ratio(2 * right, true + predicted), true, predicted, right
    )


def _by_confidence(solutions: pd.DataFrame) -> tuple[Coverage, ...]:
    under_review = solutions["link_status"] == "review"
    confidence = solutions["confidence"].where(under_review | (solutions["predicted_links"] > 0))
    right = np.where(under_review, solutions["candidate"] == solutions["true"], solutions["right_links"] > 0)
    solvable = (solutions["true_links"] > 0).sum()
    return tuple(
        Coverage(threshold, len(taken), float(taken.mean()), ratio(taken.sum(), solvable))
        for threshold in THRESHOLDS
        if len(taken := right[confidence >= threshold])
    )


__all__ = ["Evaluation", "evaluate"]

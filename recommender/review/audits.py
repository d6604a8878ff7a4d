"""Audits: a stratified sample of links, its answers in the store, and the precision that they give."""

import logging
import uuid
from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from index.messages import Message
from recommender.errors import ConflictError, InputError, NotFoundError
from recommender.review.queue import shown
from recommender.review.results import Audit, AuditItem, Finding, Precision
from recommender.store.decisions import ACCEPTED, AUDIT_PREFIX, REJECTED, on_links, standing
from recommender.store.schema import now, problem_keys
from recommender.store.tables import Tables
from recommender.store.transaction import Transaction

logger = logging.getLogger(__name__)

LEVEL = 0.95
MIN_PER_TENANT = 5
"""So that a small tenant gets a figure of its own, if a rough one."""
MAX_BANDS, MIN_PER_BAND = 4, 8
"""More bands of confidence gain next to nothing, and smaller ones stay empty when only a part is answered."""
LEANING = 2
"""How many links' worth of the whole sample go into each stratum's variance."""


def stratified(
    tenants: np.ndarray, confidences: np.ndarray, size: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Draw links, and return their positions, each one's band within its tenant, and the number of links in that band.

    Bands hold equally many links and get equally many draws. Favouring doubtful links would narrow the interval only
    if the confidences are right, which is what an audit is there to check.
    """
    order = np.lexsort((confidences, tenants))
    counts = np.unique(tenants, return_counts=True)[1]
    drawn = []
    for own, quota in zip(np.split(order, counts.cumsum()[:-1]), _quotas(counts, size), strict=True):
        bands = np.array_split(own, np.clip(quota // MIN_PER_BAND, 1, MAX_BANDS))
        for band, (members, draws) in enumerate(zip(bands, np.array_split(range(quota), len(bands)), strict=True)):
            drawn.append(np.broadcast_arrays(rng.choice(members, len(draws), replace=False), band, len(members)))
    positions, numbers, populations = np.concatenate(drawn, axis=1)
    return positions, numbers, populations


def estimate(populations: np.ndarray, judged: np.ndarray, right: np.ndarray) -> tuple[float | None, float, float]:
    """Return the share of right links and the ends of its interval, from each stratum's counts.

    A stratum without an answered link may be all right or all wrong.
    """
    seen = judged > 0
    if not seen.any():
        return None, 0.0, 1.0
    share, low, high = _korn_graubard(populations[seen], judged[seen], right[seen])
    unseen = float(populations[~seen].sum() / populations.sum())
    return share, low * (1 - unseen), min(high * (1 - unseen) + unseen, 1.0)


def _korn_graubard(populations: np.ndarray, judged: np.ndarray, right: np.ndarray) -> tuple[float, float, float]:
    """Return the share, and Clopper and Pearson's interval for a simple random sample of the same variance."""
    weights = populations / populations.sum()
    share = float((populations * right / judged).sum() / populations.sum())
    leverage = weights**2 * (1 - judged / populations) / judged
    if not leverage.any():
        return share, share, share
    # A small stratum without a wrong link would claim to have no variance, so each leans a little on the whole.
    own = (right + LEANING * (right.sum() + 0.5) / (judged.sum() + 1)) / (judged + LEANING)
    whole = weights @ own
    size = whole * (1 - whole) / (leverage @ (own * (1 - own)))
    hits, misses, tail = size * share, size * (1 - share), (1 - LEVEL) / 2
    low = betaincinv(hits, misses + 1, tail) if share > 0 else 0.0
    high = betaincinv(hits + 1, misses, 1 - tail) if share < 1 else 1.0
    return share, float(low), float(high)


def _quotas(counts: np.ndarray, size: int) -> np.ndarray:
    """Split `size` draws in proportion to `counts`, above a floor. Each next goes where it stands for most links."""
    quotas = np.minimum(counts, min(MIN_PER_TENANT, size // len(counts)))
    for _ in range(min(size, counts.sum()) - quotas.sum()):
        quotas[np.where(quotas < counts, counts / (quotas + 0.5), 0).argmax()] += 1
    return quotas


RIGHT, WRONG, UNSURE = "right", "wrong", "unsure"
VERDICTS = {RIGHT: ACCEPTED, WRONG: REJECTED}
ITEM_NUMBERS = 900_000
"""Items are numbered at random, so that a number tells nothing of the link or of other tenants."""


def draw(change: Transaction, history: pd.DataFrame, size: int, seed: int | None) -> str:
    """Store a sample of the inferred links of `history`, and return its id."""
    links, rng = history[history["link_status"] == "linked"], np.random.default_rng(seed)
    if links.empty:
        raise InputError("There is no inferred link to audit. Ingest a log and link it first.")
    tenants, names = pd.factorize(links["tenant_id"])
    if size < len(names):
        raise InputError(
            "{size} links cannot stand for {count} tenants. Draw more, or choose one tenant.",
            size=size,
            count=len(names),
        )
    positions, bands, populations = stratified(tenants, links["confidence"].to_numpy(), size, rng)
    numbers = 100_000 + rng.choice(ITEM_NUMBERS, len(positions), replace=False)
    audit_id = f"{AUDIT_PREFIX}{uuid.uuid4().hex[:8]}"
    rows = links.iloc[positions].rename(columns={"linked_to": "problem_id"})
    rows = rows.assign(item_id=[f"L{number}" for number in numbers], band=bands, population=populations)
    change.append("audits", rows.assign(audit_id=audit_id, order=change.revision, drawn=now(), answer=""))
    return audit_id


def read(tables: Tables, audit_id: str | None, tenants: frozenset[str] | None) -> pd.DataFrame:
    """Return the rows of these tenants in an audit, or in the latest that has any."""
    rows = tables.read("audits", audit_id=None if audit_id is None else [audit_id], tenant_id=tenants)
    if rows.empty and audit_id is not None:
        raise NotFoundError(
            "There is no audit {audit_id!r}. Check that it was drawn from this store.", audit_id=audit_id
        )
    return rows[rows["order"] == rows["order"].max()].sort_values("item_id", ignore_index=True)


def answer(
    change: Transaction,
    audit_id: str,
    answers: Mapping[str, Finding | None],
    tenants: frozenset[str] | None,
    by: str,
    replace: bool,
) -> None:
    """Store an audit's changed answers, and the decisions that follow from them.

    An answer that the audit has already is not stored again, so an old file cannot overrule a later decision.
    """
    tables = Tables(change.folder, change.manifest)
    visible = set(read(tables, audit_id, tenants)["item_id"])
    for item_id in sorted(answers.keys() - visible):
        raise NotFoundError(
            "The audit {audit_id!r} has no item {item_id!r}. Check the id.", audit_id=audit_id, item_id=item_id
        )
    rows = read(tables, audit_id, None)
    given = rows["item_id"].map({item_id: finding or "" for item_id, finding in answers.items()})
    changed = rows.assign(answer=given)[given.notna() & (given != rows["answer"])]
    if changed.empty:
        return
    if replaced := int(((rows["answer"][changed.index] != "") & (changed["answer"] != "")).sum()):
        if not replace:
            raise ConflictError("Somebody has answered this meanwhile, so your answer was not stored.")
        logger.warning(Message("Answers that replace an earlier, different one: {n:,}.", n=replaced))
    rows.loc[changed.index, "answer"] = changed["answer"]
    change.delete("audits", "audit_id", [audit_id])
    change.append("audits", rows)

    changed = changed.assign(decision_id=audit_id + "-" + changed["item_id"])
    earlier = tables.read("decisions", decision_id=changed["decision_id"])
    change.delete("decisions", "decision_id", earlier["decision_id"].unique())
    change.append("decisions", earlier.assign(undone=True))
    if (overruled := _overruled(tables, changed)).any():
        logger.warning(Message("Answers that go against a later decision, which stays: {n:,}.", n=int(overruled.sum())))
    said = changed.assign(verdict=changed["answer"].map(VERDICTS))[~overruled].dropna(subset="verdict")
    change.append("decisions", said.assign(order=change.revision, by=by, decided=now(), undone=False))


def _overruled(tables: Tables, rows: pd.DataFrame) -> np.ndarray:
    """Return which answers go against a decision that was made after the draw, and not by this audit."""
    said = on_links(standing(tables.read("decisions", key=rows["key"].unique())))
    pairs = rows[["item_id", "key", "problem_id", "answer"]].merge(said, on="key", suffixes=("", "_decided"))
    own = pairs["decision_id"].str.startswith(rows["audit_id"].iloc[0])
    same, verdict = pairs["problem_id"] == pairs["problem_id_decided"], pairs["verdict"]
    for_link, against = same & (verdict == ACCEPTED), same == (verdict == REJECTED)
    contrary = (for_link & (pairs["answer"] == WRONG)) | (against & (pairs["answer"] == RIGHT))
    return rows["item_id"].isin(pairs["item_id"][contrary & ~own & (pairs["order"] > rows["order"].iloc[0])]).to_numpy()


def describe_all(tables: Tables, tenants: frozenset[str] | None) -> list[Audit]:
    rows = tables.read("audits", tenant_id=tenants).sort_values(["order", "item_id"], ascending=[False, True])
    return [describe(tables, own.reset_index(drop=True)) for _, own in rows.groupby("audit_id", sort=False)]


def describe(tables: Tables, rows: pd.DataFrame) -> Audit:
    problems = problem_keys(rows)
    records = shown(tables, rows["key"], problems)
    items = (
        AuditItem(item_id, records[problem], records[solution], finding or None, overruled)
        for item_id, problem, solution, finding, overruled in zip(
            rows["item_id"], problems, rows["key"], rows["answer"], _overruled(tables, rows).tolist(), strict=True
        )
    )
    tenants = {str(tenant): _precision(own) for tenant, own in rows.groupby("tenant_id")}
    return Audit(rows["audit_id"][0], rows["drawn"][0].to_pydatetime(), tuple(items), _precision(rows), tenants)


def _precision(rows: pd.DataFrame) -> Precision:
    """Estimate the precision from an audit's rows.

    No stratum spans two tenants, so any tenants' rows are a whole sample of those tenants' links.
    """
    kinds = {kind or "unanswered": rows["answer"] == kind for kind in (RIGHT, WRONG, UNSURE, "")}
    strata = pd.DataFrame(kinds).groupby([rows["tenant_id"], rows["band"], rows["population"]]).sum()
    populations, right = strata.index.get_level_values("population").to_numpy(), strata[RIGHT].to_numpy()
    share, low, high = estimate(populations, right + strata[WRONG].to_numpy(), right)
    return Precision(share, low, high, int(populations.sum()), **{kind: int(strata[kind].sum()) for kind in kinds})

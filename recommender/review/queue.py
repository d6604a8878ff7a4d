"""Puts the open solutions in the order in which a person's answers mend the most links."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Self

import numpy as np
import pandas as pd

from recommender.enrich.classifier import shipped
from recommender.errors import ModelError
from recommender.linking.chains import REVIEW_FROM
from recommender.linking.labels import NONE
from recommender.linking.proposals import MAX_CONFIDENCE, ROUTINE_FROM
from recommender.logs.log import PROBLEM, SOLUTION
from recommender.review.results import Candidate, Evidence, Question, Questions, Record
from recommender.store.access import Access
from recommender.store.decisions import ACCEPTED, AUDIT_PREFIX, REJECTED, latest, on_links, standing
from recommender.store.history import rows_of
from recommender.store.manifest import read_manifest
from recommender.store.schema import EVIDENCE, TIMES, among, problem_keys
from recommender.store.snapshot import Snapshot
from recommender.store.tables import OutdatedError, Tables
from rerank.linkage import storage
from rerank.linkage.linker import Linker
from rerank.records import ROUTINE


def shown(tables: Tables, *keys: pd.Series) -> dict[str, Record]:
    columns = ["key", "tenant_id", "record_id", "datetime", "text", "funcloc"]
    rows = tables.read("records", columns, key=pd.concat(keys).unique())
    return {
        key: Record(tenant, record_id, time.to_pydatetime(), text, funcloc)
        for key, tenant, record_id, time, text, funcloc in rows.itertuples(index=False)
    }


def stored_linker(tables: Tables) -> Linker:
    """Load the store's fitted linker. A refit removes the previous one's file, and then the read must start again."""
    try:
        return storage.load(tables.folder / tables.manifest.evidence)
    except ModelError as error:
        if read_manifest(tables.folder).evidence != tables.manifest.evidence:
            raise OutdatedError(tables.folder) from error
        raise


SHOWN = 5
"""The candidates of a question. A person can read that many, and a sixth is hardly ever the right one."""
NEARLY_CERTAIN = 0.9
LEAST_REST = 1e-6
"""Probabilities are stored in single precision, so what they leave of one is not known more finely."""

ROUTINE_DOUBT = 0.8
"""Time and place can carry a link whose text is routine work. Its wording takes up to this share of its probability."""

TABLES = ("records", "candidates", "links")
"""Those that a `Queue` is read from."""


@dataclass(frozen=True)
class Queue:
    """What the last run left open. Decisions are laid over it at each call, so it is read once a run."""

    records: pd.DataFrame
    """The problems and solutions by `key`, each with a number for its `chain` and the `confidence` of its link.

    `routine` is the probability that a solution with a link is routine work, by its wording alone.
    """
    pairs: pd.DataFrame
    """The rows of a `solution` and a `problem`, its `chain`, the `probability`, `if_taken` and the evidence."""

    @classmethod
    def read(cls, tables: Tables) -> Self:
        records = tables.read("records", ["key", "tenant_id", "type", "chain_id"], type=[PROBLEM, SOLUTION])
        records = records.sort_values("key", ignore_index=True)
        chains = records.groupby(["tenant_id", "chain_id"]).ngroup().to_numpy()
        stored = tables.read(
            "candidates", ["key", "tenant_id", "problem_id", "state", "probability", "retained", *EVIDENCE]
        )
        solutions, problems = rows_of(records, stored["key"], SOLUTION), rows_of(records, problem_keys(stored), PROBLEM)
        settled = np.isin(chains, chains[records["type"] == PROBLEM])
        pairs = _shown_evidence(stored).assign(solution=solutions, problem=problems, chain=chains[problems])
        pairs = pairs.assign(probability=stored["probability"], if_taken=stored["probability"] * stored["retained"])
        pairs = pairs[(solutions != NONE) & (problems != NONE) & ~settled[solutions]]

        records = records.set_index("key")[["tenant_id"]].assign(chain=chains)
        confidences = tables.read("links", ["key", "confidence"]).set_index("key")["confidence"]
        texts = tables.read("records", ["key", "text"], type=[SOLUTION]).set_index("key")["text"]
        texts = texts[confidences.reindex(texts.index) >= REVIEW_FROM]
        routine = pd.Series(shipped().roles(texts)[:, ROUTINE], texts.index)
        return cls(records.assign(confidence=confidences, routine=routine).fillna(0.0), _best(pairs))

    def ask(
        self,
        tables: Tables,
        tenants: frozenset[str] | None,
        count: int,
        skip: Collection[Sequence[str]],
        least_candidates: int = 1,
    ) -> Questions:
        decisions, threshold = tables.read("decisions", tenant_id=tenants), tables.manifest.settings.threshold
        said = on_links(standing(decisions))
        # An audit says that a link is wrong, but not which one is right.
        is_finding = said["decision_id"].str.startswith(AUDIT_PREFIX) & (said["verdict"] == REJECTED)
        findings, said = said[is_finding], said[~is_finding]
        news = said[(said["verdict"] == ACCEPTED) & tables.manifest.unseen(said)]
        pairs = self.pairs.assign(probability=self._probabilities(taken=self._chains(problem_keys(news))))
        pairs = pairs[~self._refuted(pairs, findings)]

        probabilities = pairs.groupby("solution")["probability"].agg(anything="sum", best="max", candidates="size")
        waiting = self.records.reset_index().join(probabilities).fillna(0.0)
        waiting = waiting.assign(audited=among(waiting["key"], findings["key"]))
        waiting = waiting[waiting["candidates"] >= np.where(waiting["audited"], least_candidates, 1)]
        waiting = waiting[~waiting["chain"].isin(self._chains(said["key"]))]
        waiting = waiting if tenants is None else waiting[waiting["tenant_id"].isin(tenants)]
        # The solutions of one chain follow the surest of them, so one answer moves them all.
        waiting = _descending(waiting, "best").drop_duplicates("chain")
        kept = 1 - ROUTINE_DOUBT * waiting["routine"] * (waiting["best"] >= threshold)
        gain = expected_gain(
            kept * waiting["anything"], kept * waiting["best"], threshold, waiting["best"] >= threshold
        )
        waiting = waiting.assign(gain=gain + waiting["audited"])

        skipped = self._chains(pd.Series(["\n".join(key) for key in skip], dtype="str"))
        asked = _descending(waiting[~waiting["chain"].isin(skipped)], "gain").head(count)
        asked = asked.assign(seen=latest(decisions, asked["key"]))
        doubtful = (kept * waiting["best"] < NEARLY_CERTAIN) & (1 - waiting["anything"] < NEARLY_CERTAIN)
        questions = self._questions(tables, asked, pairs[pairs["solution"].isin(asked.index)])
        return Questions(questions, len(waiting), int((doubtful | waiting["audited"]).sum()))

    def _refuted(self, pairs: pd.DataFrame, findings: pd.DataFrame) -> np.ndarray:
        """Return which pairs join a solution to the chain that an audit has found wrong for it."""
        chains = problem_keys(findings).map(self.records["chain"])
        wrong = pd.MultiIndex.from_arrays([self.records.index.get_indexer(pd.Index(findings["key"])), chains])
        return pd.MultiIndex.from_frame(pairs[["solution", "chain"]]).isin(wrong)

    def _chains(self, keys: pd.Series) -> np.ndarray:
        rows = self.records.index.get_indexer(pd.Index(keys))
        return self.records["chain"].to_numpy()[rows[rows != NONE]]

    def _probabilities(self, taken: np.ndarray) -> pd.Series:
        """Return each pair's probability once the chains in `taken` have a fix, which makes them worse candidates.

        This is one step of the decoding that the next run will do in full.
        """
        solutions, before = self.pairs["solution"].to_numpy(), self.pairs["probability"]
        after = before.mask(self.pairs["chain"].isin(taken), self.pairs["if_taken"])
        return after / np.maximum(1 - np.bincount(solutions, before - after), LEAST_REST)[solutions]

    def _questions(self, tables: Tables, asked: pd.DataFrame, pairs: pd.DataFrame) -> tuple[Question, ...]:
        pairs, keys = _descending(pairs, "probability"), self.records.index
        pairs = pairs.assign(key=keys[pairs["solution"]], problem_key=keys[pairs["problem"]])
        records = shown(tables, asked["key"], pairs["problem_key"])
        candidates: dict[str, list[Candidate]] = {}
        for pair in pairs.to_dict("records"):
            candidates.setdefault(pair["key"], []).append(_candidate(pair, records))
        reached = [asked["confidence"] >= least for least in (tables.manifest.settings.threshold, REVIEW_FROM)]
        statuses = np.select(reached, ["linked", "review"], "unlinked").tolist()
        routine = reached[0] & (asked["routine"] >= ROUTINE_FROM)
        causes = np.select([asked["audited"], routine], ["audit", "routine"], "doubt").tolist()
        return tuple(
            Question(records[key], status, tuple(candidates.get(key, ())), cause, seen)
            for key, status, cause, seen in zip(asked["key"], statuses, causes, asked["seen"], strict=True)
        )


def current_queue(access: Access, snapshot: Snapshot) -> Queue:
    """Return the queue for this state of a store. All its views share it."""
    pins = snapshot.manifest.tables
    state = tuple(pins[table].stamp if table in pins else "" for table in TABLES)
    return access.kept("queue", state, lambda: Queue.read(snapshot.tables))


def expected_gain(anything: pd.Series, best: pd.Series, threshold: float, linked: pd.Series) -> pd.Series:
    """Return what an answer adds to link F1, up to a factor, given how likely any shown candidate is, and the best.

    A threshold says that a right link is worth 1 - threshold, and that a wrong one costs the threshold. An answer
    leaves a right link or none, in place of the inferred one.
    """
    return anything * (1 - threshold) - (best - threshold) * linked


def _shown_evidence(stored: pd.DataFrame) -> pd.DataFrame:
    """Return the fields of `Evidence`, for the state in which each solution most likely found its problem."""
    time = stored[list(TIMES)].to_numpy()[np.arange(len(stored)), stored["state"]]
    text = stored["text"] + stored["chain"] * (stored["state"] > 0) + stored["solution"]
    return stored[["place", "citation", "reranker"]].assign(time=time, text=text)


def _best(pairs: pd.DataFrame) -> pd.DataFrame:
    """Return each solution's `SHOWN` likeliest candidates, with the probabilities of one chain summed.

    A decision is about a problem's whole chain, so its likeliest problem stands for it.
    """
    pairs = _descending(pairs, "probability").astype({"probability": float})
    alike = pairs.groupby(["solution", "chain"], sort=False)
    pooled = pairs.assign(**alike[["probability", "if_taken"]].transform("sum"))[alike.cumcount() == 0]
    return _descending(pooled, "probability").groupby("solution").head(SHOWN).reset_index(drop=True)


def _descending(rows: pd.DataFrame, column: str) -> pd.DataFrame:
    return rows.sort_values(column, ascending=False, kind="stable")


def _candidate(pair: dict[Any, Any], records: dict[str, Record]) -> Candidate:
    solution, problem = records[pair["key"]], records[pair["problem_key"]]
    delay = (solution.datetime - problem.datetime) / timedelta(hours=1)
    evidence = Evidence(**{name: pair[name] for name in ("time", "place", "text", "citation", "reranker")})
    return Candidate(problem, min(pair["probability"], MAX_CONFIDENCE), delay, evidence)

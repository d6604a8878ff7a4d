"""Puts the open solutions in the order in which a person's answers mend the most links."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Self

import numpy as np
import pandas as pd

from recommender.errors import ModelError
from recommender.linking.chains import REVIEW_FROM
from recommender.linking.labels import NONE
from recommender.linking.proposals import MAX_CONFIDENCE
from recommender.logs.log import NO_PROBLEM, PROBLEM, SOLUTION
from recommender.review.results import Candidate, Evidence, Question, Questions, Record
from recommender.store.decisions import ACCEPTED, standing
from recommender.store.history import rows_of
from recommender.store.manifest import read_manifest
from recommender.store.schema import EVIDENCE, TIMES, problem_keys
from recommender.store.tables import OutdatedError, Tables
from rerank.linkage import storage
from rerank.linkage.linker import Linker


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

TABLES = ("records", "candidates", "links")
"""Those that a `Queue` is read from."""


@dataclass(frozen=True)
class Queue:
    """What the last run left open. Decisions are laid over it at each call, so it is read once a run."""

    records: pd.DataFrame
    """The problems and solutions by `key`, each with a number for its `chain` and the `confidence` of its link."""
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
        return cls(records.assign(confidence=confidences.reindex(records.index, fill_value=0.0)), _best(pairs))

    def ask(
        self, tables: Tables, tenants: frozenset[str] | None, count: int, skip: Collection[Sequence[str]]
    ) -> Questions:
        said, threshold = standing(tables.read("decisions", tenant_id=tenants)), tables.manifest.settings.threshold
        said = said[(said["problem_id"] != "") | said["verdict"].isin([NO_PROBLEM, "routine"])]
        news = said[(said["verdict"] == ACCEPTED) & tables.manifest.unseen(said)]
        pairs = self.pairs.assign(probability=self._probabilities(taken=self._chains(problem_keys(news))))

        probabilities = pairs.groupby("solution")["probability"].agg(anything="sum", best="max")
        waiting = self.records.reset_index().join(probabilities, how="inner")
        waiting = waiting[~waiting["chain"].isin(self._chains(said["key"]))]
        waiting = waiting if tenants is None else waiting[waiting["tenant_id"].isin(tenants)]
        # The solutions of one chain follow the surest of them, so one answer moves them all.
        waiting = _descending(waiting, "best").drop_duplicates("chain")
        waiting = waiting.assign(gain=expected_gain(waiting["anything"], waiting["best"], threshold))

        skipped = self._chains(pd.Series(["\n".join(key) for key in skip], dtype="str"))
        asked = _descending(waiting[~waiting["chain"].isin(skipped)], "gain").head(count)
        doubtful = (waiting["best"] < NEARLY_CERTAIN) & (1 - waiting["anything"] < NEARLY_CERTAIN)
        questions = self._questions(tables, asked, pairs[pairs["solution"].isin(asked.index)])
        return Questions(questions, len(waiting), int(doubtful.sum()))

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
        records = shown(tables, pairs["key"], pairs["problem_key"])
        candidates: dict[str, list[Candidate]] = {}
        for pair in pairs.to_dict("records"):
            candidates.setdefault(pair["key"], []).append(_candidate(pair, records))
        reached = [asked["confidence"] >= least for least in (tables.manifest.settings.threshold, REVIEW_FROM)]
        statuses = np.select(reached, ["linked", "review"], "unlinked").tolist()
        return tuple(
            Question(records[key], status, tuple(candidates[key]))
            for key, status in zip(asked["key"], statuses, strict=True)
        )


def expected_gain(anything: pd.Series, best: pd.Series, threshold: float) -> pd.Series:
    """Return what an answer adds to link F1, up to a factor, given how likely any shown candidate is, and the best.

    A threshold says that a right link is worth 1 - threshold, and that a wrong one costs the threshold. An answer
    leaves a right link or none, in place of the inferred one.
    """
    return anything * (1 - threshold) - (best - threshold).clip(lower=0)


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

"""From a store's tables to the arrays that are searched. Only new and changed records are read word by word."""

import json
from collections.abc import Iterable
from dataclasses import replace
from functools import cache, cached_property, lru_cache
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from index.models import ENCODER
from index.postings import Postings, Spelling, Strings, bare, packed, terms
from recommender.cases.corpus import (
    INFERRED,
    KINDS,
    KNOWN,
    MAX_STEPS,
    NO_LINK,
    PROBLEM,
    REPAIR,
    ROUTINE,
    SOLUTION,
    Cases,
    Corpus,
    MarkCounts,
    without,
)
from recommender.cases.equipment import Placed, find_equipment, first_tag, placing_rows
from recommender.cases.recurrence import find_recurrences
from recommender.cases.report import as_column
from recommender.cases.states import case_numbers
from recommender.kinds import ROLES, STATES, Role
from recommender.linking.events import hosts
from recommender.logs.log import keys

if TYPE_CHECKING:
    from recommender.store.snapshot import Snapshot

MEANINGLESS = ("", "qzx wvk jhg")
"""An encoder puts nonsense near these, and with it the trade words that it never saw, which then all look alike."""
FINALITY: tuple[Role, ...] = ("routine", "confirmation", "checked", "waiting", "temporary", "repair")
"""How much a step does to end a problem, from least to most. A confirmation only tells that another step did."""
VECTORS_AT_ONCE = 20_000
LARGE = 500_000
"""The history of more records is not kept while the recurring faults are found. Each takes a gigabyte."""
SURE = 0.9
"""Among steps of one role, one with a link of this confidence goes before a later, doubtful one."""
MIN_ID_LENGTH = 5
"""A shorter id is not searched for, since it would answer to every "pump 2" and "180 bar"."""


class Builder:
    """Reads each of a snapshot's tables at most once, and only if it is needed."""

    def __init__(self, snapshot: "Snapshot") -> None:
        self._snapshot = snapshot

    @cached_property
    def _history(self) -> pd.DataFrame:
        return self._snapshot.history()

    @cached_property
    def _keys(self) -> pd.Index:
        return _keys(self._history["tenant_id"], self._history["record_id"])

    def corpus(self, old: Corpus | None) -> Corpus:
        history = self._history
        before = np.full(len(history), -1) if old is None else self._unchanged(old)
        fresh = before < 0
        new = history[fresh]
        rows = np.where(fresh, (0 if old is None else len(old)) + np.cumsum(fresh) - 1, before)

        def extended(name: str, added: Postings) -> Postings:
            return added if old is None else getattr(old, name).joined(added, rows)

        of_text, texts, funclocs = lru_cache(2**16)(terms), new["text"].tolist(), new["funcloc"].tolist()
        words = Postings.of(map(of_text, texts))
        worded = (map(words.names.__getitem__, words.of_text(row).tolist()) for row in range(len(words)))
        numbers = zip(new["record_id"].tolist(), new["reference"].tolist(), strict=True)
        held = zip(worded, map(of_text, funclocs), map(_own_numbers, numbers), strict=True)
        searched = extended("terms", Postings.of(map(chain.from_iterable, held)))
        pack = cache(packed)
        paths = zip(map(pack, funclocs), map(pack, new["funcloc_path"].tolist()), strict=True)
        logged = extended("paths", Postings.of(["\t".join(path)] for path in paths))
        tags = np.array([*([] if old is None else old.tags.tolist()), *map(first_tag, texts)], object)[rows].tolist()
        tenants, tenant_names = pd.factorize(history["tenant_id"])
        equipment, equipment_names = _equipment(tenants, history["funcloc"], logged, tags)
        void = self._void() if old is None or fresh.all() else old.void
        return Corpus(
            tenant_names=Strings.of(tenant_names.tolist()),
            tenants=tenants,
            ids=Strings.of(history["record_id"]),
            revisions=history["revision"].to_numpy(np.int64),
            kinds=_places(KINDS, history["type"]),
            times=history["datetime"].to_numpy("datetime64[s]"),
            texts=Strings.of(history["text"]),
            funclocs=Strings.of(history["funcloc"]),
            crafts=Strings.of(history["craft"]),
            words=extended("words", words),
            terms=searched,
            spelling=Spelling.of(searched.names),
            paths=logged,
            tags=Strings.of(tags),
            equipment=equipment,
            equipment_names=equipment_names,
            vectors=self._vectors(old, before, void),
            void=void,
        )

    def cases(self, corpus: Corpus) -> Cases:
        cases = self._cases_apart(corpus)
        if len(corpus) > LARGE:
            del self._history, self._keys
            self._snapshot.drop_history()
        faults, relapses = find_recurrences(corpus, cases, self._snapshot.manifest.encoder == ENCODER)
        return replace(cases, faults=faults, relapses=relapses)

    def _cases_apart(self, corpus: Corpus) -> Cases:
        """Return the cases as if no fault had come back."""
        history, is_solution = self._history, corpus.kinds == SOLUTION
        problems = np.where(is_solution, self._rows("linked_to"), -1)
        confidences = pd.to_numeric(history["confidence"]).to_numpy(float, na_value=np.nan)
        events = self._keys.get_indexer(pd.Index(history["event"]))
        roles = np.where(history["role"] == "", REPAIR, _places(ROLES, history["role"]))
        is_step = is_solution & (roles != ROUTINE)
        chains = pd.factorize(_keys(history["tenant_id"], history["chain_id"]))[0]
        # Reports of one event are one case, unless each has a repair of its own.
        joined = case_numbers(chains, hosts(events, settled=np.isin(chains, chains[is_step & (roles == REPAIR)])))
        numbers = _case_numbers(joined, is_step, corpus.kinds == PROBLEM)
        members = np.lexsort((is_solution, numbers))
        starts = np.searchsorted(numbers[members], np.arange(numbers.max(initial=-1) + 2))
        ranks = np.array([FINALITY.index(role) for role in ROLES])[roles]
        finality = (is_step * (2 * ranks + ~(confidences < SURE))).astype(np.int8)
        last = np.lexsort((finality, numbers))[starts[1:] - 1]
        endings = np.where(is_step[last], last, -1)[numbers]
        return Cases(
            chain_ids=Strings.of(history["chain_id"]),
            numbers=numbers,
            members=members,
            starts=starts,
            events=events,
            problems=problems,
            links=np.select([problems < 0, history["link_status"] == "linked"], [NO_LINK, INFERRED], KNOWN),
            confidences=confidences,
            roles=roles,
            finality=finality,
            endings=endings,
            fixes=self._fixes(endings, repaired=roles[endings] == REPAIR),
            placed_by=placing_rows(corpus, numbers, members[starts[:-1]])[numbers],
            states=_places(STATES, history["state"]),
            to_review=history["to_review"].to_numpy(bool),
            faults=events,
            relapses=events,
        )

    def marks(self, corpus: Corpus) -> MarkCounts:
        if (marks := self._snapshot.marks()).empty:
            return MarkCounts(np.zeros(len(corpus), np.int32), np.zeros(len(corpus), bool))
        marked = _keys(marks["tenant_id"], marks["solution_id"]).get_indexer(_keys_of(corpus))
        helped, discouraged = marks["helped"].to_numpy(np.int32), marks["discouraged"].to_numpy(bool)
        return MarkCounts(np.append(helped, np.int32(0))[marked], np.append(discouraged, False)[marked])

    def _rows(self, column: str) -> np.ndarray:
        """Return for each record the row of the record that `column` names, or -1."""
        rows, named = np.full(len(self._history), -1), self._history[column].fillna("") != ""
        rows[named] = self._keys.get_indexer(_keys(self._history["tenant_id"][named], self._history[column][named]))
        return rows

    def _fixes(self, endings: np.ndarray, repaired: np.ndarray) -> np.ndarray:
        said = self._history.loc[self._history["also_closes"] != "", ["tenant_id", "also_closes"]]
        ids, fixes = said["also_closes"].map(json.loads).explode(), endings.copy()
        closed = self._keys.get_indexer(_keys(said["tenant_id"][ids.index], ids))
        unrepaired = ~(repaired & (endings >= 0))[closed]
        fixes[closed[unrepaired]] = ids.index[unrepaired]
        return fixes

    def _unchanged(self, old: Corpus) -> np.ndarray:
        """Return each record's row in the old corpus, or -1 if it is new or has changed."""
        before = _keys_of(old).get_indexer(self._keys)
        same = np.append(old.revisions, -1)[before] == self._history["revision"].to_numpy()
        # A store that was restored from a backup gives out its revisions a second time.
        for column, name in ((old.texts, "text"), (old.funclocs, "funcloc")):
            same &= as_column(column).reindex(before).array == self._history[name].array
        return np.where(same, before, -1)

    def _void(self) -> np.ndarray:
        encoder = self._snapshot.encoder()
        return np.linalg.qr(np.concatenate([encoder.encode([text]) for text in MEANINGLESS]).T)[0].T

    def _vectors(self, old: Corpus | None, before: np.ndarray, void: np.ndarray) -> np.ndarray:
        fresh = before < 0
        if old is None or fresh.all():
            vectors = np.zeros((len(before), void.shape[1]), np.float16)
        else:
            vectors = old.vectors.take(before, axis=0)
        if fresh.any():
            names, found = self._snapshot.vectors(after=int(self._history["revision"][fresh].min()) - 1)
            rows = _keys(names["tenant_id"], names["record_id"]).get_indexer(self._keys[fresh])
            for some in np.array_split(np.c_[np.flatnonzero(fresh), rows], len(rows) // VECTORS_AT_ONCE + 1):
                vectors[some[:, 0]] = without(void, found[some[:, 1]].astype(np.float32))
        return vectors


def _places(names: tuple[str, ...], column: pd.Series) -> np.ndarray:
    return pd.Index(names).get_indexer(pd.Index(column)).astype(np.int8)


def _own_numbers(numbers: Iterable[str]) -> list[str]:
    return [bare(number) for number in numbers if len(number) >= MIN_ID_LENGTH and not number.isalpha()]


def _equipment(tenants: np.ndarray, funclocs: pd.Series, logged: Postings, tags: list[str]) -> tuple[Postings, Strings]:
    paths = pd.array([term.partition("\t")[2] for term in logged.names], "str").take(logged.terms)
    placed = pd.DataFrame({"tenant": tenants, "funcloc": funclocs.array, "path": paths, "tag": pd.array(tags, "str")})
    groups = placed.groupby(list(placed), sort=False)
    found = find_equipment(dict(zip(map(Placed._make, (sizes := groups.size()).index), sizes, strict=True)))
    distinct, kinds = Postings.of([path] for path, _ in found), groups.ngroup().to_numpy()
    names = pd.array([name for _, name in found], "str").take(kinds)
    return Postings(distinct.vocabulary, distinct.terms[kinds], np.arange(len(kinds) + 1, dtype=np.int32)), Strings.of(
        names
    )


def _case_numbers(joined: np.ndarray, is_step: np.ndarray, is_problem: np.ndarray) -> np.ndarray:
    """Return the numbers of chains and events, with a number of its own for each record that is no part of a case."""
    later_steps = pd.Series(is_step[::-1]).groupby(joined[::-1]).cumsum().to_numpy()[::-1]
    belongs = is_problem | (is_step & (later_steps <= MAX_STEPS))
    return pd.factorize(np.where(belongs, joined, -1 - np.arange(len(joined))))[0]


def _keys(tenants: pd.Series, ids: pd.Series) -> pd.Index:
    return pd.Index(keys(tenants.astype("str"), ids.astype("str")))


def _keys_of(corpus: Corpus) -> pd.Index:
    return _keys(as_column(corpus.tenant_names).take(corpus.tenants).reset_index(drop=True), as_column(corpus.ids))

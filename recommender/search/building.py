"""From a store's tables to the arrays that are searched. Only new and changed records are read word by word."""

import json
from collections.abc import Iterable
from functools import cache, cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow as pa

from index.lexical import equipment
from index.postings import Postings, Strings
from index.spelling import Spelling
from recommender.duplicates.events import hosts
from recommender.enrich.kinds import ROLES, STATES
from recommender.logs.keys import keys
from recommender.logs.log import REJECTED_COLUMN
from recommender.search.corpus import (
    INFERRED,
    KINDS,
    KNOWN,
    NO_LINK,
    PROBLEM,
    SOLUTION,
    Chains,
    Corpus,
    Marks,
    timeline_keys,
    without,
)
from recommender.search.endings import find_endings
from recommender.search.terms import funcloc_terms, packed, terms

if TYPE_CHECKING:
    from recommender.store.snapshot import Snapshot

MEANINGLESS = ("", "qzx wvk jhg")
"""An encoder puts nonsense near these, and with it the trade words that it never saw, which then all look alike."""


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

        def extended(name: str, held: Iterable[Iterable[str]]) -> Postings:
            return Postings.of(held) if old is None else getattr(old, name).joined(Postings.of(held), rows)

        words = extended("words", map(cache(terms), new["text"].tolist()))
        places = extended("places", zip(map(cache(packed), new["funcloc_path"].tolist()), strict=True))
        tags = np.array([equipment(text).encode() for text in new["text"].tolist()], "S10")
        tags = tags if old is None else np.concatenate([old.tags, tags])[rows]
        tenants, tenant_names = pd.factorize(history["tenant_id"])
        kinds = _places(KINDS, history["type"])
        times = history["datetime"].to_numpy("datetime64[s]")
        numbers = _equipment(tenants, places, tags)
        problems = np.flatnonzero((kinds == PROBLEM) & (numbers >= 0))
        void = self._void() if old is None or fresh.all() else old.void
        vectors = self._vectors(old, before, void)
        return Corpus(
            tenant_names=Strings.of(tenant_names.tolist()),
            tenants=tenants,
            ids=Strings.of(history["record_id"]),
            revisions=history["revision"].to_numpy(np.int64),
            kinds=kinds,
            times=times,
            texts=Strings.of(history["text"]),
            funclocs=Strings.of(history["funcloc"]),
            words=words,
            spelling=Spelling.of(words.names),
            codes=extended("codes", map(funcloc_terms, new["funcloc"].tolist())),
            places=places,
            tags=tags,
            vectors=vectors,
            void=void,
            equipment=numbers,
            timeline=problems[np.argsort(timeline_keys(numbers[problems], times[problems]), kind="stable")],
        )

    def chains(self, corpus: Corpus) -> Chains:
        history = self._history
        solutions, status = np.flatnonzero(corpus.kinds == SOLUTION), history["link_status"]
        problems = np.where(corpus.kinds == SOLUTION, self._rows("linked_to"), -1)
        confidences = pd.to_numeric(history["confidence"]).to_numpy(float, na_value=np.nan)
        events = self._keys.get_indexer(pd.Index(history["event"]))
        numbers, names = pd.factorize(_keys(history["tenant_id"], history["chain_id"]))
        numbers = numbers[hosts(events, settled=np.isin(numbers, numbers[solutions]) | self._rejected())]
        solutions = solutions[np.argsort(numbers[solutions], kind="stable")]
        starts = np.searchsorted(numbers[solutions], np.arange(len(names) + 1))
        roles = np.where(history["role"] == "", ROLES.index("repair"), _places(ROLES, history["role"]))
        return Chains(
            ids=Strings.of(history["chain_id"]),
            numbers=numbers,
            events=events,
            solutions=solutions,
            starts=starts,
            endings=find_endings(solutions, starts, roles, confidences),
            problems=problems,
            links=np.select([problems < 0, status == "linked"], [NO_LINK, INFERRED], KNOWN).astype(np.int8),
            confidences=confidences,
            roles=roles,
            states=_places(STATES, history["state"]),
            to_review=history["to_review"].to_numpy(bool),
        )

    def marks(self, corpus: Corpus) -> Marks:
        marks = self._snapshot.marks()
        marked = _keys(marks["tenant_id"], marks["solution_id"]).get_indexer(_keys_of(corpus))
        helped, discouraged = marks["helped"].to_numpy(np.int32), marks["discouraged"].to_numpy(bool)
        return Marks(np.append(helped, np.int32(0))[marked], np.append(discouraged, False)[marked])

    def _rows(self, column: str) -> np.ndarray:
        """The row of the record that a column names, or -1."""
        rows, named = np.full(len(self._history), -1), self._history[column].fillna("") != ""
        rows[named] = self._keys.get_indexer(_keys(self._history["tenant_id"][named], self._history[column][named]))
        return rows

    def _rejected(self) -> np.ndarray:
        """Which problems a person has rejected for some solution."""
        said = self._history.loc[self._history[REJECTED_COLUMN] != "", ["tenant_id", REJECTED_COLUMN]]
        ids = said[REJECTED_COLUMN].map(json.loads).explode()
        return self._keys.isin(_keys(said["tenant_id"][ids.index], ids))

    def _unchanged(self, old: Corpus) -> np.ndarray:
        """Each record's row in the old corpus, or -1 if it is new or has changed."""
        before = _keys_of(old).get_indexer(self._keys)
        same = np.append(old.revisions, -1)[before] == self._history["revision"].to_numpy()
        # A store that was restored from a backup gives out its revisions a second time.
        same &= _column(old.texts).reindex(before).array == self._history["text"].array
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
            vectors[fresh] = without(void, found[rows])
        return vectors


def _places(names: tuple[str, ...], column: pd.Series) -> np.ndarray:
    return pd.Index(names).get_indexer(pd.Index(column)).astype(np.int8)


def _equipment(tenants: np.ndarray, places: Postings, tags: np.ndarray) -> np.ndarray:
    placed = places.terms != places.numbers.get("", -1)
    within = places.terms.astype(np.int64)
    within[~placed] = len(places.names) + np.unique(tags[~placed], return_inverse=True)[1]
    return np.where(placed | (tags != b""), pd.factorize(tenants.astype(np.int64) << 32 | within)[0], -1)


def _keys(tenants: pd.Series, ids: pd.Series) -> pd.Index:
    return pd.Index(keys(tenants.astype("str"), ids.astype("str")))


def _keys_of(corpus: Corpus) -> pd.Index:
    return _keys(_column(corpus.tenant_names).take(corpus.tenants).reset_index(drop=True), _column(corpus.ids))


def _column(strings: Strings) -> pd.Series:
    buffers = pa.py_buffer(strings.starts), pa.py_buffer(strings.data)
    return pd.Series(pa.LargeStringArray.from_buffers(len(strings), *buffers), dtype="str")

"""Tokenizers. A unigram one is saved apart from its vocabulary, and loads only the pieces that its texts hold.

A multilingual vocabulary takes a second and 300 MB to load, and a log uses a twentieth of it. Pieces that stand in
none of its words cannot change how they are cut.
"""

import json
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from safetensors.numpy import load_file, save
from tokenizers import Tokenizer
from tokenizers.models import Unigram

WORD_START = "▁"

_BASE = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Pieces:
    letters: np.ndarray
    """The code points of all the pieces, in the order of their ids."""
    bounds: np.ndarray
    scores: np.ndarray
    hashes: np.ndarray
    """Sorted."""
    owners: np.ndarray
    """The id that has each hash."""
    fixed: np.ndarray
    """The ids that every vocabulary starts with: the special ones, and the rarest, which scores an unknown letter."""
    unknown: np.ndarray
    longest: np.ndarray

    @classmethod
    def of(cls, tokenizer: dict[str, Any], template: list[int]) -> Self | None:
        """Read the pieces from a tokenizer's JSON, or None if it does not suit. It puts `template` around texts."""
        model, added = tokenizer["model"], [token["id"] for token in tokenizer["added_tokens"]]
        if model["type"] != "Unigram" or model["byte_fallback"] or model["unk_id"] is None:
            return None
        pieces, scores = zip(*model["vocab"], strict=True)
        across_words = any(" " in piece or WORD_START in piece[1:] for piece in pieces)
        if across_words or not tokenizer["pre_tokenizer"] or max(added, default=0) >= len(pieces):
            return None
        letters, lengths = _letters("".join(pieces)), np.array([len(piece) for piece in pieces])
        bounds, hashes = np.r_[0, lengths.cumsum()], np.zeros(len(pieces), np.uint64)
        for place in range(lengths.max()):
            longer = lengths > place
            hashes[longer] = hashes[longer] * _BASE + letters[bounds[:-1][longer] + place]
        hashes, owners = np.unique(hashes, return_index=True)
        if len(hashes) < len(pieces):
            return None
        fixed = np.union1d(np.arange(max([*template, model["unk_id"]]) + 1), [*added, np.argmin(scores)])
        return cls(
            letters, bounds, np.array(scores), hashes, owners, fixed, np.array(model["unk_id"]), np.array(lengths.max())
        )

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(**load_file(path))

    def save(self, path: Path) -> None:
        path.write_bytes(save(vars(self)))

    def needed(self, text: str) -> np.ndarray:
        """Return the fixed ids, and then those of the other pieces that stand in the text."""
        letters, found = _letters(text), np.zeros(len(self.scores), bool)
        hashes = np.zeros(len(letters) + 1, np.uint64)
        for place in range(min(int(self.longest), len(letters))):
            hashes = hashes[:-1] * _BASE + letters[place:]
            ordered = np.sort(hashes)
            at = np.minimum(np.searchsorted(self.hashes, ordered), len(self.hashes) - 1)
            found[self.owners[at[self.hashes[at] == ordered]]] = True
        found[self.fixed] = False
        return np.r_[self.fixed, np.flatnonzero(found)]

    def vocabulary(self, ids: np.ndarray) -> list[tuple[str, float]]:
        lengths = self.bounds[ids + 1] - self.bounds[ids]
        ends = lengths.cumsum()
        at = np.repeat(self.bounds[ids] - (ends - lengths), lengths) + np.arange(lengths.sum())
        text = self.letters[at].tobytes().decode("utf-32-le")
        pieces = (text[end - length : end] for end, length in zip(ends.tolist(), lengths.tolist(), strict=True))
        return list(zip(pieces, self.scores[ids].tolist(), strict=True))


def _letters(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le"), np.uint32)


TOKENIZER_FILE, PIECES_FILE, SETTINGS_FILE = "tokenizer.json", "pieces.safetensors", "tokens.json"

Texts = Sequence[str] | Sequence[tuple[str, str]]


class Encoded(NamedTuple):
    ids: list[int]
    type_ids: list[int]


@dataclass(frozen=True)
class Tokens:
    """A tokenizer that cuts at `limit` and does not pad."""

    _tokenizer: Tokenizer
    limit: int
    cls_id: int
    sep_id: int
    _pieces: Pieces | None = None
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def __post_init__(self) -> None:
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(self.limit)

    @classmethod
    def of(cls, tokenizer: Any, limit: int) -> Self:
        """Copy a fast tokenizer of the transformers library."""
        own = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
        return cls(own, limit, tokenizer.cls_token_id, tokenizer.sep_token_id)

    @classmethod
    def load(cls, folder: Path) -> Self:
        pieces = Pieces.load(folder / PIECES_FILE) if (folder / PIECES_FILE).exists() else None
        settings = json.loads((folder / SETTINGS_FILE).read_bytes())
        return cls(Tokenizer.from_file(str(folder / TOKENIZER_FILE)), **settings, _pieces=pieces)

    def save(self, folder: Path) -> None:
        description = json.loads(self._tokenizer.to_str())
        if pieces := Pieces.of(description, self._tokenizer.encode("", "").ids):
            pieces.save(folder / PIECES_FILE)
            description["model"]["vocab"] = pieces.vocabulary(pieces.fixed)
            for token in description["added_tokens"]:
                token["id"] = pieces.fixed.tolist().index(token["id"])
        (folder / TOKENIZER_FILE).write_text(json.dumps(description))
        settings = {"limit": self.limit, "cls_id": self.cls_id, "sep_id": self.sep_id}
        (folder / SETTINGS_FILE).write_text(json.dumps(settings))

    def encode(self, texts: Texts, *, special: bool = True) -> list[Encoded]:
        with self._lock:
            ids = self._narrow(self._pieces, texts) if self._pieces else None
            encodings = self._tokenizer.encode_batch_fast(list(texts), add_special_tokens=special)
        return [Encoded([ids[own] for own in each.ids] if ids else each.ids, each.type_ids) for each in encodings]

    def _narrow(self, pieces: Pieces, texts: Texts) -> list[int]:
        """Give the tokenizer the pieces that these texts need, and return the id that each has in the whole."""
        text = " ".join(chain.from_iterable([text] if isinstance(text, str) else text for text in texts))
        for token in self._tokenizer.get_added_tokens_decoder().values():
            text = text.replace(token.content, " ")
        text = " ".join(set(text.split(" ")))
        if normalizer := self._tokenizer.normalizer:
            text = normalizer.normalize_str(text)
        ids = pieces.needed("".join(word for word, _ in self._tokenizer.pre_tokenizer.pre_tokenize_str(text)))
        self._tokenizer.model = Unigram(pieces.vocabulary(ids), int(pieces.unknown), byte_fallback=False)
        return ids.tolist()

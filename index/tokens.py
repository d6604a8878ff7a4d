"""Tokenizers. A unigram one is saved apart from its vocabulary, and loads only the pieces that its texts hold."""

import json
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, Self

from tokenizers import Tokenizer
from tokenizers.models import Unigram

from index.pieces import Pieces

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
        """From a fast tokenizer of the transformers library."""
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

"""Tokenizers. A multilingual one takes longer to load than its network, so models that have the same one share it."""

import hashlib
import json
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from weakref import WeakValueDictionary

from tokenizers import Encoding, Tokenizer

TOKENIZER_FILE, SETTINGS_FILE = "tokenizer.json", "tokens.json"


class _Shared:
    """The length limit is a setting of the tokenizer, so its users take turns."""

    def __init__(self, description: str) -> None:
        self.tokenizer = Tokenizer.from_str(description)
        self.tokenizer.no_padding()
        self.lock = threading.Lock()


_loaded: WeakValueDictionary[bytes, _Shared] = WeakValueDictionary()


@dataclass(frozen=True)
class Tokens:
    """A tokenizer that cuts at `limit` and does not pad."""

    _shared: _Shared
    limit: int
    cls_id: int
    sep_id: int

    @classmethod
    def of(cls, tokenizer: Any, limit: int) -> Self:
        """From a fast tokenizer of the transformers library."""
        return cls(_Shared(tokenizer.backend_tokenizer.to_str()), limit, tokenizer.cls_token_id, tokenizer.sep_token_id)

    @classmethod
    def load(cls, folder: Path) -> Self:
        description = (folder / TOKENIZER_FILE).read_bytes()
        key = hashlib.sha256(description).digest()
        shared = _loaded[key] = _loaded.get(key) or _Shared(description.decode())
        return cls(shared, **json.loads((folder / SETTINGS_FILE).read_bytes()))

    def save(self, folder: Path) -> None:
        with self._shared.lock:
            self._shared.tokenizer.no_truncation()
            self._shared.tokenizer.save(str(folder / TOKENIZER_FILE), pretty=False)
        settings = {"limit": self.limit, "cls_id": self.cls_id, "sep_id": self.sep_id}
        (folder / SETTINGS_FILE).write_text(json.dumps(settings))

    def encode(self, texts: Sequence[str] | Sequence[tuple[str, str]], *, special: bool = True) -> list[Encoding]:
        with self._shared.lock:
            self._shared.tokenizer.enable_truncation(self.limit)
            return self._shared.tokenizer.encode_batch_fast(list(texts), add_special_tokens=special)

"""The default encoder: SBERT's token embeddings without its layers, and character n-grams that know maintenance.

A vector has two parts. The general one is the weighted sum of the text's token embeddings, and serves any subject and
language. The trade's part adds n-grams that were trained to bring a fault, its other wordings and its fix together.
Each is a sum over words, so a vector does not depend on its batch, and needs neither PyTorch nor ONNX Runtime.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Self

import numpy as np
from safetensors import safe_open
from safetensors.numpy import load_file, save
from scipy import sparse
from tokenizers import Tokenizer

from index.cache import exported
from index.lexical import fold, hashed_grams
from index.models import ENCODER, SBERT
from index.progress import Progress, silent
from index.tokens import Tokens

STAGE = "embed"
WEIGHTS_FILE = Path(__file__).with_name(f"{ENCODER}.safetensors")
"""`python -m data.fit_encoder` makes it. Stores hold its vectors, so one that is released never changes."""
GENERAL = 224
"""The dimensions of the general part. The trade's follow."""
MAX_WORDS, MAX_WORD_LENGTH = 200, 60
HALF_WEIGHT_AT = 40
"""The place of the word that counts half as much as the first. A long entry says at its start what it is about."""
COMMON_TOKEN = 1e-4
"""A token with this share of a language's text counts half as much as a rare one (Arora et al. 2017)."""
TRADE_SHARE = 0.7
"""Of a cosine."""

_TABLE_FILE, _SCALES_FILE = "table.npy", "scales.npy"
_LETTERS = re.compile(r"[^\W\d_]{2,}")
_CHUNK_TEXTS = 8192


@dataclass(frozen=True)
class Table:
    """Vectors as bytes, each with its scale."""

    rows: np.ndarray
    scales: np.ndarray

    @classmethod
    def of(cls, vectors: np.ndarray, levels: int = 127) -> Self:
        scales = np.abs(vectors).max(axis=1).clip(1e-9) / levels
        return cls(np.round(vectors / scales[:, None]).astype(np.int8), scales.astype(np.float32))

    def sums(self, counts: sparse.csr_array) -> np.ndarray:
        """Return `counts` times the table, reading only the rows that it needs."""
        used, columns = np.unique(counts.indices, return_inverse=True)
        narrow = sparse.csr_array((counts.data, columns, counts.indptr), (counts.shape[0], len(used)))
        return narrow @ (self.rows[used] * self.scales[used, None])


@dataclass(frozen=True)
class StaticEncoder:
    tokens: Tokens
    by_token: Table
    by_gram: Table

    @staticmethod
    def load() -> "StaticEncoder":
        return _load(exported(SBERT, ENCODER, convert, WEIGHTS_FILE))

    def encode(self, texts: Sequence[str], progress: Progress = silent) -> np.ndarray:
        vectors = np.empty((len(texts), self.by_token.rows.shape[1]), np.float32)
        for start in range(0, len(texts), _CHUNK_TEXTS):
            weights, words = weighted_words(texts[start : start + _CHUNK_TEXTS])
            of_words = self.by_token.sums(token_counts(self.tokens, words))
            of_words[:, GENERAL:] += self.by_gram.sums(gram_counts(words, len(self.by_gram.rows)))
            vectors[start : start + _CHUNK_TEXTS] = weights @ of_words
            progress(STAGE, start + weights.shape[0], len(texts))
        for part, share in ((vectors[:, :GENERAL], 1 - TRADE_SHARE), (vectors[:, GENERAL:], TRADE_SHARE)):
            part *= (share / np.square(part).sum(axis=1, keepdims=True).clip(1e-12)) ** 0.5
        return vectors


def weighted_words(texts: Sequence[str]) -> tuple[sparse.csr_array, list[str]]:
    """Return (texts, words): each word's weight in each text, and the distinct words."""
    split = [text.lower().split(maxsplit=MAX_WORDS)[:MAX_WORDS] or ["."] for text in texts]
    places: dict[str, int] = {}
    columns = [places.setdefault(word, len(places)) for word in chain.from_iterable(split)]
    starts = np.cumsum([0, *map(len, split)])
    positions = np.arange(starts[-1]) - np.repeat(starts[:-1], np.diff(starts))
    weights = (1 / (1 + positions / HALF_WEIGHT_AT)).astype(np.float32)
    return sparse.csr_array((weights, columns, starts)), [word[:MAX_WORD_LENGTH] for word in places]


def token_counts(tokens: Tokens, words: list[str]) -> sparse.csr_array:
    """Return (words, token ids). A word of which the tokenizer keeps nothing counts as the end of a text."""
    ids = [word.ids or [tokens.sep_id] for word in tokens.encode(words, special=False)]
    starts = np.cumsum([0, *map(len, ids)])
    return sparse.csr_array((np.ones(starts[-1], np.float32), np.fromiter(chain.from_iterable(ids), int), starts))


def gram_counts(words: list[str], buckets: int) -> sparse.csr_array:
    """Return (words, buckets): the hashed n-grams of their letters."""
    counts = hashed_grams([_LETTERS.findall(fold(word)) for word in words], (4, 5))
    return sparse.csr_array((counts.data, counts.indices % buckets, counts.indptr), (len(words), buckets))


def read_sbert(source: Path) -> tuple[Tokens, np.ndarray, np.ndarray]:
    """Return SBERT's tokenizer, its embeddings as (tokens, width), and each token's weight in a sum."""
    tokenizer = Tokenizer.from_file(str(source / "tokenizer.json"))
    shares = np.exp([score for _, score in json.loads(tokenizer.to_str())["model"]["vocab"]], dtype=np.float32)
    with safe_open(source / "model.safetensors", "numpy") as file:
        embeddings = file.get_tensor("embeddings.word_embeddings.weight")[: len(shares)]
    first, last = tokenizer.encode("").ids[:2]
    tokens = Tokens(tokenizer, MAX_WORD_LENGTH, first, last)
    return tokens, embeddings, COMMON_TOKEN / (COMMON_TOKEN + shares)


def convert(source: Path, target: Path) -> None:
    """Write SBERT's embeddings as the shipped weights project them."""
    (tokens, embeddings, weights), shipped = read_sbert(source), load_file(WEIGHTS_FILE)
    blocks = np.array_split(embeddings, 16)
    tables = [Table.of((block - shipped["centre"]) @ shipped["projection"].astype(np.float32)) for block in blocks]
    np.save(target / _TABLE_FILE, np.concatenate([table.rows for table in tables]))
    np.save(target / _SCALES_FILE, weights * np.concatenate([table.scales for table in tables]))
    tokens.save(target)


def save_weights(centre: np.ndarray, projection: np.ndarray, grams: np.ndarray) -> None:
    """Write the weights that ship. An n-gram's values take four bits each."""
    table = Table.of(grams, levels=7)
    low, high = np.hsplit((table.rows + 8).astype(np.uint8), 2)
    arrays = {"centre": centre, "projection": projection.astype(np.float16), "scales": table.scales.astype(np.float16)}
    WEIGHTS_FILE.write_bytes(save(arrays | {"grams": low | high << 4}))


@lru_cache(maxsize=1)
def _load(folder: Path) -> StaticEncoder:
    shipped = load_file(WEIGHTS_FILE)
    grams = np.hstack([shipped["grams"] & 15, shipped["grams"] >> 4]).view(np.int8) - 8
    by_token = Table(np.load(folder / _TABLE_FILE, mmap_mode="r"), np.load(folder / _SCALES_FILE))
    return StaticEncoder(Tokens.load(folder), by_token, Table(grams, shipped["scales"].astype(np.float32)))

"""What the network reads of each word. A frozen transformer stands in for GloVe and ELMo."""

import zlib
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from index.devices import on_gpu
from index.models import locate
from index.runtime import batches, padded
from rerank.scorers.networks import load_transformer
from rerank.scorers.sequences import MAX_TOKENS
from rerank.spans.documents import Sentences

LAYERS = 3
"""Contextual layers, evenly spaced up to the last. ELMo has as many."""
SPELLING = 24
"""The UTF-8 bytes of a word that the character CNN reads. Bytes need no vocabulary, so any corpus can follow any."""
MAX_CHARACTERS = 64
"""What is longer is no word."""
CHECKED = 64
"""The numbers of each of the encoder's tensors that go into its checksum. Tuning a layer changes them all."""
BATCH_TOKENS = {"cpu": 192, "cuda": 8192}
"""A window has few sentences of unlike length, so on a processor a larger batch would be mostly padding."""


@dataclass(frozen=True)
class Words:
    vectors: Tensor
    """Words × (1 + LAYERS) × width, in half precision. The first of each word does not depend on its context."""
    spelling: Tensor
    sentence: Tensor
    """The number of each word's sentence."""

    def __len__(self) -> int:
        return len(self.sentence)

    def to(self, device: torch.device) -> "Words":
        return Words(self.vectors.to(device), self.spelling.to(device), self.sentence.to(device))


class Embedder:
    def __init__(self, name: str, transformer: Any, tokenizer: Any) -> None:
        self.name = name
        self._transformer = transformer
        self._tokenizer = tokenizer

    @staticmethod
    def load(name: str) -> "Embedder":
        transformer, tokenizer = load_transformer(locate(name))
        return Embedder(name, transformer.to("cuda" if on_gpu() else "cpu"), tokenizer)

    @property
    def device(self) -> torch.device:
        return self._transformer.device

    @property
    def width(self) -> int:
        return self._transformer.config.hidden_size

    @property
    def checksum(self) -> str:
        """Tells this encoder from others, wherever it lies. A pooler is not used, and is random if it was not saved."""
        weights = (weight.detach() for name, weight in self._transformer.named_parameters() if "pooler" not in name)
        samples = (weight.flatten()[-CHECKED:].cpu().numpy().tobytes() for weight in weights)
        return f"{sum(map(zlib.crc32, samples)) % 2**32:08x}"

    @torch.no_grad()
    def embed(self, sentences: Sentences) -> Words:
        """Each sentence is read alone, and a word is the mean of its tokens."""
        words = [word[:MAX_CHARACTERS] for word in chain.from_iterable(sentences)]
        sentence = np.repeat(np.arange(len(sentences)), [len(each) for each in sentences])
        unknown = [self._tokenizer.unk_token_id or 0]
        tokens = [ids or unknown for ids in self._tokenizer(words, add_special_tokens=False)["input_ids"]]
        word = np.repeat(np.arange(len(words)), [len(ids) for ids in tokens])

        ids = np.concatenate(tokens)
        rows = np.split(ids, np.flatnonzero(np.diff(sentence[word])) + 1)
        contextual = self._read(
            [part for row in rows for part in np.array_split(row, -(-len(row) // (MAX_TOKENS - 2)))]
        )
        static = self._transformer.get_input_embeddings()(torch.from_numpy(ids).to(self.device))
        states = torch.cat([static[:, None], contextual], dim=1).cpu()
        sums = states.new_zeros(len(words), *states.shape[1:]).index_add_(0, torch.from_numpy(word), states)

        spelling = np.array([each.encode() for each in words], f"S{SPELLING}").view(np.uint8).reshape(-1, SPELLING)
        vectors = nn.functional.layer_norm(sums, (self.width,)).half()
        return Words(vectors, torch.from_numpy(spelling), torch.from_numpy(sentence))

    def _read(self, rows: list[np.ndarray]) -> Tensor:
        """Tokens × LAYERS × width."""
        read: dict[int, Tensor] = {}
        for group in batches([len(row) + 2 for row in rows], BATCH_TOKENS[self.device.type]):
            framed = [[self._tokenizer.cls_token_id, *rows[at], self._tokenizer.sep_token_id] for at in group]
            ids = torch.from_numpy(padded(framed)).to(self.device)
            mask = torch.from_numpy(padded([[1] * len(row) for row in framed])).to(self.device)
            layers = self._transformer(input_ids=ids, attention_mask=mask, output_hidden_states=True).hidden_states
            states = torch.stack([layers[(len(layers) - 1) * (at + 1) // LAYERS] for at in range(LAYERS)], dim=2)
            read |= {at: row[1 : len(rows[at]) + 1] for at, row in zip(group, states, strict=True)}
        return torch.cat([read[at] for at in range(len(rows))])

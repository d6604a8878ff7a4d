"""Encoders and their cache. A transformer runs as ONNX int8 on the processor, and in PyTorch on a GPU."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np

from index.cache import exported
from index.devices import chosen, on_gpu
from index.errors import ModelError, first_line
from index.models import ENCODER, SBERT, locate
from index.progress import Progress, silent
from index.runtime import Inputs, Network, padded
from index.static import STAGE, StaticEncoder
from index.threads import cores
from index.tokens import Tokens

PROMPT_FILE = "prompt.json"
"""In a conversion: what the model puts before every text."""
REFERENCE_BATCH = {"cpu": 32, "cuda": 256}
"""Texts or pairs that PyTorch reads at a time."""

GPU_START_CHARACTERS = 200_000
"""About what one core reads in the time that PyTorch and a model take to start on a GPU."""

_REFERENCE_CHUNK = 2048


class Encoder(Protocol):
    def encode(self, texts: Sequence[str], progress: Progress = silent) -> np.ndarray:
        """Return (texts, dimensions): one float32 unit vector per text."""
        ...


def fastest_encoder(model: str = ENCODER) -> Encoder:
    if model == ENCODER:
        return StaticEncoder.load()
    return ReferenceEncoder.load(model, "cuda") if on_gpu() else OnnxEncoder.load(model)


def load_encoder(model: str = ENCODER) -> Encoder:
    """Load the fastest encoder for this machine. It encodes each distinct text once for as long as it is kept."""
    return EmbeddingCache.of(fastest_encoder(model))


class EmbeddingCache:
    """Holds the vector of each distinct text, in memory or in files. It is an `Encoder` that embeds nothing twice.

    Args:
        embed: Returns the vectors of new texts, as consecutive blocks: arrays, or their `.npy` files. It gets the
            texts in sorted order, since an int8 vector depends slightly on its batch.
    """

    def __init__(self, embed: Callable[[list[str], Progress], Iterable[np.ndarray | Path]]) -> None:
        self._embed = embed
        self._rows: dict[str, int] = {}
        self._blocks: list[np.ndarray | Path] = []
        self._starts = [0]

    @classmethod
    def of(cls, encoder: Encoder) -> Self:
        return cls(lambda texts, progress: [encoder.encode(texts, progress)])

    @classmethod
    def of_vectors(cls, texts: Sequence[str], vectors: np.ndarray) -> Self:
        """Return a cache that knows these texts and no others."""
        rows = {text: row for row, text in enumerate(texts)}
        return cls(lambda new, _: [vectors[[rows[text] for text in new]]])

    def fill(self, texts: Sequence[str], progress: Progress = silent) -> None:
        """Embed the texts that are not cached yet."""
        if new := sorted({text for text in texts if text not in self._rows}):
            for block in list(self._embed(new, progress)):
                self._blocks.append(block)
                self._starts.append(self._starts[-1] + len(self._block(-1)))
            self._rows.update(zip(new, range(len(self._rows), self._starts[-1]), strict=True))

    def encode(self, texts: Sequence[str], progress: Progress = silent) -> np.ndarray:
        if len(texts) == 0:
            return np.zeros((0, self._block(0).shape[1] if self._blocks else 0), np.float32)
        self.fill(texts, progress)
        rows = np.array([self._rows[text] for text in texts])
        blocks, first = np.searchsorted(self._starts, rows, "right") - 1, self._block(0)
        vectors = np.empty((len(rows), first.shape[1]), first.dtype)
        for block in np.unique(blocks):
            vectors[blocks == block] = self._block(block)[rows[blocks == block] - self._starts[block]]
        return vectors

    def _block(self, number: int) -> np.ndarray:
        block = self._blocks[number]
        return np.load(block, mmap_mode="r") if isinstance(block, Path) else block


class OnnxEncoder:
    def __init__(self, network: Network, prompt: str = "") -> None:
        self._network, self._prompt = network, prompt

    @staticmethod
    def load(model: str = SBERT) -> "OnnxEncoder":
        folder = exported(model, "encoder", _export)
        return OnnxEncoder(_network(folder), json.loads((folder / PROMPT_FILE).read_bytes()))

    def encode(self, texts: Sequence[str], progress: Progress = silent) -> np.ndarray:
        tokens = [text.ids for text in self._network.tokens.encode([(self._prompt + text).strip() for text in texts])]
        return _unit(np.array(_run(self._network, tokens, progress)))


def _run(network: Network, tokens: list[list[int]], progress: Progress) -> list[np.ndarray]:
    def inputs(positions: np.ndarray) -> Inputs:
        rows = [tokens[position] for position in positions]
        return {"input_ids": padded(rows), "attention_mask": padded([[1] * len(row) for row in rows])}

    return network.run_each([len(row) for row in tokens], inputs, lambda n: progress(STAGE, n, len(tokens)))


class TokenEncoder(Protocol):
    def token_states(self, texts: Sequence[str], progress: Progress = silent) -> list[np.ndarray]:
        """Return for each text (tokens, width): the states of a transformer's last layer, in float16."""
        ...


def load_token_encoder(model: str, limit: int) -> TokenEncoder:
    """Load a transformer that reads up to `limit` tokens of each text, in its fastest form for this machine."""
    for_gpu = partial(ReferenceTokenEncoder.load, model, limit, "cuda")
    if chosen() == "cuda":
        return for_gpu()
    try:
        network = _network(exported(model, f"tokens-{limit}", partial(_export_tokens, limit)))
    except ModelError:
        if not on_gpu():
            raise
        return for_gpu()  # It needs no conversion.
    return AutoTokenEncoder(OnnxTokenEncoder(network), for_gpu)


@dataclass
class AutoTokenEncoder:
    """Reads on the processor, until it has been given more text than it can read while a GPU starts."""

    reader: TokenEncoder
    for_gpu: Callable[[], TokenEncoder] | None
    characters: int = 0

    def token_states(self, texts: Sequence[str], progress: Progress = silent) -> list[np.ndarray]:
        self.characters += sum(map(len, texts))
        if self.for_gpu and self.characters > GPU_START_CHARACTERS * cores() and on_gpu():
            self.reader, self.for_gpu = self.for_gpu(), None
        return self.reader.token_states(texts, progress)


@dataclass(frozen=True)
class OnnxTokenEncoder:
    network: Network

    def token_states(self, texts: Sequence[str], progress: Progress = silent) -> list[np.ndarray]:
        tokens = [text.ids for text in self.network.tokens.encode([text.strip() for text in texts])]
        outputs = zip(_run(self.network, tokens, progress), tokens, strict=True)
        return [states[: len(own)].astype(np.float16) for states, own in outputs]


@dataclass(frozen=True)
class ReferenceTokenEncoder:
    model: Any

    @classmethod
    def load(cls, model: str, limit: int, device: str = "cpu") -> Self:
        loaded = _sentence_transformer(locate(model), device)
        loaded.max_seq_length = limit
        return cls(loaded.half() if device == "cuda" else loaded)

    def token_states(self, texts: Sequence[str], progress: Progress = silent) -> list[np.ndarray]:
        size = REFERENCE_BATCH[self.model.device.type]
        states = self.model.encode(
            list(texts), batch_size=size, output_value="token_embeddings", show_progress_bar=False
        )
        progress(STAGE, len(texts), len(texts))
        return [each.half().cpu().numpy() for each in states]


class ReferenceEncoder:
    def __init__(self, model: Any) -> None:
        self._model = model

    @staticmethod
    def load(model: str = SBERT, device: str = "cpu") -> "ReferenceEncoder":
        """Load a sentence-transformers model, in half precision on a GPU."""
        loaded = _sentence_transformer(locate(model), device)
        return ReferenceEncoder(loaded.half() if device == "cuda" else loaded)

    def encode(self, texts: Sequence[str], progress: Progress = silent) -> np.ndarray:
        chunks, size = [], REFERENCE_BATCH[self._model.device.type]
        for start in range(0, len(texts), _REFERENCE_CHUNK):
            chunk = list(texts[start : start + _REFERENCE_CHUNK])
            chunks.append(self._model.encode(chunk, batch_size=size, show_progress_bar=False))
            progress(STAGE, start + len(chunk), len(texts))
        return _unit(np.concatenate(chunks, dtype=np.float32))


_network = lru_cache(maxsize=2)(Network.load)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def _sentence_transformer(folder: Path, device: str, **model_options: str) -> Any:
    from sentence_transformers import SentenceTransformer

    from index.export import quietly

    try:
        with quietly():
            return SentenceTransformer(str(folder), device=device, model_kwargs=model_options)
    except Exception as error:  # Each kind of bad folder fails in another library.
        raise ModelError(
            "{folder} holds no usable sentence encoder ({cause}). Give a sentence-transformers model, such as "
            "{encoder}.",
            folder=folder,
            cause=first_line(error),
            encoder=SBERT,
        ) from error


def _export(source: Path, target: Path) -> None:
    import torch

    from index.export import example_tokens, export_network

    class Pooled(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = _sentence_transformer(source, "cpu", attn_implementation="eager")
            self.prompt = self.model.prompts.get(self.model.default_prompt_name) or ""
            features = self.model.preprocess([""], prompt=self.prompt or None)
            self.unpooled = {name: value for name, value in features.items() if name == "prompt_length"}

        def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
            features = {"input_ids": input_ids, "attention_mask": attention_mask, **self.unpooled}
            return self.model(features)["sentence_embedding"][:, : self.model.truncate_dim]

    pooled = Pooled()
    export_network(pooled, example_tokens(), target)
    Tokens.of(pooled.model.tokenizer, pooled.model.max_seq_length).save(target)
    (target / PROMPT_FILE).write_text(json.dumps(pooled.prompt))


def _export_tokens(limit: int, source: Path, target: Path) -> None:
    import torch

    from index.export import example_tokens, export_network

    class States(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = _sentence_transformer(source, "cpu", attn_implementation="eager")

        def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
            return self.model({"input_ids": input_ids, "attention_mask": attention_mask})["token_embeddings"]

    export_network(states := States(), example_tokens(), target)
    Tokens.of(states.model.tokenizer, limit).save(target)

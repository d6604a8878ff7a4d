"""Runs a trained model: in int8 on the processor, or in PyTorch as the reference and on a GPU."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from index.cache import exported
from index.devices import on_gpu
from index.encoders import EmbeddingCache, Encoder, OnnxEncoder, ReferenceEncoder
from index.progress import Progress, silent
from index.runtime import Network
from rerank.blending import Blend
from rerank.records import Pairs, Slice
from rerank.reranking import Reranker
from rerank.scorers import STAGE, Scorer
from rerank.scorers.architectures import DEFAULT, DESIGNS
from rerank.scorers.folder import ENCODER_FOLDER, Card, network_file
from rerank.scorers.sequences import Sequencer

if TYPE_CHECKING:
    from rerank.scorers.networks import PairReader


def load_reranker(folder: Path, card: Card, device: str | None = None) -> Reranker:
    """The scorers that have any weight. A `device` asks for the reference on it."""
    device = device or ("cuda" if on_gpu() else None)
    weights = card.weights
    weighed: dict[Scorer, float] = {}
    if weights.pr_cdlm:
        weighed[_pair_scorer(folder, card.architecture, device)] = weights.pr_cdlm
    if weights.encoder:
        weighed[_cosine(folder, device)] = weights.encoder
    return Reranker(tuple(weighed), Blend(tuple(weighed.values()), weights.text, weights.bias))


def load_scorers(folder: Path, card: Card) -> list[Scorer]:
    """Both scorers, whatever their weight in linking."""
    device = "cuda" if on_gpu() else None
    return [_pair_scorer(folder, card.architecture, device), _cosine(folder, device)]


def _cosine(folder: Path, device: str | None) -> "Cosine":
    source = str(folder / ENCODER_FOLDER)
    return Cosine(ReferenceEncoder.load(source, device) if device else OnnxEncoder.load(source))


def _pair_scorer(folder: Path, architecture: str, device: str | None) -> Scorer:
    if device or not DESIGNS[architecture].int8:
        return load_network(folder, architecture).to(device or "cpu")
    return OnnxPairReader.load(folder, architecture)


class Cosine:
    """Scores a pair by a sentence encoder."""

    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder

    def score(self, part: Slice, pairs: Pairs, progress: Progress = silent) -> np.ndarray:
        texts = [*part.solutions.texts[pairs.solutions], *part.problems.texts[pairs.problems]]
        encoder = EmbeddingCache.of(self._encoder)  # For this call alone, or a score would depend on the calls before.
        solutions, problems = np.split(encoder.encode(texts, lambda _, *counts: progress(STAGE, *counts)), 2)
        return (solutions * problems).sum(axis=1)


class OnnxPairReader:
    def __init__(self, network: Network) -> None:
        self._network = network

    @staticmethod
    def load(folder: Path, architecture: str = DEFAULT) -> "OnnxPairReader":
        return OnnxPairReader(Network.load(exported(str(folder), architecture, partial(_export, architecture))))

    def score(self, part: Slice, pairs: Pairs, progress: Progress = silent) -> np.ndarray:
        sequences = Sequencer(self._network.tokens)(part, pairs)
        return self._network.run(sequences.lengths, sequences.inputs, lambda done: progress(STAGE, done, len(pairs)))


def load_network(folder: Path, architecture: str = DEFAULT, **options: str) -> Any:
    from safetensors.torch import load_file

    from rerank.scorers.networks import load_transformer, sequencer_of

    transformer, tokenizer = load_transformer(folder / ENCODER_FOLDER, **options)
    network = DESIGNS[architecture].build(transformer, sequencer_of(tokenizer))
    network.load_state_dict(network.state_dict() | load_file(folder / network_file(architecture)))
    return network.eval()


def _export(architecture: str, source: Path, target: Path) -> None:
    export_reader(load_network(source, architecture, attn_implementation="eager"), target)


def export_reader(network: "PairReader", target: Path) -> None:
    """Convert a network, whose attention is eager, to int8."""
    import torch

    from index.export import example_tokens, export_network

    example = {
        "input_ids": example_tokens()["input_ids"],
        "roles": torch.tensor([[3, 1, 2, 3], [1, 2, 0, 0]]),
        "features": torch.zeros(2, 2),
    }
    export_network(network, example, target, keep_float="head")
    network.sequencer.tokens.save(target)

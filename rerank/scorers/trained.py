"""Runs a trained model: in int8 on the processor, or in PyTorch as the reference and on a GPU."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from index.cache import exported
from index.devices import on_gpu
from index.encoders import Encoder, OnnxEncoder, ReferenceEncoder, Remembering
from index.progress import Progress, silent
from index.runtime import Network
from rerank.blending import Blend
from rerank.records import Pairs, Slice
from rerank.reranking import Reranker
from rerank.scorers import STAGE, Scorer
from rerank.scorers.folder import ENCODER_FOLDER, PR_CDLM_FILE, Card
from rerank.scorers.sequences import Sequencer

if TYPE_CHECKING:
    from rerank.scorers.networks import PrCdlm


def load_reranker(folder: Path, card: Card, device: str | None = None) -> Reranker:
    """The scorers that have any weight. A `device` asks for the reference on it."""
    device = device or ("cuda" if on_gpu() else None)
    weights, encoder_folder = card.weights, str(folder / ENCODER_FOLDER)
    weighed: dict[Scorer, float] = {}
    if weights.pr_cdlm:
        weighed[load_pr_cdlm(folder).to(device) if device else OnnxPrCdlm.load(folder)] = weights.pr_cdlm
    if weights.encoder:
        encoder = ReferenceEncoder.load(encoder_folder, device) if device else OnnxEncoder.load(encoder_folder)
        weighed[Cosine(Remembering(encoder))] = weights.encoder
    return Reranker(tuple(weighed), Blend(tuple(weighed.values()), weights.text, weights.bias))


class Cosine:
    """Scores a pair by a sentence encoder."""

    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder

    def score(self, part: Slice, pairs: Pairs, progress: Progress = silent) -> np.ndarray:
        texts = [*part.solutions.texts[pairs.solutions], *part.problems.texts[pairs.problems]]
        solutions, problems = np.split(self._encoder.encode(texts, lambda _, *counts: progress(STAGE, *counts)), 2)
        return (solutions * problems).sum(axis=1)


class OnnxPrCdlm:
    def __init__(self, network: Network) -> None:
        self._network = network

    @staticmethod
    def load(folder: Path) -> "OnnxPrCdlm":
        return OnnxPrCdlm(Network.load(exported(str(folder), "pr-cdlm", _export)))

    def score(self, part: Slice, pairs: Pairs, progress: Progress = silent) -> np.ndarray:
        sequences = Sequencer(self._network.tokens)(part, pairs)
        return self._network.run(sequences.lengths, sequences.inputs, lambda done: progress(STAGE, done, len(pairs)))


def load_pr_cdlm(folder: Path, **options: str) -> "PrCdlm":
    from safetensors.torch import load_file

    from rerank.scorers.networks import PrCdlm, load_transformer, sequencer_of

    transformer, tokenizer = load_transformer(folder / ENCODER_FOLDER, **options)
    network = PrCdlm(transformer, sequencer_of(tokenizer))
    network.load_state_dict(network.state_dict() | load_file(folder / PR_CDLM_FILE))
    return network.eval()


def _export(source: Path, target: Path) -> None:
    import torch

    from index.export import example_tokens, export_network

    network = load_pr_cdlm(source, attn_implementation="eager")
    example = {
        "input_ids": example_tokens()["input_ids"],
        "roles": torch.tensor([[3, 1, 2, 3], [1, 2, 0, 0]]),
        "features": torch.zeros(2, 2),
    }
    export_network(network, example, target, keep_float="head")
    network.sequencer.tokens.save(target)

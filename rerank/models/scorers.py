"""Loads and runs a cross-encoder of the hub or a trained model: in int8 on the processor, or in PyTorch."""

import json
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from index.cache import exported
from index.devices import on_gpu
from index.encoders import REFERENCE_BATCH, EmbeddingCache, Encoder, OnnxEncoder, ReferenceEncoder
from index.errors import ModelError, first_line
from index.models import MMARCO, SBERT, locate
from index.progress import Progress, silent
from index.runtime import Inputs, Network, padded
from index.tokens import Tokens
from rerank.models import STAGE, Scorer
from rerank.models.architectures import ARCHITECTURES, DEFAULT
from rerank.models.folder import ENCODER_FOLDER, Card, network_file
from rerank.models.pr_cdlm import PrCdlm
from rerank.models.reranker import Blend, Reranker
from rerank.models.sequences import Sequencer
from rerank.records import Pairs, Slice

if TYPE_CHECKING:
    from rerank.models.networks import PairReader

MAX_TOKENS = 256


def load_cross_encoder(model: str = MMARCO) -> Scorer:
    """Load a cross-encoder in its fastest form for this machine."""
    return ReferenceCrossEncoder.load(model, "cuda") if on_gpu() else OnnxCrossEncoder.load(model)


class OnnxCrossEncoder:
    def __init__(self, network: Network) -> None:
        self._network = network

    @staticmethod
    def load(model: str = MMARCO) -> "OnnxCrossEncoder":
        return OnnxCrossEncoder(_network(exported(model, "cross-encoder", _export_cross_encoder)))

    def score(self, part: Slice, pairs: Pairs, progress: Progress = silent) -> np.ndarray:
        encoded = self._network.tokens.encode(_texts(part, pairs))
        lengths = [len(pair.ids) for pair in encoded]

        def inputs(positions: np.ndarray) -> Inputs:
            batch = [encoded[position] for position in positions]
            return {
                "input_ids": padded([pair.ids for pair in batch]),
                "attention_mask": padded([[1] * len(pair.ids) for pair in batch]),
                "token_type_ids": padded([pair.type_ids for pair in batch]),
            }

        return self._network.run(lengths, inputs, lambda n: progress(STAGE, n, len(pairs)))


class ReferenceCrossEncoder:
    def __init__(self, model: Any) -> None:
        self._model = model

    @staticmethod
    def load(model: str = MMARCO, device: str = "cpu") -> "ReferenceCrossEncoder":
        """Load a sentence-transformers cross-encoder, in half precision on a GPU."""
        loaded = _cross_encoder(locate(model), device)
        return ReferenceCrossEncoder(loaded.half() if device == "cuda" else loaded)

    def score(self, part: Slice, pairs: Pairs, progress: Progress = silent) -> np.ndarray:
        size = REFERENCE_BATCH[self._model.device.type]
        scores = self._model.predict(
            _texts(part, pairs), batch_size=size, activation_fn=lambda logits: logits.float(), show_progress_bar=False
        )
        progress(STAGE, len(pairs), len(pairs))
        return scores


_network = lru_cache(maxsize=1)(Network.load)


def _texts(part: Slice, pairs: Pairs) -> list[tuple[str, str]]:
    return list(zip(part.problems.texts[pairs.problems], part.solutions.texts[pairs.solutions], strict=True))


def _cross_encoder(folder: Path, device: str, **model_options: str) -> Any:
    from sentence_transformers import CrossEncoder

    from index.export import quietly

    remedy = f"Give a cross-encoder with one output, such as {MMARCO}."
    try:
        with quietly():
            model = CrossEncoder(str(folder), device=device, max_length=MAX_TOKENS, model_kwargs=model_options)
        architectures = json.loads((folder / "config.json").read_bytes()).get("architectures") or [""]
    except Exception as error:  # Each kind of bad folder fails in another library.
        raise ModelError(
            "{folder} holds no usable cross-encoder ({cause}). {remedy}",
            folder=folder,
            cause=first_line(error),
            remedy=remedy,
        ) from error
    if model.num_labels != 1 or not architectures[0].endswith("ForSequenceClassification"):
        raise ModelError("The model in {folder} does not score pairs of texts. {remedy}", folder=folder, remedy=remedy)
    return model


def _export_cross_encoder(source: Path, target: Path) -> None:
    import torch

    from index.export import example_tokens, export_network

    reference = _cross_encoder(source, "cpu", attn_implementation="eager")
    example = example_tokens()
    if "token_type_ids" in reference.tokenizer.model_input_names:
        example["token_type_ids"] = torch.zeros_like(example["input_ids"])

    class Logit(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = reference.model

        def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
            return self.model(**dict(zip(example, inputs, strict=True))).logits[:, 0]

    export_network(Logit(), example, target)
    Tokens.of(reference.tokenizer, MAX_TOKENS).save(target)


def load_reranker(folder: Path, card: Card, device: str | None = None) -> Reranker:
    """Load a trained model's scorers that have any weight, with their blend. A `device` asks for PyTorch on it."""
    weights = card.weights
    scores = (weights.pr_cdlm, weights.encoder)
    blend = Blend(
        scores if card.is_adapter else tuple(filter(None, scores)), weights.text, weights.bias, weights.features
    )
    reranker = Reranker(partial(_trained, folder, card, device), blend, card.context)
    reranker.scorers  # noqa: B018 - One that cannot be loaded is refused now.
    return reranker


def _trained(folder: Path, card: Card, device: str | None) -> tuple[Scorer, ...]:
    if card.is_adapter:
        base = SBERT if card.base == SBERT else str(folder / ENCODER_FOLDER)
        return (PrCdlm.load(base, folder / network_file(card.architecture)),)
    device = device or ("cuda" if on_gpu() else None)
    pair_scorer = (_pair_scorer(folder, card.architecture, device),) if card.weights.pr_cdlm else ()
    return (*pair_scorer, _cosine(folder, device)) if card.weights.encoder else pair_scorer


def _cosine(folder: Path, device: str | None) -> "Cosine":
    source = str(folder / ENCODER_FOLDER)
    return Cosine(ReferenceEncoder.load(source, device) if device else OnnxEncoder.load(source))


def _pair_scorer(folder: Path, architecture: str, device: str | None) -> Scorer:
    if device or not ARCHITECTURES[architecture].int8:
        return load_network(folder, architecture).to(device or "cpu")
    return OnnxPairReader.load(folder, architecture)


class Cosine:
    """Scores a pair by the tuned sentence encoder that a model folder of format 1 holds."""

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

    from rerank.models.networks import load_transformer, sequencer_of

    transformer, tokenizer = load_transformer(folder / ENCODER_FOLDER, **options)
    network = ARCHITECTURES[architecture].build(transformer, sequencer_of(tokenizer))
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

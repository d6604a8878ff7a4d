"""An off-the-shelf cross-encoder, which takes the problem for a query and the solution for a passage."""

import json
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from index.cache import exported
from index.defaults import CROSS_ENCODER
from index.devices import on_gpu
from index.encoders import REFERENCE_BATCH
from index.errors import ModelError, first_line
from index.models import locate
from index.progress import Progress, silent
from index.runtime import Inputs, Network, padded
from index.tokens import Tokens
from rerank.records import Pairs, Slice
from rerank.scorers import STAGE, Scorer

MAX_TOKENS = 256


def load_cross_encoder(model: str = CROSS_ENCODER) -> Scorer:
    """The fastest form of the model for this machine."""
    return ReferenceCrossEncoder.load(model, "cuda") if on_gpu() else OnnxCrossEncoder.load(model)


class OnnxCrossEncoder:
    def __init__(self, network: Network) -> None:
        self._network = network

    @staticmethod
    def load(model: str = CROSS_ENCODER) -> "OnnxCrossEncoder":
        return OnnxCrossEncoder(_network(exported(model, "cross-encoder", _export)))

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
    def load(model: str = CROSS_ENCODER, device: str = "cpu") -> "ReferenceCrossEncoder":
        """On a GPU, in half precision."""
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

    remedy = f"Give a cross-encoder with one output, such as {CROSS_ENCODER}."
    try:
        with quietly():
            model = CrossEncoder(str(folder), device=device, max_length=MAX_TOKENS, model_kwargs=model_options)
        architectures = json.loads((folder / "config.json").read_bytes()).get("architectures") or [""]
    except Exception as error:  # Each kind of bad folder fails in another library.
        raise ModelError(f"{folder} holds no usable cross-encoder ({first_line(error)}). {remedy}") from error
    if model.num_labels != 1 or not architectures[0].endswith("ForSequenceClassification"):
        raise ModelError(f"The model in {folder} does not score pairs of texts. {remedy}")
    return model


def _export(source: Path, target: Path) -> None:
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

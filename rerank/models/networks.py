"""The trainable networks in PyTorch: the form that learns, runs on a GPU and is the reference for int8."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from index.errors import ModelError, first_line
from index.export import quietly
from index.progress import Progress, silent
from index.runtime import batches
from index.tokens import Tokens
from rerank.models import STAGE
from rerank.models.sequences import MAX_TOKENS, Role, Sequencer, Sequences
from rerank.records import Pairs, Slice

FEATURE_GAIN = 8.0
"""Two features beside some 1,500 other inputs would hardly count at their natural scale."""
BATCH_TOKENS = {"cpu": 768, "cuda": 16_384}


def load_transformer(folder: Path, **options: str) -> tuple[Any, Any]:
    """Load a Hugging Face encoder and its tokenizer, and check them for what the networks need."""
    from transformers import AutoModel, AutoTokenizer

    remedy = "Give an encoder of the BERT family, at best a sentence encoder that knows the log's language."
    try:
        with quietly():
            tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
            model = AutoModel.from_pretrained(folder, dtype=torch.float32, trust_remote_code=False, **options)
    except Exception as error:  # Each kind of bad folder fails in another library.
        raise ModelError(
            "{folder} holds no usable model ({cause}). {remedy}", folder=folder, cause=first_line(error), remedy=remedy
        ) from error
    faults = {
        "has a decoder": any(getattr(model.config, name, False) for name in ("is_encoder_decoder", "is_decoder")),
        "has no [CLS] and [SEP] tokens": tokenizer.cls_token_id is None or tokenizer.sep_token_id is None,
        "has no fast tokenizer": not hasattr(tokenizer, "backend_tokenizer"),
        "has no stack of layers": not any(isinstance(module, nn.ModuleList) for module in model.modules()),
        f"reads fewer than {MAX_TOKENS} tokens": getattr(model.config, "max_position_embeddings", 0) < MAX_TOKENS,
    }
    for fault in (name for name, found in faults.items() if found):
        raise ModelError("The model in {folder} {fault}. {remedy}", folder=folder, fault=fault, remedy=remedy)
    return model.eval(), tokenizer


def _scoring(device: torch.device) -> torch.autocast:
    """Return the autocast for scoring: fp16 on a GPU, since bf16 would round scores too coarsely.

    On the processor it is off, since there these networks are the reference.
    """
    return torch.autocast(device.type, torch.float16, enabled=device.type == "cuda")


def sequencer_of(tokenizer: Any) -> Sequencer:
    return Sequencer(Tokens.of(tokenizer, MAX_TOKENS))


def mean_vectors(transformer: Any, tokens: Tokens, texts: Sequence[str]) -> Tensor:
    """Return (texts, width): the mean of each text's token embeddings, of length 1, or zero if it has none."""
    table = transformer.get_input_embeddings().weight
    rows = [text.ids for text in tokens.encode(texts, special=False)]
    ids = torch.tensor([*chain.from_iterable(rows)], dtype=torch.long, device=table.device)
    starts = torch.tensor(np.cumsum([0, *map(len, rows[:-1])]), device=table.device)
    return nn.functional.normalize(nn.functional.embedding_bag(ids, table, starts))


class PairReader(nn.Module):
    """Reads a problem and a solution as one sequence. `forward` takes the inputs of `Sequences`."""

    def __init__(self, transformer: Any, sequencer: Sequencer) -> None:
        super().__init__()
        self.transformer = transformer
        self.sequencer = sequencer

    def read(self, sequences: Sequences) -> Tensor:
        device = self.transformer.device
        groups, scores = batches(sequences.lengths, BATCH_TOKENS[device.type]), []
        for group in groups:
            scores.append(self(**{name: torch.from_numpy(a).to(device) for name, a in sequences.inputs(group).items()}))
        return _in_order(scores, groups)

    @torch.no_grad()
    def score(self, part: Slice, pairs: Pairs, progress: Progress = silent) -> np.ndarray:
        with _scoring(self.transformer.device):
            scores = self.read(self.sequencer(part, pairs)).cpu().numpy()
        progress(STAGE, len(pairs), len(pairs))
        return scores


class ThesisPrCdlm(PairReader):
    """The pairwise scorer of Ebner (2022), section 3.4, in which all layers read the pair. The studies train it, and
    model folders of format 1 hold it.

    Two things are added. A mention, the sum of its tokens, is normalised, so that its length does not set its
    scale. And the mentions' cosine joins the output, so that training starts from what the encoder already knows.
    """

    def __init__(self, transformer: Any, sequencer: Sequencer) -> None:
        super().__init__(transformer, sequencer)
        width = transformer.config.hidden_size
        inputs, last = 4 * width + 2, nn.Linear(width, 1)
        nn.init.zeros_(last.weight)
        self.head = nn.Sequential(nn.Linear(inputs, inputs), nn.ReLU(), nn.Linear(inputs, width), nn.ReLU(), last)
        self.cosine_weight = nn.Parameter(torch.tensor(4.0))

    def forward(self, input_ids: Tensor, roles: Tensor, features: Tensor) -> Tensor:
        states = self.transformer(input_ids=input_ids, attention_mask=(roles != int(Role.PADDING)).long())[0]
        problem, solution = (
            (states * (roles == int(role))[..., None]).sum(dim=1) for role in (Role.PROBLEM, Role.SOLUTION)
        )
        return self.predict(states[:, 0], problem, solution, features)

    def predict(self, whole: Tensor, problem: Tensor, solution: Tensor, features: Tensor) -> Tensor:
        """Return each pair's score from the state of [CLS], the sum of each mention's states, and the features."""
        width = self.transformer.config.hidden_size
        problem, solution = (nn.functional.layer_norm(mention, (width,)) for mention in (problem, solution))
        pair = torch.cat([whole, problem, solution, problem * solution, FEATURE_GAIN * (features - 0.5)], dim=1)
        return self.head(pair)[:, 0] + self.cosine_weight * (problem * solution).mean(dim=1)


def _in_order(outputs: list[Tensor], groups: list[np.ndarray]) -> Tensor:
    return torch.cat(outputs).float()[torch.from_numpy(np.argsort(np.concatenate(groups)))]

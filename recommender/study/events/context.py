"""What a transformer makes of a document: PR-CDLM's input, and the pair features that we add to the paper's."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from index.tokens import Tokens
from recommender.study.events.cases import Case
from rerank.scorers.networks import PrCdlm

DEPTHS = (0.25, 0.5, 0.75, 1.0)
"""The layers at which triggers are compared. Low ones know the word, and high ones what is said of it."""


def read_pairs(network: PrCdlm, cases: Sequence[Case]) -> Tensor:
    """Both mentions stand in one text, so it is encoded once for all its pairs."""
    inputs = []
    for case in cases:
        whole, words = _encode(network.transformer, network.sequencer.tokens, case)
        mentions = _sums(words[-1], case.column("start"), case.column("end") + 1)
        features = torch.from_numpy(np.c_[case.same_lemma, _sentences_apart(case) > 0]).to(mentions)
        inputs.append((whole.expand(len(features), -1), mentions[case.first], mentions[case.second], features))
    return network.judge(*map(torch.cat, zip(*inputs, strict=True))).float()


@torch.no_grad()
def extended(case: Case, transformer: Any, tokens: Tokens) -> Case:
    """With further features: how alike triggers and sentences are to the frozen transformer, and how far apart."""
    _, words = _encode(transformer, tokens, case)
    pair, starts, bounds = (case.first, case.second), case.column("start"), np.cumsum([0, *map(len, case.sentences)])
    alike = _cosines(_sums(words, starts, case.column("end") + 1))
    nearest = np.where(np.eye(len(starts), dtype=bool), -1, alike).max(axis=2)
    sentence, noun = case.column("sentence"), case.column("noun").astype(int)
    features = np.column_stack(
        [
            case.features,
            alike[:, *pair].T,
            (alike - (nearest[:, :, None] + nearest[:, None]) / 2)[:, *pair].T,
            _cosines(_sums(words[-1], bounds[sentence], bounds[sentence + 1]))[pair],
            _sentences_apart(case) == 0,
            *np.log1p([_sentences_apart(case), case.second - case.first, starts[case.second] - starts[case.first]]),
            noun[case.first] + noun[case.second],
        ]
    )
    return replace(case, features=features.astype(np.float32))


def _sentences_apart(case: Case) -> np.ndarray:
    sentence = case.column("sentence")
    return sentence[case.second] - sentence[case.first]


def _encode(transformer: Any, tokens: Tokens, case: Case) -> tuple[Tensor, Tensor]:
    """The state of [CLS], and at each depth the sum of each word's states. A long text is read in stretches."""
    words = [word.ids for word in tokens.encode([*chain.from_iterable(case.sentences)], special=False)]
    pieces, room, stretches = [*chain.from_iterable(words)], tokens.limit - 2, []
    for start in range(0, max(len(pieces), 1), room):
        ids = torch.tensor([[tokens.cls_id, *pieces[start : start + room], tokens.sep_id]], device=transformer.device)
        layers = transformer(input_ids=ids, output_hidden_states=True).hidden_states
        stretches.append(torch.cat([layers[round(depth * (len(layers) - 1))] for depth in DEPTHS]))
    bounds = np.cumsum([0, *map(len, words)])
    return stretches[0][-1, 0], _sums(torch.cat([each[:, 1:-1] for each in stretches], dim=1), bounds[:-1], bounds[1:])


def _sums(states: Tensor, starts: np.ndarray, stops: np.ndarray) -> Tensor:
    positions = np.arange(states.shape[-2])
    return torch.from_numpy((starts[:, None] <= positions) & (positions < stops[:, None])).to(states) @ states


def _cosines(vectors: Tensor) -> np.ndarray:
    unit = normalize(vectors, dim=-1)
    return (unit @ unit.mT).cpu().numpy()

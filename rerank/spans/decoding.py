"""From a window's scores to links."""

from collections.abc import Mapping

import torch
from torch import Tensor

from rerank.spans.documents import COREFERENCE, Link, Links, Span
from rerank.spans.network import Reading

THRESHOLDS = (0.0, -0.5, -1.0, -1.5, -2.0)
"""The log-odds that a link may need. 0 is the published rule, and F1 is highest somewhat below even odds."""

Odds = dict[Link, float]


def candidates(reading: Reading, types: tuple[str, ...], offset: int) -> Odds:
    """Each span's best coreferent and each pair's best type of bridging, if any threshold would take them."""
    scores = [] if reading.bridging is None else [reading.bridging]
    if (coreference := reading.coreference) is not None:
        best = torch.zeros_like(coreference, dtype=torch.bool).scatter_(1, coreference.argmax(1, keepdim=True), True)
        scores.append(coreference.masked_fill(~best, -torch.inf)[..., None])
    odds, kind = torch.cat(scores, dim=2).max(dim=2)
    found = odds > min(THRESHOLDS)
    odds, order = odds[found].sort(descending=True, stable=True)
    anaphor = reading.beam[found.nonzero()[order, 0]] + offset
    antecedent = reading.beam[reading.antecedents[found][order]] + offset
    kept = ~(_overlap(anaphor) & _overlap(antecedent)).tril(-1).any(dim=1)  # The same link, with other boundaries.

    names = (*types, COREFERENCE)
    columns = (column[kept].tolist() for column in (anaphor, antecedent, kind[found][order], odds))
    return {Link(Span(*own), Span(*other), names[at]): value for own, other, at, value in zip(*columns, strict=True)}


def decide(odds: Mapping[Link, float], threshold: float) -> Links:
    return frozenset(link for link, value in odds.items() if value > threshold)


def _overlap(spans: Tensor) -> Tensor:
    return (spans[:, :1] <= spans[:, 1]) & (spans[:, 0] <= spans[:, 1:])

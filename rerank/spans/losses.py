"""The three losses of section 5, each summed over a window."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from rerank.spans.documents import Links, implied, mentions_of
from rerank.spans.network import MAX_WIDTH, Reading
from rerank.spans.windows import Window


@dataclass(frozen=True)
class Truth:
    """A window's links as tables. Mentions count from 1, and 0 is every other span."""

    mention: Tensor
    """Start × width."""
    coreferent: Tensor
    """Anaphor × antecedent."""
    bridge: Tensor
    """Anaphor × antecedent: the type, from 1."""

    @staticmethod
    def of(links: Links, window: Window, types: tuple[str, ...], device: torch.device) -> "Truth":
        length = sum(map(len, window.sentences))
        inside = (
            span for span in mentions_of(links) if window.offset <= span.start <= span.end < window.offset + length
        )
        number = {span: at for at, span in enumerate(sorted(inside), 1) if span.end - span.start < MAX_WIDTH}
        size = max(number.values(), default=0) + 1
        mention = torch.zeros(length, MAX_WIDTH, dtype=torch.long)
        coreferent, bridge = torch.zeros(size, size, dtype=torch.bool), torch.zeros(size, size, dtype=torch.long)
        for span, at in number.items():
            mention[span.start - window.offset, span.end - span.start] = at
        for anaphor, antecedent, kind in sorted(links | implied(links)):
            if anaphor in number and antecedent in number:
                table, value = (bridge, types.index(kind) + 1) if kind in types else (coreferent, True)
                table[number[anaphor], number[antecedent]] = value
        return Truth(mention.to(device), coreferent.to(device), bridge.to(device))

    def numbers(self, spans: Tensor) -> Tensor:
        return self.mention[spans[:, 0], spans[:, 1] - spans[:, 0]]


def joint_loss(reading: Reading, truth: Truth) -> Tensor:
    is_mention = (truth.numbers(reading.spans) > 0).float()
    loss = functional.binary_cross_entropy_with_logits(reading.mention, is_mention, reduction="sum")
    numbers = truth.numbers(reading.beam)
    pairs = numbers[:, None], numbers[reading.antecedents]
    if reading.coreference is not None:
        loss = loss + coreference_loss(reading.coreference, truth.coreferent[pairs])
    if reading.bridging is not None:
        loss = loss + bridging_loss(reading.bridging, truth.bridge[pairs])
    return loss


def coreference_loss(scores: Tensor, coreferent: Tensor) -> Tensor:
    """The marginal likelihood of each span's true antecedents, or of the dummy if it has none among its candidates."""
    coreferent = coreferent & scores.isfinite()
    right = torch.cat([~coreferent.any(dim=1, keepdim=True), coreferent], dim=1)
    return -functional.pad(scores, (1, 0)).log_softmax(dim=1).masked_fill(~right, -math.inf).logsumexp(dim=1).sum()


def bridging_loss(scores: Tensor, types: Tensor) -> Tensor:
    """Each pair is classified on its own, so an anaphor may have many antecedents. No relation scores 0."""
    possible = scores[..., 0].isfinite()
    return functional.cross_entropy(functional.pad(scores[possible], (1, 0)), types[possible], reduction="sum")

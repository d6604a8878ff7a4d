"""The two baselines of Ebner (2022), section 4.3.1. They score a pair by its [CLS] token, and know only its texts."""

from typing import Any

from torch import Tensor, nn

from rerank.models.networks import PairReader
from rerank.models.sequences import Role, Sequencer


class _NextSentence(PairReader):
    """Reads the problem as the first sentence and the solution as the second."""

    @classmethod
    def lacks(cls, transformer: Any) -> str:
        return "" if getattr(transformer.config, "type_vocab_size", 0) >= 2 else "segment embeddings for two sentences"

    def encode(self, input_ids: Tensor, roles: Tensor) -> Any:
        mask, second = (roles != int(Role.PADDING)).long(), (roles == int(Role.SOLUTION)).long().cumsum(dim=1) > 0
        return self.transformer(input_ids=input_ids, attention_mask=mask, token_type_ids=second.long())


class Nsp(_NextSentence):
    """BERT's next-sentence head: one dense layer on the pooled [CLS] token. As in the thesis, that layer is new."""

    def __init__(self, transformer: Any, sequencer: Sequencer) -> None:
        super().__init__(transformer, sequencer)
        self.head = nn.Linear(transformer.config.hidden_size, 1)

    @classmethod
    def lacks(cls, transformer: Any) -> str:
        return super().lacks(transformer) if getattr(transformer, "pooler", None) else "pooler for a next-sentence head"

    def forward(self, input_ids: Tensor, roles: Tensor, features: Tensor) -> Tensor:
        return self.head(self.encode(input_ids, roles).pooler_output)[:, 0]


class NspCdlm(_NextSentence):
    """The [CLS] token stands for the pair of mentions, and goes into the top of CDLM's scorer."""

    def __init__(self, transformer: Any, sequencer: Sequencer) -> None:
        super().__init__(transformer, sequencer)
        width = transformer.config.hidden_size
        self.head = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 1))

    def forward(self, input_ids: Tensor, roles: Tensor, features: Tensor) -> Tensor:
        return self.head(self.encode(input_ids, roles)[0][:, 0])[:, 0]

"""The joint span network: word vectors, spans, a beam of mentions and their pairs, and from those scores the links."""

import math
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from index.devices import on_gpu
from index.models import locate
from index.runtime import batches, padded
from recommender.research.anaphora.documents import COREFERENCE, Link, Links, Sentences, Span
from rerank.models.networks import load_transformer
from rerank.models.sequences import MAX_TOKENS

LAYERS = 3
"""Contextual layers, evenly spaced up to the last. ELMo has as many."""
SPELLING = 24
"""The UTF-8 bytes of a word that the character CNN reads. Bytes need no vocabulary, so any corpus can follow any."""
MAX_CHARACTERS = 64
"""What is longer is no word."""
CHECKED = 64
"""The numbers of each of the encoder's tensors that go into its checksum. Tuning a layer changes them all."""
BATCH_TOKENS = {"cpu": 192, "cuda": 8192}
"""A window has few sentences of unlike length, so on a processor a larger batch would be mostly padding."""


@dataclass(frozen=True)
class WordVectors:
    vectors: Tensor
    """Words × (1 + LAYERS) × width, in half precision. The first of each word does not depend on its context."""
    spelling: Tensor
    sentence: Tensor
    """The number of each word's sentence."""

    def __len__(self) -> int:
        return len(self.sentence)

    def to(self, device: torch.device) -> "WordVectors":
        return WordVectors(self.vectors.to(device), self.spelling.to(device), self.sentence.to(device))


class WordEmbedder:
    def __init__(self, name: str, transformer: Any, tokenizer: Any) -> None:
        self.name = name
        self._transformer = transformer
        self._tokenizer = tokenizer

    @staticmethod
    def load(name: str) -> "WordEmbedder":
        transformer, tokenizer = load_transformer(locate(name))
        return WordEmbedder(name, transformer.to("cuda" if on_gpu() else "cpu"), tokenizer)

    @property
    def device(self) -> torch.device:
        return self._transformer.device

    @property
    def width(self) -> int:
        return self._transformer.config.hidden_size

    @property
    def checksum(self) -> str:
        """Identifies this encoder, whatever its folder. The pooler is left out: it is unused, and random if unsaved."""
        weights = (weight.detach() for name, weight in self._transformer.named_parameters() if "pooler" not in name)
        samples = (weight.flatten()[-CHECKED:].cpu().numpy().tobytes() for weight in weights)
        return f"{sum(map(zlib.crc32, samples)) % 2**32:08x}"

    @torch.no_grad()
    def embed(self, sentences: Sentences) -> WordVectors:
        """Return the vectors of every word. Each sentence is encoded alone, and a word is the mean of its tokens."""
        words = [word[:MAX_CHARACTERS] for word in chain.from_iterable(sentences)]
        sentence = np.repeat(np.arange(len(sentences)), [len(each) for each in sentences])
        unknown = [self._tokenizer.unk_token_id or 0]
        tokens = [ids or unknown for ids in self._tokenizer(words, add_special_tokens=False)["input_ids"]]
        word = np.repeat(np.arange(len(words)), [len(ids) for ids in tokens])

        ids = np.concatenate(tokens)
        rows = np.split(ids, np.flatnonzero(np.diff(sentence[word])) + 1)
        contextual = self._read(
            [part for row in rows for part in np.array_split(row, -(-len(row) // (MAX_TOKENS - 2)))]
        )
        static = self._transformer.get_input_embeddings()(torch.from_numpy(ids).to(self.device))
        states = torch.cat([static[:, None], contextual], dim=1).cpu()
        sums = states.new_zeros(len(words), *states.shape[1:]).index_add_(0, torch.from_numpy(word), states)

        spelling = np.array([each.encode() for each in words], f"S{SPELLING}").view(np.uint8).reshape(-1, SPELLING)
        vectors = nn.functional.layer_norm(sums, (self.width,)).half()
        return WordVectors(vectors, torch.from_numpy(spelling), torch.from_numpy(sentence))

    def _read(self, rows: list[np.ndarray]) -> Tensor:
        """Return the hidden states of all the rows' tokens, as tokens × LAYERS × width."""
        read: dict[int, Tensor] = {}
        for group in batches([len(row) + 2 for row in rows], BATCH_TOKENS[self.device.type]):
            framed = [[self._tokenizer.cls_token_id, *rows[at], self._tokenizer.sep_token_id] for at in group]
            ids = torch.from_numpy(padded(framed)).to(self.device)
            mask = torch.from_numpy(padded([[1] * len(row) for row in framed])).to(self.device)
            layers = self._transformer(input_ids=ids, attention_mask=mask, output_hidden_states=True).hidden_states
            states = torch.stack([layers[(len(layers) - 1) * (at + 1) // LAYERS] for at in range(LAYERS)], dim=2)
            read |= {at: row[1 : len(rows[at]) + 1] for at, row in zip(group, states, strict=True)}
        return torch.cat([read[at] for at in range(len(rows))])


CHARACTER, FILTERS, FILTER_WIDTHS, FEATURE, HIDDEN = 8, 50, (3, 4, 5), 20, 150
"""The published sizes."""
WORD = 256
"""The width of a word before the BiLSTM and after it. Narrower than published, so that a processor can train it."""
MAX_WIDTH = 10
"""Words in a mention. Longer noun phrases are rare, and each further word costs a span for every word of the text."""
BEAM, MIN_BEAM = 0.3, 8
"""λ, the spans kept for each word. A procedure has a mention in ten words, and in four at most."""
MAX_ANTECEDENTS = 50
"""As published. With that beam, a link reaches back about 170 words."""
DISTANCES = (1, 2, 3, 4, 5, 8, 16, 32)
"""Where the buckets of a distance begin."""
LEXICAL_DROPOUT, DROPOUT = 0.4, 0.2
RARITY = 4.0
"""Mentions start with these log-odds against them, or the first steps would go to learning that they are rare."""


@dataclass(frozen=True)
class Reading:
    """The scores of one window. Those of pairs are log-odds against no link, and -inf where there is no pair."""

    spans: Tensor
    """Spans × (start, end), in the order of the text."""
    mention: Tensor
    beam: Tensor
    """The spans that are kept, in the same form."""
    antecedents: Tensor
    """Beam × antecedents: positions in the beam, the nearest first."""
    coreference: Tensor | None
    """Beam × antecedents."""
    bridging: Tensor | None
    """Beam × antecedents × types."""


class FeedForward(nn.Module):
    """Two hidden layers. The first is linear, so a caller can apply it to each part of the input on its own."""

    def __init__(self, parts: list[int], outputs: int) -> None:
        super().__init__()
        self.parts = parts
        self.first = nn.Linear(sum(parts), HIDDEN)
        self.second = nn.Linear(HIDDEN, HIDDEN)
        self.last = nn.Linear(HIDDEN, outputs)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.finish(inputs @ self.first.weight.T)

    def shares(self, *parts: Tensor) -> list[Tensor]:
        weights = self.first.weight.split(self.parts, dim=1)
        return [part @ weight.T for part, weight in zip(parts, weights, strict=True)]

    def finish(self, summed: Tensor) -> Tensor:
        return self.last(self.second((summed + self.first.bias).relu_()).relu_())


class PairScorer(nn.Module):
    """FFNN([sᵢ, sⱼ, sᵢ∘sⱼ, φ(i, j)]), where φ is the distance in spans and in sentences."""

    def __init__(self, outputs: int) -> None:
        super().__init__()
        self.distances = nn.Parameter(torch.randn(2, len(DISTANCES) + 1, FEATURE))
        self.scorer = FeedForward([HIDDEN, HIDDEN, HIDDEN, FEATURE, FEATURE], outputs)

    def forward(self, spans: Tensor, anaphor: Tensor, antecedent: Tensor, buckets: Tensor) -> Tensor:
        product = spans.index_select(0, anaphor) * spans.index_select(0, antecedent)
        own, other, summed, *distances = self.scorer.shares(spans, spans, product, *self.distances)
        for share, rows in zip((own, other, *distances), (anaphor, antecedent, *buckets), strict=True):
            summed = summed + share.index_select(0, rows)
        return self.scorer.finish(summed)


class SpanNetwork(nn.Module):
    def __init__(self, width: int, kinds: tuple[str, ...]) -> None:
        super().__init__()
        self.types = tuple(kind for kind in kinds if kind != COREFERENCE)
        self.characters = nn.Embedding(256, CHARACTER, padding_idx=0)
        self.filters = nn.ModuleList(nn.Conv1d(CHARACTER, FILTERS, size) for size in FILTER_WIDTHS)
        self.layer_mix = nn.Parameter(torch.zeros(LAYERS))
        self.word = nn.Linear(2 * width + FILTERS * len(FILTER_WIDTHS), WORD)
        self.lstm = nn.LSTM(WORD, WORD // 2, bidirectional=True)
        self.attention = FeedForward([WORD], 1)
        self.widths = nn.Parameter(torch.randn(MAX_WIDTH, FEATURE))
        self.mention = FeedForward([WORD, WORD, WORD, FEATURE], 1)
        self.span = nn.Linear(3 * WORD + FEATURE, HIDDEN)
        self.coreference = PairScorer(1) if COREFERENCE in kinds else None
        self.bridging = PairScorer(len(self.types)) if self.types else None
        nn.init.constant_(self.mention.last.bias, -RARITY)

    def forward(self, words: WordVectors, repeated: int = 0) -> Reading:
        words = words.to(self.widths.device)
        embedded = self._embed(words)
        states = functional.dropout(self.lstm(embedded[:, None])[0][:, 0], DROPOUT, self.training)

        spans, covered, inside = _spans(words.sentence)
        attention = self.attention(states)[:, 0][covered].masked_fill(~inside, -math.inf).softmax(dim=1)
        parts = states, states, embedded, self.widths
        start, end, head, width = _gather(self.mention.shares(*parts), spans, covered, attention)
        mention = self.mention.finish(start + end + head + width)[:, 0]

        kept = _beam(spans, mention.detach(), max(math.ceil(BEAM * len(words)), MIN_BEAM))
        beam = spans[kept]
        vectors = self.span(torch.cat(_gather(parts, beam, covered[kept], attention[kept]), dim=1))
        vectors = functional.dropout(vectors, DROPOUT, self.training)

        antecedents, possible = _antecedents(beam, repeated)
        anaphor, antecedent = possible.nonzero()[:, 0], antecedents[possible]
        sentence = words.sentence[beam[:, 0]]
        distances = torch.stack([anaphor - antecedent, sentence[anaphor] - sentence[antecedent]])
        buckets = torch.bucketize(distances, distances.new_tensor(DISTANCES), right=True)
        are_mentions = functional.logsigmoid(mention[kept])
        prior = (are_mentions[anaphor] + are_mentions[antecedent])[:, None]

        def predict(scorer: PairScorer) -> Tensor:
            scores = scorer(vectors, anaphor, antecedent, buckets) + prior
            return scores.new_full((*possible.shape, scores.shape[1]), -math.inf).index_put((possible,), scores)

        coreference = predict(self.coreference)[..., 0] if self.coreference else None
        return Reading(
            spans, mention, beam, antecedents, coreference, predict(self.bridging) if self.bridging else None
        )

    def _embed(self, words: WordVectors) -> Tensor:
        vectors, characters = words.vectors.float(), self.characters(words.spelling.long()).transpose(1, 2)
        spelt = [convolve(characters).max(dim=2).values.relu() for convolve in self.filters]
        contextual = (vectors[:, 1:] * self.layer_mix.softmax(dim=0)[:, None]).sum(dim=1)
        joined = torch.cat([vectors[:, 0], contextual, *spelt], dim=1)
        return self.word(functional.dropout(joined, LEXICAL_DROPOUT, self.training))


def _spans(sentence: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return every span within a sentence, the MAX_WIDTH words from its start, and which of those are in it."""
    steps = torch.arange(MAX_WIDTH, device=sentence.device)
    following = functional.pad(sentence, (0, MAX_WIDTH - 1), value=-1).unfold(0, MAX_WIDTH, 1)
    start, further = (following == sentence[:, None]).nonzero(as_tuple=True)
    covered = (start[:, None] + steps).clamp(max=len(sentence) - 1)
    return torch.stack([start, start + further], dim=1), covered, steps <= further[:, None]


def _gather(parts: Sequence[Tensor], spans: Tensor, covered: Tensor, attention: Tensor) -> list[Tensor]:
    """Return each span's start, end, attended head and width vectors, looked up in the four `parts`."""
    (starts, ends, heads, widths), (start, end) = parts, spans.T
    head = functional.embedding_bag(covered, heads, mode="sum", per_sample_weights=attention)
    return [starts.index_select(0, start), ends.index_select(0, end), head, widths.index_select(0, end - start)]


def _beam(spans: Tensor, scores: Tensor, size: int) -> Tensor:
    """Return the indices of the best spans that cross no better one, in text order. One may lie within another."""
    best = scores.topk(min(3 * size, len(scores))).indices
    start, end = spans[best].T
    crosses = (start[:, None] < start) & (start <= end[:, None]) & (end[:, None] < end)
    return best[~(crosses | crosses.T).tril().any(dim=1)][:size].sort().values


def _antecedents(beam: Tensor, repeated: int) -> tuple[Tensor, Tensor]:
    """Return the beam positions before each span, and a mask of those that exist and end before it starts."""
    places = torch.arange(len(beam), device=beam.device)
    before = places[:, None] - 1 - places[:MAX_ANTECEDENTS]
    antecedents, start = before.clamp(min=0), beam[:, :1]
    return antecedents, (before >= 0) & (beam[antecedents, 1] < start) & (start >= repeated)


THRESHOLDS = (0.0, -0.5, -1.0, -1.5, -2.0)
"""The log-odds that a link may need. 0 is the published rule, and F1 is highest somewhat below even odds."""

Odds = dict[Link, float]


def candidates(reading: Reading, types: tuple[str, ...], offset: int) -> Odds:
    """Return each span's best coreferent and each pair's best bridging type, with log-odds over the least threshold."""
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

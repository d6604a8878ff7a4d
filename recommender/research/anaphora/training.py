"""Trains a span model with the three losses of Fang et al. (2022, section 5), from nothing or from another model."""

import logging
import math
import tempfile
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from index.devices import Device, using
from index.progress import Progress, silent, tracked
from recommender import options
from recommender.errors import InputError
from recommender.folders import TRAINING_LOCK, held_for_training
from recommender.research.anaphora.corpus import has_part, read_corpus
from recommender.research.anaphora.documents import Document, Link, Links, SpanRecipe, implied, kinds_of, mentions_of
from recommender.research.anaphora.evaluation import score
from recommender.research.anaphora.model import (
    CARD_FILE,
    OWN_FILES,
    WINDOW,
    SpanCard,
    SpanModel,
    Window,
    cased,
    windows,
)
from recommender.research.anaphora.network import (
    MAX_WIDTH,
    THRESHOLDS,
    Odds,
    Reading,
    SpanNetwork,
    WordEmbedder,
    WordVectors,
    candidates,
    decide,
)
from recommender.research.ecb import Part
from rerank.training.loop import optimise

logger = logging.getLogger(__name__)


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
    """Return the negative marginal log-likelihood of each span's true candidate antecedents, or else of the dummy."""
    coreferent = coreferent & scores.isfinite()
    right = torch.cat([~coreferent.any(dim=1, keepdim=True), coreferent], dim=1)
    return -functional.pad(scores, (1, 0)).log_softmax(dim=1).masked_fill(~right, -math.inf).logsumexp(dim=1).sum()


def bridging_loss(scores: Tensor, types: Tensor) -> Tensor:
    """Return the cross-entropy of the pairs' types of bridging, where no relation scores 0.

    Each pair is classified on its own, so an anaphor may have many antecedents.
    """
    possible = scores[..., 0].isfinite()
    return functional.cross_entropy(functional.pad(scores[possible], (1, 0)), types[possible], reduction="sum")


LEARNING_RATE = 2e-3
"""Twice the published rate, since it falls to zero over far fewer steps."""
CHECKS = 5
"""How often dev is scored. It is too noisy to stop on, so the best weights are taken at the end."""


@dataclass(frozen=True)
class _Embedded:
    """A document whose vectors are computed once, for all epochs."""

    links: Links
    windows: list[tuple[Window, WordVectors]]


def train_spans(
    train: Sequence[Document],
    dev: Sequence[Document],
    embedder: WordEmbedder,
    recipe: SpanRecipe,
    start: SpanModel | None = None,
    progress: Progress = silent,
) -> SpanModel:
    """Train a span model on `train`, and choose its weights and its threshold on `dev`."""
    seen = [document.seen_as(recipe.setting, recipe.task) for document in (*train, *dev)]
    kinds = kinds_of(seen[: len(train)])
    lowercase = all(cased(document.sentences, True) == document.sentences for document in train)
    torch.manual_seed(recipe.seed)
    network = SpanNetwork(embedder.width, kinds)
    if start:
        start.check(embedder)
        transfer(start.network, network)

    embedded = [_embed(document, embedder, lowercase) for document in tracked(seen, "Embedding", progress)]
    objective = _Joint(network.to(embedder.device), embedded[: len(train)], embedded[len(train) :], recipe.steps)
    with tempfile.TemporaryDirectory() as scratch:
        checkpoint = Path(scratch, "checkpoint")
        state = optimise(objective, 60 * recipe.max_minutes, recipe.seed, checkpoint, progress, patience=CHECKS)
    dev_f1, threshold = objective.tune()
    card = SpanCard(
        setting=recipe.setting,
        task=recipe.task,
        kinds=kinds,
        encoder=embedder.name,
        encoder_checksum=embedder.checksum,
        width=embedder.width,
        lowercase=lowercase,
        threshold=threshold,
        transferred=start is not None,
        seed=recipe.seed,
        steps=state.step,
        cut_short=state.cut_short,
        documents=len(train),
        links=sum(len(document.links) for document in seen[: len(train)]),
        dev_f1=dev_f1,
    )
    return SpanModel(card, network)


def transfer(source: SpanNetwork, target: SpanNetwork) -> None:
    """Copy every weight that both have. The outputs for bridging are matched by the names of their types."""
    given, own = source.state_dict(), target.state_dict()
    shared = [kind for kind in target.types if kind in source.types]
    for name in given.keys() & own.keys():
        if name.startswith("bridging.scorer.last."):
            for kind in shared:
                own[name][target.types.index(kind)] = given[name][source.types.index(kind)]
        else:
            own[name].copy_(given[name])


def _embed(document: Document, embedder: WordEmbedder, lowercase: bool) -> _Embedded:
    parts = windows(cased(document.sentences, lowercase))
    return _Embedded(document.links, [(window, embedder.embed(window.sentences)) for window in parts])


class _Joint:
    """The `Objective`. A step reads one window, and an epoch of the loop is as many passes as lie between checks."""

    name = "Training"
    batch_size = 1

    def __init__(self, network: SpanNetwork, train: list[_Embedded], dev: list[_Embedded], steps: int) -> None:
        self.network, self._dev, self._device = network, dev, network.widths.device
        self._examples = [
            (words, window.repeated, Truth.of(document.links, window, network.types, self._device))
            for document in train
            for window, words in document.windows
        ]
        self.size = len(self._examples) * math.ceil(steps / CHECKS / len(self._examples))
        self.epochs = math.ceil(steps / self.size)

    def parameter_groups(self) -> list[dict]:
        return [{"params": list(self.network.parameters()), "lr": LEARNING_RATE}]

    def loss(self, examples: np.ndarray, rng: np.random.Generator) -> Tensor:
        words, repeated, truth = self._examples[examples[0] % len(self._examples)]
        with torch.autocast(self._device.type, enabled=False):  # So small a network gains nothing from it.
            return joint_loss(self.network.train()(words, repeated), truth) / WINDOW

    def validate(self) -> float:
        return self.tune()[0]

    @torch.no_grad()
    def tune(self) -> tuple[float, float]:
        """Return the best overall relation F1 on dev, and its threshold."""
        self.network.eval()
        true, odds = [document.links for document in self._dev], [self._weigh(document) for document in self._dev]
        return max((score(true, [decide(each, at) for each in odds]).overall.relation.f1, at) for at in THRESHOLDS)

    def _weigh(self, document: _Embedded) -> Odds:
        odds: Odds = {}
        for window, words in document.windows:
            odds |= candidates(self.network(words, window.repeated), self.network.types, window.offset)
        return odds


HELD_OUT = 6
"""Without a dev part, one document in so many becomes it."""


def train(
    corpus: Path,
    folder: Path,
    recipe: SpanRecipe,
    *,
    dev: Path | None = None,
    start_from: Path | None = None,
    encoder: str | None = None,
    progress: Progress = silent,
    device: Device = "auto",
) -> SpanCard:
    """Train a span model into `folder` and return its card. An earlier model there is replaced at the end.

    Raises:
        InputError: The corpus, the folder or the recipe cannot be used.
        ModelError: The encoder or the model to start from cannot be found, or they do not suit each other.
    """
    options.check_limits(recipe.max_minutes, recipe.seed)
    if recipe.steps < 1:
        raise InputError(
            "{steps} steps are too few. Give a positive number, such as {other_steps}.",
            steps=recipe.steps,
            other_steps=SpanRecipe().steps,
        )
    with using(device), _claimed(folder):
        taught, checked = read_parts(corpus, dev, recipe)
        start = SpanModel.load(start_from) if start_from else None
        name = encoder or (start.card.encoder if start else options.SBERT)
        embedder = WordEmbedder.load(str(Path(name).resolve()) if Path(name).is_dir() else name)
        model = train_spans(taught, checked, embedder, recipe, start, progress)
        model.save(folder)
    return model.card


def read_parts(corpus: Path, dev: Path | None, recipe: SpanRecipe) -> tuple[list[Document], list[Document]]:
    """Return the train and dev documents, with only the links of the recipe's setting and task."""

    def read(path: Path, part: Part) -> list[Document]:
        documents = [document.seen_as(recipe.setting, recipe.task) for document in read_corpus(path, part)]
        _check_links(documents, path, recipe)
        return documents

    documents = read(corpus, "train")
    if dev or has_part(corpus, "dev"):
        return documents, read(dev or corpus, "dev")
    linked = [at for at, document in enumerate(documents) if any(map(_is_learnable, document.links))]
    if len(linked) < 2:
        raise InputError(
            "{corpus} has one document with links, so none can be held out. Add more, or give --dev.", corpus=corpus
        )
    out = set(np.random.default_rng(0).permutation(linked)[::HELD_OUT].tolist())
    logger.info("There is no dev part, so %d of the %d documents are held out.", len(out), len(documents))
    return [each for at, each in enumerate(documents) if at not in out], [documents[at] for at in sorted(out)]


def _check_links(documents: list[Document], path: Path, recipe: SpanRecipe) -> None:
    links = [link for document in documents for link in document.links]
    rule = f"an antecedent must end before its anaphor starts, and neither may exceed {MAX_WIDTH} words"
    if not links:
        raise InputError(
            "{path} has no links for the task {task}. Annotate some, or choose another --task.",
            path=path,
            task=recipe.task,
        )
    if (lost := sum(not _is_learnable(link) for link in links)) == len(links):
        raise InputError(
            "No link of {path} can be learnt: {rule}. Write the anaphor first in each pair.", path=path, rule=rule
        )
    if lost:
        logger.warning("%s: %d of %d links cannot be learnt, since %s.", path, lost, len(links), rule)


def _is_learnable(link: Link) -> bool:
    widest = max(span.end - span.start + 1 for span in (link.anaphor, link.antecedent))
    return link.antecedent.end < link.anaphor.start and widest <= MAX_WIDTH


def _claimed(folder: Path) -> AbstractContextManager[None]:
    """Return the lock on a folder, which must be new, empty or a span model's."""
    others = [path for path in folder.glob("*") if path.name != TRAINING_LOCK and not OWN_FILES.fullmatch(path.name)]
    if folder.is_file() or (others and not (folder / CARD_FILE).is_file()):
        raise InputError("{folder} exists and holds no span model. Give a new or empty folder.", folder=folder)
    return held_for_training(folder)

"""Trains a model from a course and writes its folder."""

import copy
import hashlib
import logging
import shutil
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file

from index.devices import on_gpu
from index.export import quietly
from index.progress import Progress
from rerank.context import Context
from rerank.scorers import Scorer
from rerank.scorers import folder as layout
from rerank.scorers.architectures import DEFAULT, DESIGNS
from rerank.scorers.folder import Card, Data, HeldOut, Weights
from rerank.scorers.networks import ENTRY_TOKENS, BiEncoder, sequencer_of
from rerank.training.drills import drills_of, new_network, teach
from rerank.training.exam import Grade, grade
from rerank.training.lessons import Course
from rerank.training.loop import optimise
from rerank.training.objectives import InBatch, Listwise

logger = logging.getLogger(__name__)

ENCODER_SHARE = 0.8
"""Of the time for training. PR-CDLM has the rest, and whatever the encoder leaves."""
RESERVE_SHARE, MIN_RESERVE = 0.1, 90.0
"""The share of the time, and the least seconds, kept for measuring, saving and converting the model."""
MIN_SECONDS = 5.0


@dataclass(frozen=True)
class Recipe:
    base: str
    context: Context
    seed: int
    threshold: float
    started: float
    """On the clock of `time.monotonic`."""
    seconds: float
    architecture: str
    window: float

    @property
    def seconds_left(self) -> float:
        """For training."""
        deadline = self.started + self.seconds - max(RESERVE_SHARE * self.seconds, MIN_RESERVE)
        return max(deadline - time.monotonic(), MIN_SECONDS)


def train_model(
    course: Course, transformer: Any, tokenizer: Any, recipe: Recipe, folder: Path, progress: Progress
) -> Card:
    """Train the recipe's architecture, and weigh it on the held-out links."""
    workshop = _workshop(folder, course, recipe)
    encoder = BiEncoder(transformer, sequencer_of(tokenizer)).to("cuda" if on_gpu() else "cpu")
    method = _in_two_stages if recipe.architecture == DEFAULT else _as_published
    scorers, cut_short = method(encoder, course, recipe, workshop, progress)

    progress("measure", 0, 1)
    graded = grade(scorers, course, recipe.threshold)
    save_networks(encoder, scorers[0], tokenizer, workshop, recipe.architecture)
    card = _card(course, recipe, graded, cut_short, layout.checksums(workshop, recipe.architecture))
    _publish(card, workshop, folder)
    progress("measure", 1, 1)
    return card


def _in_two_stages(
    encoder: BiEncoder, course: Course, recipe: Recipe, workshop: Path, progress: Progress
) -> tuple[tuple[Scorer, ...], bool]:
    """Tune the encoder, and train PR-CDLM on top of it. Both score. The flag tells whether time was short."""
    seconds = ENCODER_SHARE * recipe.seconds_left
    stages = [optimise(InBatch(encoder, course), seconds, recipe.seed, workshop / "encoder.step", progress)]
    pr_cdlm = new_network(DESIGNS[DEFAULT], copy.deepcopy(encoder.transformer), encoder.sequencer, recipe.seed)
    if (listwise := Listwise.of(pr_cdlm, course)).size:
        stages.append(optimise(listwise, recipe.seconds_left, recipe.seed, workshop / "pr-cdlm.step", progress))
    return (pr_cdlm, encoder), any(stage.cut_short for stage in stages)


def _as_published(
    encoder: BiEncoder, course: Course, recipe: Recipe, workshop: Path, progress: Progress
) -> tuple[tuple[Scorer, ...], bool]:
    """Train a model by its own stages. The encoder stays as it is, and does not score."""
    design = DESIGNS[recipe.architecture]
    network = new_network(design, copy.deepcopy(encoder.transformer), encoder.sequencer, recipe.seed)
    drills = drills_of(course.lessons, design, recipe.window, recipe.seed)
    return (network,), teach(design, network, drills, recipe.seconds_left, recipe.seed, workshop, progress).cut_short


def save_networks(encoder: BiEncoder, network: Any, tokenizer: Any, folder: Path, architecture: str = DEFAULT) -> None:
    tokenizer.model_max_length = ENTRY_TOKENS
    with quietly():
        encoder.transformer.save_pretrained(folder / layout.ENCODER_FOLDER)
        tokenizer.save_pretrained(folder / layout.ENCODER_FOLDER)
    shared = encoder.state_dict()
    own = {n: w for n, w in network.state_dict().items() if n not in shared or not torch.equal(w, shared[n])}
    save_file(own, folder / layout.network_file(architecture))


def _workshop(folder: Path, course: Course, recipe: Recipe) -> Path:
    """Where the run keeps its checkpoints. Those of the same links and recipe are resumed; others are dropped."""
    digest = hashlib.sha256(repr((recipe.architecture, recipe.base, recipe.context, recipe.seed)).encode())
    for lesson in course.lessons:
        digest.update(repr((lesson.part.solutions.texts.tolist(), lesson.part.problems.texts.tolist())).encode())
        digest.update(lesson.training.keys.tobytes() + lesson.held_out.keys.tobytes())
    workshop = folder / layout.UNFINISHED_FOLDER / digest.hexdigest()[:16]
    if any(workshop.glob("*.step")):
        logger.info("Resuming the interrupted training in %s.", folder)
    elif any(workshop.parent.glob("*/*.step")):
        logger.info("Starting afresh: the interrupted training in %s had other data or options.", folder)
        shutil.rmtree(workshop.parent)
    workshop.mkdir(parents=True, exist_ok=True)
    (folder / layout.UNFINISHED_MARK).touch()
    return workshop


def _card(course: Course, recipe: Recipe, graded: Grade, cut_short: bool, checksums: dict[str, str]) -> Card:
    blend, (training, held_out) = graded.blend, course.sizes
    network, encoder, *_ = *blend.scores, 0.0
    return Card(
        architecture=recipe.architecture,
        base=Path(recipe.base).resolve().name if Path(recipe.base).is_dir() else recipe.base,
        context=recipe.context,
        seed=recipe.seed,
        minutes=round((time.monotonic() - recipe.started) / 60, 1),
        cut_short=cut_short,
        data=Data(
            labels=course.labels,
            problems=sum(len(lesson.part.problems) for lesson in course.lessons),
            solutions=sum(len(lesson.part.solutions) for lesson in course.lessons),
            training_links=training,
            held_out_links=held_out,
        ),
        held_out=HeldOut(f1_without=graded.f1_without, f1_with=graded.f1_with),
        weights=Weights(pr_cdlm=network, encoder=encoder, text=blend.text, bias=blend.bias),
        checksums=checksums,
    )


def _publish(card: Card, workshop: Path, folder: Path) -> None:
    """An earlier model stays in use until now. The card goes first and comes last, so no mixture passes for a model."""
    (workshop / layout.CARD_FILE).write_text(card.model_dump_json(indent=2) + "\n", encoding="utf-8")
    for weights in workshop.rglob("*.safetensors"):  # Written for their owner alone, which locks out a service account.
        shutil.copymode(workshop / layout.CARD_FILE, weights)
    (folder / layout.CARD_FILE).unlink(missing_ok=True)
    shutil.rmtree(folder / layout.ENCODER_FOLDER, ignore_errors=True)
    for architecture in DESIGNS:
        (folder / layout.network_file(architecture)).unlink(missing_ok=True)
    for name in (layout.ENCODER_FOLDER, layout.network_file(card.architecture), layout.CARD_FILE):
        (workshop / name).replace(folder / name)
    shutil.rmtree(workshop.parent)

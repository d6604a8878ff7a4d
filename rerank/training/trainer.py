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
from rerank.scorers import folder as layout
from rerank.scorers.folder import Card, Data, HeldOut, Weights
from rerank.scorers.networks import ENTRY_TOKENS, BiEncoder, PrCdlm, sequencer_of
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


def train_model(
    course: Course, transformer: Any, tokenizer: Any, recipe: Recipe, folder: Path, progress: Progress
) -> Card:
    """Tune the encoder, train PR-CDLM on top of it, and weigh both on the held-out links."""
    workshop = _workshop(folder, course, recipe)
    deadline = recipe.started + recipe.seconds - max(RESERVE_SHARE * recipe.seconds, MIN_RESERVE)

    def left() -> float:
        return max(deadline - time.monotonic(), MIN_SECONDS)

    device = "cuda" if on_gpu() else "cpu"
    encoder = BiEncoder(transformer, sequencer_of(tokenizer)).to(device)
    stages = [
        optimise(InBatch(encoder, course), ENCODER_SHARE * left(), recipe.seed, workshop / "encoder.step", progress)
    ]
    with torch.random.fork_rng([]):
        torch.manual_seed(recipe.seed)
        pr_cdlm = PrCdlm(copy.deepcopy(transformer), encoder.sequencer).to(device)
    if (listwise := Listwise.of(pr_cdlm, course)).size:
        stages.append(optimise(listwise, left(), recipe.seed, workshop / "pr-cdlm.step", progress))

    progress("measure", 0, 1)
    graded = grade((pr_cdlm, encoder), course, recipe.threshold)
    save_networks(encoder, pr_cdlm, tokenizer, workshop)
    card = _card(course, recipe, graded, any(stage.cut_short for stage in stages), layout.checksums(workshop))
    _publish(card, workshop, folder)
    progress("measure", 1, 1)
    return card


def save_networks(encoder: BiEncoder, pr_cdlm: PrCdlm, tokenizer: Any, folder: Path) -> None:
    tokenizer.model_max_length = ENTRY_TOKENS
    with quietly():
        encoder.transformer.save_pretrained(folder / layout.ENCODER_FOLDER)
        tokenizer.save_pretrained(folder / layout.ENCODER_FOLDER)
    shared = encoder.state_dict()
    own = {n: w for n, w in pr_cdlm.state_dict().items() if n not in shared or not torch.equal(w, shared[n])}
    save_file(own, folder / layout.PR_CDLM_FILE)


def _workshop(folder: Path, course: Course, recipe: Recipe) -> Path:
    """Where the run keeps its checkpoints. Those of the same links and recipe are resumed; others are dropped."""
    digest = hashlib.sha256(repr((recipe.base, recipe.context, recipe.seed)).encode())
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
    return Card(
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
        weights=Weights(pr_cdlm=blend.scores[0], encoder=blend.scores[1], text=blend.text, bias=blend.bias),
        checksums=checksums,
    )


def _publish(card: Card, workshop: Path, folder: Path) -> None:
    """An earlier model stays in use until now. The card goes first and comes last, so no mixture passes for a model."""
    (workshop / layout.CARD_FILE).write_text(card.model_dump_json(indent=2) + "\n", encoding="utf-8")
    for weights in workshop.rglob("*.safetensors"):  # Written for their owner alone, which locks out a service account.
        shutil.copymode(workshop / layout.CARD_FILE, weights)
    (folder / layout.CARD_FILE).unlink(missing_ok=True)
    shutil.rmtree(folder / layout.ENCODER_FOLDER, ignore_errors=True)
    for name in (layout.ENCODER_FOLDER, layout.PR_CDLM_FILE, layout.CARD_FILE):
        (workshop / name).replace(folder / name)
    shutil.rmtree(workshop.parent)

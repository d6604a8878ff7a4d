"""Trains a model on a log's links and writes its folder."""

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
from rerank.models import Scorer
from rerank.models import folder as layout
from rerank.models.architectures import ARCHITECTURES, DEFAULT, Context
from rerank.models.folder import Card, Data, HeldOutF1, Weights
from rerank.models.networks import ENTRY_TOKENS, BiEncoder, sequencer_of
from rerank.training.calibration import Calibration, calibrate
from rerank.training.data import TrainingData
from rerank.training.loop import optimise
from rerank.training.objectives import InBatch, Listwise
from rerank.training.sampling import new_network, sample_pairs, train_in_stages

logger = logging.getLogger(__name__)

ENCODER_SHARE = 0.8
"""Of the time for training. PR-CDLM has the rest, and whatever the encoder leaves."""
RESERVE_SHARE, MIN_RESERVE_SECONDS = 0.1, 90.0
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
        deadline = self.started + self.seconds - max(RESERVE_SHARE * self.seconds, MIN_RESERVE_SECONDS)
        return max(deadline - time.monotonic(), MIN_SECONDS)


def train_model(
    training_data: TrainingData, transformer: Any, tokenizer: Any, recipe: Recipe, folder: Path, progress: Progress
) -> Card:
    """Train the recipe's architecture, calibrate it on the held-out links, write its folder and return its card."""
    checkpoint_dir = _checkpoint_dir(folder, training_data, recipe)
    encoder = BiEncoder(transformer, sequencer_of(tokenizer)).to("cuda" if on_gpu() else "cpu")
    method = _in_two_stages if recipe.architecture == DEFAULT else _as_published
    scorers, cut_short = method(encoder, training_data, recipe, checkpoint_dir, progress)

    progress("measure", 0, 1)
    calibrated = calibrate(scorers, training_data, recipe.threshold)
    save_networks(encoder, scorers[0], tokenizer, checkpoint_dir, recipe.architecture)
    card = _card(training_data, recipe, calibrated, cut_short, layout.checksums(checkpoint_dir, recipe.architecture))
    _publish(card, checkpoint_dir, folder)
    progress("measure", 1, 1)
    return card


def _in_two_stages(
    encoder: BiEncoder, training_data: TrainingData, recipe: Recipe, checkpoint_dir: Path, progress: Progress
) -> tuple[tuple[Scorer, ...], bool]:
    """Tune the encoder and train PR-CDLM on top of it. Return both as scorers, and whether time was short."""
    seconds = ENCODER_SHARE * recipe.seconds_left
    stages = [
        optimise(InBatch(encoder, training_data), seconds, recipe.seed, checkpoint_dir / "encoder.step", progress)
    ]
    pr_cdlm = new_network(ARCHITECTURES[DEFAULT], copy.deepcopy(encoder.transformer), encoder.sequencer, recipe.seed)
    if (listwise := Listwise.of(pr_cdlm, training_data)).size:
        stages.append(optimise(listwise, recipe.seconds_left, recipe.seed, checkpoint_dir / "pr-cdlm.step", progress))
    return (pr_cdlm, encoder), any(stage.cut_short for stage in stages)


def _as_published(
    encoder: BiEncoder, training_data: TrainingData, recipe: Recipe, checkpoint_dir: Path, progress: Progress
) -> tuple[tuple[Scorer, ...], bool]:
    """Train a model by its own stages. The encoder stays as it is, and does not score."""
    kind = ARCHITECTURES[recipe.architecture]
    network = new_network(kind, copy.deepcopy(encoder.transformer), encoder.sequencer, recipe.seed)
    samples = sample_pairs(training_data.tenant_splits, kind, recipe.window, recipe.seed)
    return (network,), train_in_stages(
        kind, network, samples, recipe.seconds_left, recipe.seed, checkpoint_dir, progress
    ).cut_short


def save_networks(encoder: BiEncoder, network: Any, tokenizer: Any, folder: Path, architecture: str = DEFAULT) -> None:
    tokenizer.model_max_length = ENTRY_TOKENS
    with quietly():
        encoder.transformer.save_pretrained(folder / layout.ENCODER_FOLDER)
        tokenizer.save_pretrained(folder / layout.ENCODER_FOLDER)
    shared = encoder.state_dict()
    own = {n: w for n, w in network.state_dict().items() if n not in shared or not torch.equal(w, shared[n])}
    save_file(own, folder / layout.network_file(architecture))


def _checkpoint_dir(folder: Path, training_data: TrainingData, recipe: Recipe) -> Path:
    """Return the run's checkpoint folder. Checkpoints of the same links and recipe are resumed, others deleted."""
    digest = hashlib.sha256(repr((recipe.architecture, recipe.base, recipe.context, recipe.seed)).encode())
    for tenant_split in training_data.tenant_splits:
        digest.update(
            repr((tenant_split.part.solutions.texts.tolist(), tenant_split.part.problems.texts.tolist())).encode()
        )
        digest.update(tenant_split.training.keys.tobytes() + tenant_split.held_out.keys.tobytes())
    checkpoint_dir = folder / layout.UNFINISHED_FOLDER / digest.hexdigest()[:16]
    if any(checkpoint_dir.glob("*.step")):
        logger.info("Resuming the interrupted training in %s.", folder)
    elif any(checkpoint_dir.parent.glob("*/*.step")):
        logger.info("Starting afresh: the interrupted training in %s had other data or options.", folder)
        shutil.rmtree(checkpoint_dir.parent)
    checkpoint_dir.mkdir(parents=True, exist_ok=True)
    (folder / layout.UNFINISHED_MARK).touch()
    return checkpoint_dir


def _card(
    training_data: TrainingData, recipe: Recipe, calibrated: Calibration, cut_short: bool, checksums: dict[str, str]
) -> Card:
    blend, (training, held_out) = calibrated.blend, training_data.sizes
    network, encoder, *_ = *blend.scores, 0.0
    return Card(
        architecture=recipe.architecture,
        base=Path(recipe.base).resolve().name if Path(recipe.base).is_dir() else recipe.base,
        context=recipe.context,
        seed=recipe.seed,
        minutes=round((time.monotonic() - recipe.started) / 60, 1),
        cut_short=cut_short,
        data=Data(
            labels=training_data.labels,
            problems=sum(len(tenant_split.part.problems) for tenant_split in training_data.tenant_splits),
            solutions=sum(len(tenant_split.part.solutions) for tenant_split in training_data.tenant_splits),
            training_links=training,
            held_out_links=held_out,
        ),
        held_out=HeldOutF1(f1_without=calibrated.f1_without, f1_with=calibrated.f1_with),
        weights=Weights(pr_cdlm=network, encoder=encoder, text=blend.text, bias=blend.bias),
        checksums=checksums,
    )


def _publish(card: Card, checkpoint_dir: Path, folder: Path) -> None:
    """Move the trained model from the checkpoint folder into `folder`. An earlier model stays in use until now.

    The card is deleted first and moved last, so that no mixture of two passes for a model.
    """
    (checkpoint_dir / layout.CARD_FILE).write_text(card.model_dump_json(indent=2) + "\n", encoding="utf-8")
    # Written for their owner alone, which locks out a service account.
    for weights in checkpoint_dir.rglob("*.safetensors"):
        shutil.copymode(checkpoint_dir / layout.CARD_FILE, weights)
    (folder / layout.CARD_FILE).unlink(missing_ok=True)
    shutil.rmtree(folder / layout.ENCODER_FOLDER, ignore_errors=True)
    for architecture in ARCHITECTURES:
        (folder / layout.network_file(architecture)).unlink(missing_ok=True)
    for name in (layout.ENCODER_FOLDER, layout.network_file(card.architecture), layout.CARD_FILE):
        (checkpoint_dir / name).replace(folder / name)
    shutil.rmtree(checkpoint_dir.parent)

"""Trains a model on a log's links and writes its folder."""

import copy
import hashlib
import logging
import shutil
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.numpy import load_file, save
from safetensors.torch import save_file

from index.encoders import load_token_encoder
from index.export import quietly
from index.models import SBERT, locate
from index.progress import Progress
from rerank.models import Scorer
from rerank.models import folder as layout
from rerank.models.architectures import ARCHITECTURES, DEFAULT, Context
from rerank.models.folder import Card, Data, HeldOutF1, Weights
from rerank.models.networks import load_transformer, sequencer_of
from rerank.models.pr_cdlm import ADAPTER_FILE, PrCdlm, new_adapter
from rerank.models.reranker import Blend
from rerank.models.shortlist import RECORD_TOKENS
from rerank.training.calibration import TRUST, Calibration, calibrate
from rerank.training.data import TenantSplit, TrainingData
from rerank.training.listwise import Labelled, Lists, Listwise
from rerank.training.loop import optimise
from rerank.training.sampling import new_network, sample_pairs, train_in_stages

logger = logging.getLogger(__name__)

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


def train_model(training_data: TrainingData, recipe: Recipe, folder: Path, progress: Progress) -> Card:
    """Train the recipe's architecture, calibrate it on the held-out links, write its folder and return its card."""
    is_adapter = recipe.architecture == DEFAULT
    if not (is_adapter and recipe.base == SBERT):
        transformer, tokenizer = load_transformer(locate(recipe.base))
        ARCHITECTURES[recipe.architecture].check(transformer)
    checkpoint_dir = _checkpoint_dir(folder, training_data, recipe)
    scorer: Scorer
    if is_adapter:
        scorer, cut_short = _adapter(training_data, recipe, checkpoint_dir, progress)
    else:
        scorer, cut_short = _as_published(transformer, tokenizer, training_data, recipe, checkpoint_dir, progress)
    if is_adapter and recipe.base != SBERT:
        _save_base(transformer, tokenizer, checkpoint_dir)

    progress("measure", 0, 1)
    blend = Blend((TRUST, 0.0)) if is_adapter and training_data.labels == "known" else None
    calibrated = calibrate(scorer, blend, training_data, recipe.threshold)
    card = _card(training_data, recipe, calibrated, cut_short, layout.checksums(checkpoint_dir, recipe.architecture))
    _publish(card, checkpoint_dir, folder)
    progress("measure", 1, 1)
    return card


def _adapter(data: TrainingData, recipe: Recipe, checkpoint_dir: Path, progress: Progress) -> tuple[PrCdlm, bool]:
    """Train and save PR-CDLM's adapter, from the shipped one if the base is its own. Also return if time was short."""
    base = load_token_encoder(recipe.base, RECORD_TOKENS)
    rng, width = np.random.default_rng(recipe.seed), base.token_states(["."])[0].shape[1]
    adapter, cut_short = load_file(ADAPTER_FILE) if recipe.base == SBERT else new_adapter(width, rng), False
    listed = Lists.of_doubtful if data.labels == "known" else Lists.of_sure
    if lists := listed(base, list(map(_labelled, data.tenant_splits)), progress):
        objective = Listwise(adapter, lists)
        state = optimise(objective, recipe.seconds_left, recipe.seed, checkpoint_dir / "pr-cdlm.step", progress)
        adapter, cut_short = objective.adapter, state.cut_short
    (checkpoint_dir / layout.network_file(DEFAULT)).write_bytes(save(adapter))
    return PrCdlm(base, adapter), cut_short


def _labelled(split: TenantSplit) -> Labelled:
    """Label the blind predictions. A link that was written as one entry is left out, since its time gives it away."""
    links, weights = split.training[~split.part.one_entry(split.training)], split.alone * ~split.tested
    weights[links.solutions] = split.blind.part.open[links.solutions]
    return Labelled(split.blind, split.blind.pairs.among(links), weights)


def _as_published(
    transformer: Any, tokenizer: Any, data: TrainingData, recipe: Recipe, checkpoint_dir: Path, progress: Progress
) -> tuple[Scorer, bool]:
    """Train and save a published model by its own stages. Also return whether time was short."""
    kind = ARCHITECTURES[recipe.architecture]
    network = new_network(kind, copy.deepcopy(transformer), sequencer_of(tokenizer), recipe.seed)
    samples = sample_pairs(data.tenant_splits, kind, recipe.window, recipe.seed)
    effort = train_in_stages(kind, network, samples, recipe.seconds_left, recipe.seed, checkpoint_dir, progress)
    save_network(transformer, network, tokenizer, checkpoint_dir, recipe.architecture)
    return network, effort.cut_short


def save_network(base: Any, network: Any, tokenizer: Any, folder: Path, architecture: str) -> None:
    """Write the base, and the weights in which a network differs from it."""
    _save_base(base, tokenizer, folder)
    shared = {f"transformer.{name}": weights for name, weights in base.state_dict().items()}
    own = {n: w for n, w in network.state_dict().items() if n not in shared or not torch.equal(w.cpu(), shared[n])}
    save_file(own, folder / layout.network_file(architecture))


def _save_base(base: Any, tokenizer: Any, folder: Path) -> None:
    with quietly():
        base.save_pretrained(folder / layout.ENCODER_FOLDER)
        tokenizer.save_pretrained(folder / layout.ENCODER_FOLDER)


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
    blend, (training, held_out) = calibrated.blend or Blend((0.0,)), training_data.sizes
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
        weights=Weights(pr_cdlm=network, encoder=encoder, text=blend.text, bias=blend.bias, features=blend.features),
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
        if (checkpoint_dir / name).exists():
            (checkpoint_dir / name).replace(folder / name)
    shutil.rmtree(checkpoint_dir.parent)

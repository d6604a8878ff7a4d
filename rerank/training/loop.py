"""One stage of training: bounded in time, stopped early, and resumed after an interruption."""

import json
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

from index.errors import ModelError
from index.progress import Progress

WARMUP = 0.04
COOLDOWN = 0.6
"""If time is short, the learning rate falls to zero over this last share of it."""
PATIENCE = 2
"""Epochs without a better held-out score."""
SAVE_EVERY_SECONDS = 60.0


class Objective(Protocol):
    name: str
    size: int
    """The number of examples."""
    batch_size: int
    epochs: int

    @property
    def network(self) -> torch.nn.Module: ...

    def parameter_groups(self) -> list[dict]: ...

    def loss(self, examples: np.ndarray, rng: np.random.Generator) -> Tensor: ...

    def validate(self) -> float:
        """Return a score on held-out links. Higher is better."""
        ...


@dataclass
class State:
    step: int = 0
    seconds: float = 0.0
    best: float = -np.inf
    stale: int = 0
    cut_short: bool = False
    done: bool = False


def optimise(
    objective: Objective,
    seconds: float,
    seed: int,
    checkpoint: Path,
    progress: Progress,
    warmup_steps: int = 0,
    patience: int = PATIENCE,
) -> State:
    """Train, and leave the network at its best epoch. Each step depends on `seed` and its number alone."""
    optimiser = torch.optim.AdamW(objective.parameter_groups(), fused=True)
    rates = [group["lr"] for group in optimiser.param_groups]
    weights = _changing(objective.network)
    state, best = _restore(checkpoint, weights, optimiser) if checkpoint.exists() else (State(), _copy(weights))
    half = _half_precision(device := next(iter(weights.values())).device)
    scaler = torch.amp.GradScaler(device.type, enabled=half == torch.float16)
    per_epoch = max(objective.size // objective.batch_size, 1)
    steps, started, saved = per_epoch * objective.epochs, time.monotonic() - state.seconds, time.monotonic()

    while not state.done:
        epoch, batch = divmod(state.step, per_epoch)
        planned = min((state.step + 1) / (warmup_steps or WARMUP * steps), 1) * (1 - state.step / steps)
        affordable = max(1 - state.seconds / seconds, 0) / COOLDOWN
        state.cut_short |= affordable < planned
        for group, rate in zip(optimiser.param_groups, rates, strict=True):
            group["lr"] = rate * min(planned, affordable)
        order = np.random.default_rng([seed, epoch]).permutation(objective.size)
        examples = order[batch * objective.batch_size :][: objective.batch_size]
        with torch.autocast(device.type, half, enabled=half is not None):
            loss = objective.loss(examples, np.random.default_rng([seed, epoch, batch]))
        _descend(loss, weights, optimiser, scaler)

        state.step += 1
        state.seconds = time.monotonic() - started
        out_of_time = state.seconds >= seconds and state.step < steps
        if out_of_time and state.step <= per_epoch:  # There is no other epoch to prefer.
            best = _copy(weights)
        elif state.step % per_epoch == 0 or out_of_time:
            score = objective.validate()
            state.stale = 0 if score >= state.best else state.stale + 1
            if state.stale == 0:
                state.best, best = score, _copy(weights)
        state.cut_short |= out_of_time
        state.done = out_of_time or state.step == steps or state.stale >= patience
        if state.done or time.monotonic() - saved > SAVE_EVERY_SECONDS:
            _save(checkpoint, state, weights, best, optimiser)
            saved = time.monotonic()
        progress(objective.name, round(100 * min(max(state.step / steps, state.seconds / seconds, state.done), 1)), 100)
    objective.network.load_state_dict(best, strict=False)
    return state


def _changing(network: torch.nn.Module) -> dict[str, Tensor]:
    """Return the tensors that training alters: the trainable weights, and the statistics of batch normalisation."""
    found: dict[str, Tensor] = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
    for name, module in network.named_modules():
        if isinstance(module, torch.nn.BatchNorm1d):
            found |= dict(module.named_buffers(name))
    return found


def _half_precision(device: torch.device) -> torch.dtype | None:
    """Return bf16 where the hardware has it, fp16 on older GPUs, and otherwise None.

    Emulated on a processor, either is slower than fp32.
    """
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported() else None


def _descend(loss: Tensor, weights: dict, optimiser: torch.optim.Optimizer, scaler: torch.amp.GradScaler) -> None:
    scaler.scale(loss).backward()
    scaler.unscale_(optimiser)
    torch.nn.utils.clip_grad_norm_(weights.values(), 1.0)
    scaler.step(optimiser)
    scaler.update()
    optimiser.zero_grad()


def _copy(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name: weight.detach().clone() for name, weight in weights.items()}


def _save(path: Path, state: State, weights: dict, best: dict[str, Tensor], optimiser: torch.optim.Optimizer) -> None:
    tensors = {f"now/{name}": weight.detach() for name, weight in weights.items()}
    tensors |= {f"best/{name}": weight for name, weight in best.items()}
    for name, weight in weights.items():
        tensors |= {f"{kind}/{name}": value for kind, value in optimiser.state.get(weight, {}).items()}
    save_file(tensors, path.with_suffix(".draft"), {"state": json.dumps(asdict(state))})
    path.with_suffix(".draft").replace(path)


def _restore(path: Path, weights: dict, optimiser: torch.optim.Optimizer) -> tuple[State, dict[str, Tensor]]:
    try:
        tensors, best = load_file(path), {}
    except SafetensorError as error:
        raise ModelError(
            "The checkpoint {path} is damaged. Delete it, and that stage starts afresh.", path=path
        ) from error
    for key, tensor in tensors.items():
        kind, name = key.split("/")
        tensor = tensor.to(weights[name].device, copy=True)
        if kind == "now":
            weights[name].data.copy_(tensor)
        elif kind == "best":
            best[name] = tensor
        else:
            optimiser.state[weights[name]][kind] = tensor
    with safe_open(path, "pt") as file:
        return State(**json.loads(file.metadata()["state"])), best

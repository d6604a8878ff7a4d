"""Where the models run. Importing this costs nothing."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Literal, get_args

from index.errors import ModelError, first_line

Device = Literal["auto", "cpu", "cuda"]

_DRIVERS = ("/dev/nvidiactl", "/dev/dxg", "/dev/kfd")

_chosen: ContextVar[Device] = ContextVar("device", default="auto")
_preferred: Device = "auto"


@contextmanager
def using(device: Device) -> Iterator[None]:
    """Load models, train and retrieve on this device, in this thread. "auto" leaves an outer choice as it is."""
    _check(device)
    token = _chosen.set(_chosen.get() if device == "auto" else device)
    try:
        yield
    finally:
        _chosen.reset(token)


def prefer(device: Device) -> None:
    """Set the device that "auto" means from now on, in every thread of the process."""
    global _preferred
    _check(device)
    _preferred = device


def _check(device: Device) -> None:
    if device not in get_args(Device):
        raise ModelError(
            "The device {device!r} is unknown. Choose from {choices}.", device=device, choices=list(get_args(Device))
        )
    if device == "cuda" and (obstacle := gpu_obstacle()):
        raise ModelError(
            "The device cuda cannot be used: {obstacle}. Choose the device cpu or auto.", obstacle=obstacle
        )


def chosen() -> Device:
    """Return the device that was asked for. Unlike `on_gpu`, this never starts PyTorch, which takes seconds."""
    return _preferred if _chosen.get() == "auto" else _chosen.get()


def on_gpu() -> bool:
    """Return whether a transformer that is loaded now belongs on a GPU."""
    return chosen() != "cpu" and has_gpu()


def has_gpu() -> bool:
    return not gpu_obstacle()


@cache
def gpu_obstacle() -> str:
    """Return why PyTorch cannot use a GPU, or "" if it can. It is slow to import, so it is asked last."""
    if os.name != "nt" and not any(Path(driver).exists() for driver in _DRIVERS):
        return "this machine has no GPU driver"
    from importlib import metadata

    if metadata.version("torch").endswith("+cpu"):
        return "the installed PyTorch is a build without CUDA"
    import torch

    if not torch.cuda.is_available():
        return "PyTorch finds no GPU"
    try:  # A build that has no kernels for this card still calls it available.
        (torch.ones(2, 2, device="cuda").half() @ torch.ones(2, 2, device="cuda").half()).sum().item()
    except (RuntimeError, AssertionError) as error:
        return f"this build of PyTorch cannot compute on the GPU ({first_line(error)})"
    return ""

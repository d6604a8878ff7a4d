"""The back end on Ray Data: each job is a block of a dataset, and a pool of actors holds the models."""

import logging
import os
import pickle
import socket
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

import pyarrow as pa
import ray
from ray import cloudpickle

from index.devices import Device, using
from index.errors import ModelError, first_line
from index.messages import Message
from recommender.errors import InputError
from recommender.linking.backend import Backend, Job, Result
from recommender.memory import share_one_heap

ACTOR_CPUS = 0.5
"""There is an actor for each CPU, but it claims half: Ray's own tasks and the actors of a lost node need room too."""
CONNECT_SECONDS = 10
READ_RELEASE = "2.61"
"""The release of Ray whose source was read for every outside contact. No other is started here."""

_PRIVATE = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On any system, this means the loopback address.
    "RAY_OVERRIDE_RESOURCES": '{"TPU": 0}',  # It takes any /dev/accel0 for one, and asks Google's metadata address.
    "RAY_worker_niceness": "0",  # On a busy machine, actors would otherwise hardly get a turn.
}


@contextmanager
def on_ray(address: str | None, device: Device) -> Iterator[Backend]:
    """Use the Ray that this process is connected to, or else join the one at `address`, or else start one."""
    if ray.is_initialized():
        yield RayBackend(device)
        return
    try:
        if address:
            _join(address)
        else:
            with private():
                ray.init("local", include_dashboard=False, logging_level=logging.ERROR, log_to_driver=False)
        yield RayBackend(device)
    finally:
        ray.shutdown()


@contextmanager
def private() -> Iterator[None]:
    """Keep a Ray that starts within this block on the loopback address, and from contacting anything.

    Even without a dashboard and usage statistics, Ray starts an API server that asks the cloud providers' metadata
    addresses where it runs. No option turns that off, and nothing here needs the server.
    """
    refusal = InputError(
        "Ray {version} is not started here, since it may contact addresses outside this machine. Run: pip "
        "install 'ray[data]=={read_release}.*'. Or start a cluster yourself, and give {argument.ray_address}.",
        version=ray.__version__,
        read_release=READ_RELEASE,
    )
    if not ray.__version__.startswith(f"{READ_RELEASE}."):
        raise refusal
    with ExitStack() as patched:
        try:
            patched.enter_context(patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False))
            patched.enter_context(patch("ray._private.node.Node.start_api_server"))
        except (AttributeError, ImportError) as error:
            raise refusal from error
        patched.enter_context(patch.dict(os.environ, _PRIVATE))
        yield


def _join(address: str) -> None:
    """Connect to a cluster, after checking that its address answers. Ray itself would try a dead one for minutes."""
    try:
        if address != "auto":
            place = urlsplit(f"//{address}")
            if not place.hostname or not place.port:
                raise ValueError("it is not of the form HOST:PORT")
            socket.create_connection((place.hostname, place.port), CONNECT_SECONDS).close()
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
        raise InputError(
            "Cannot join a Ray cluster at {address!r} ({cause}). Run this on one of its nodes and give the head's "
            "HOST:PORT or auto, or leave the address out to start Ray here.",
            address=address,
            cause=first_line(error),
        ) from None


@dataclass(frozen=True)
class RayBackend:
    """Jobs wait in Ray's object store, which spills to disk. Those of a lost actor or node are run again."""

    device: Device

    def map(
        self,
        work: Callable[[Job], Result],
        jobs: Iterable[tuple[int, Job]],
        load: Callable[[], Callable[[Job], Result]] | None = None,
    ) -> Iterator[tuple[int, Result]]:
        blocks: list[Any] = [ray.put(_packed(job)) for job in jobs]
        if not blocks:
            return
        resources = ray.cluster_resources()
        gpus = int(resources.get("GPU", 0)) if load and self.device != "cpu" else 0
        if not (actors := min(gpus or int(resources.get("CPU", 0)), len(blocks))):
            raise InputError("The Ray cluster has no CPUs. Add a worker node, or leave the address out.")
        dataset, recipe = ray.data.from_arrow_refs(blocks), ray.put(_sendable(load or (lambda: work)))
        _quieten(dataset.context)
        results = dataset.map_batches(
            _Actor,
            fn_constructor_args=([recipe], self.device if gpus else "cpu"),
            batch_size=None,
            batch_format="pyarrow",
            compute=ray.data.ActorPoolStrategy(min_size=1, max_size=actors, initial_size=actors),
            num_cpus=ACTOR_CPUS,
            num_gpus=min(gpus, 1),
        )
        for batch in results.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
            for result, notices in _unpacked(batch):
                for name, level, text in notices:
                    logging.getLogger(name).log(level, text)
                if isinstance(result, ModelError):
                    raise ModelError("On a node of the Ray cluster: {result}", result=result)
                if isinstance(result, InputError):
                    raise result
                yield result


class _Actor(logging.Handler):
    """Loads its models for the first job. What a job logs, and an error with a remedy, go back with its result."""

    def __init__(self, recipe: list[ray.ObjectRef], device: Device) -> None:
        super().__init__()
        self._recipe, self._device, self._notices = recipe[0], device, list[tuple[str, int, str]]()
        share_one_heap()
        for logger in map(logging.getLogger, ("index", "rerank", "recommender")):
            logger.setLevel(logging.INFO)
            logger.handlers, logger.propagate = [self], False

    @cached_property
    def _work(self) -> Callable[[Any], Any]:
        return pickle.loads(ray.get(self._recipe))()

    def emit(self, record: logging.LogRecord) -> None:
        text = record.msg if isinstance(record.msg, Message) else record.getMessage()
        self._notices.append((record.name, record.levelno, text))

    def __call__(self, batch: pa.Table) -> pa.Table:
        return pa.concat_tables(_packed(self._done(*job)) for job in _unpacked(batch))

    def _done(self, number: int, job: object) -> tuple[object, list[tuple[str, int, str]]]:
        self._notices = []
        try:
            with using(self._device):
                return (number, self._work(job)), self._notices
        except (InputError, ModelError) as error:
            return error, self._notices


def _packed(value: object) -> pa.Table:
    return pa.table({"value": pa.array([pickle.dumps(value)], pa.large_binary())})


def _unpacked(batch: pa.Table) -> Iterator[Any]:
    return (pickle.loads(value.as_buffer()) for value in batch["value"])


def _sendable(recipe: object) -> bytes:
    try:
        return cloudpickle.dumps(recipe)
    except (TypeError, pickle.PicklingError) as error:
        raise InputError(
            "The encoder cannot be sent to Ray's actors ({cause}). Give its name or folder.", cause=first_line(error)
        ) from None


def _quieten(context: Any) -> None:
    """Turn off Ray Data's progress bars and messages, since the caller shows the progress."""
    context.enable_progress_bars = context.print_on_execution_start = False
    logging.getLogger("ray.data").setLevel(logging.ERROR)

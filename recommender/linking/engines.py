"""Where the blocks of texts and the chunks of a run are worked on. An engine only schedules them."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Generic, Literal, Protocol, TypeVar

from index.devices import Device as Device
from index.devices import prefer as prefer
from recommender import options
from recommender.errors import InputError

EngineName = Literal["local", "ray"]

Job = TypeVar("Job")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Worker(Generic[Job, Result]):
    """A function that needs models."""

    here: Callable[[Job], Result]
    """With the models that this process holds."""
    elsewhere: Callable[[], Callable[[Job], Result]]
    """Can be sent to another process, where it loads them."""


class Engine(Protocol):
    def __call__(self, worker: Worker[Job, Result], jobs: Iterable[Job]) -> Iterator[Result]:
        """The result of each job, in any order."""
        ...


def locally(worker: Worker[Job, Result], jobs: Iterable[Job]) -> Iterator[Result]:
    return map(worker.here, jobs)


def choose_engine(name: EngineName, ray_address: str | None, device: Device) -> AbstractContextManager[Engine]:
    """A bad choice is refused now. The engine starts when it is entered."""
    options.check_choice("engine", name, EngineName)
    if name == "local":
        if ray_address:
            raise InputError("A Ray address needs the engine ray. Add --engine ray, or leave the address out.")
        return nullcontext(locally)
    if not find_spec("ray"):
        raise InputError("The engine ray needs Ray, which is missing. In a clone, run: pip install '.[ray]'")
    from recommender.linking.cluster import on_ray

    return on_ray(ray_address, device)

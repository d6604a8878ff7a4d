"""Where the jobs of a run are worked on: in this process, or on Ray. A back end has no effect on their results."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from importlib.util import find_spec
from typing import Literal, Protocol, TypeVar

from index.devices import Device
from index.threads import in_threads
from recommender import options
from recommender.errors import InputError

EngineName = Literal["local", "ray"]
Job = TypeVar("Job")
Result = TypeVar("Result")


class Backend(Protocol):
    def map(
        self,
        work: Callable[[Job], Result],
        jobs: Iterable[tuple[int, Job]],
        load: Callable[[], Callable[[Job], Result]] | None = None,
    ) -> Iterator[tuple[int, Result]]:
        """Yield the result of each numbered job with its number, in any order.

        Args:
            load: Makes `work` in another process, where that holds models which cannot be sent there.
        """
        ...


class LocalBackend:
    def map(
        self, work: Callable[[Job], Result], jobs: Iterable[tuple[int, Job]], load: object = None
    ) -> Iterator[tuple[int, Result]]:
        # Work with a model uses every core by itself.
        return ((number, work(job)) for number, job in jobs) if load else in_threads(work, jobs)


def choose_backend(
    name: EngineName, ray_address: str | None, device: Device, models: Iterable[object]
) -> AbstractContextManager[Backend]:
    """Return a context manager that starts the back end when it is entered. A bad choice is refused now.

    Args:
        models: The run's encoder, cross-encoder and trained model. The default ones need cores more than a GPU.
    """
    options.check_choice("engine", name, EngineName)
    if name == "local":
        if ray_address:
            raise InputError("A Ray address needs the engine ray. Add {argument.engine:ray}, or leave the address out.")
        return nullcontext(LocalBackend())
    if not find_spec("ray"):
        raise InputError("The engine ray needs Ray, which is missing. In a clone, run: pip install '.[ray]'")
    from recommender.linking.ray_backend import on_ray

    are_default = all(model in (None, options.ENCODER, options.CROSS_ENCODER) for model in models)
    return on_ray(ray_address, "cpu" if device == "auto" and are_default else device)

"""Link the solutions in a shift log to their problems.

These names are the whole public API, and docs/architecture.md says what is promised of them. They load on first use,
so that importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from recommender.errors import (
    BusyError,
    ConflictError,
    ForbiddenError,
    InputError,
    ModelError,
    NotFoundError,
    StorageError,
)

if TYPE_CHECKING:
    from recommender.api import Store
    from recommender.evaluation import evaluate
    from recommender.linking.pipeline import link
    from recommender.linking.result import Linking
    from recommender.logs import Profile
    from recommender.logs.preview import preview
    from recommender.search.answer import Answer
    from recommender.training import train

_HOMES = {
    "Answer": "recommender.search.answer",
    "Linking": "recommender.linking.result",
    "Profile": "recommender.logs.profile",
    "Store": "recommender.api",
    "evaluate": "recommender.evaluation",
    "link": "recommender.linking.pipeline",
    "preview": "recommender.logs.preview",
    "train": "recommender.training",
}

__all__ = [
    "Answer",
    "BusyError",
    "ConflictError",
    "ForbiddenError",
    "InputError",
    "Linking",
    "ModelError",
    "NotFoundError",
    "Profile",
    "StorageError",
    "Store",
    "evaluate",
    "link",
    "preview",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'recommender' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__

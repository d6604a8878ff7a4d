"""Link the solutions in a shift log to their problems.

Names load on first use, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from recommender.errors import InputError, ModelError

if TYPE_CHECKING:
    from recommender.logs import Profile

_HOMES: dict[str, str] = {
    "Profile": "recommender.logs.profile",
}

__all__ = ["InputError", "ModelError", "Profile"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'recommender' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__

"""Link the solutions in a shift log to their problems.

Names load on first use, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from recommender.errors import BusyError, ForbiddenError, InputError, ModelError, NotFoundError

if TYPE_CHECKING:
    from recommender.evaluation import Evaluation, evaluate
    from recommender.linking.pipeline import link
    from recommender.linking.result import Linking
    from recommender.logs import Profile
    from recommender.previewing import Preview, preview
    from recommender.review.results import Audit, Habits, HeldOut, Question, Questions
    from recommender.search.answer import Answer
    from recommender.search.report import Report
    from recommender.store.results import Info, Ingested, Run, TenantInfo
    from recommender.store.store import Store
    from recommender.training import train
    from rerank.scorers.folder import Card

_HOMES: dict[str, str] = {
    "Card": "rerank.scorers.folder",
    "train": "recommender.training",
    "Linking": "recommender.linking.result",
    "link": "recommender.linking.pipeline",
    "Evaluation": "recommender.evaluation",
    "evaluate": "recommender.evaluation",
    "Preview": "recommender.previewing",
    "preview": "recommender.previewing",
    "Profile": "recommender.logs.profile",
    "Answer": "recommender.search.answer",
    "Report": "recommender.search.report",
    "Audit": "recommender.review.results",
    "Habits": "recommender.review.results",
    "HeldOut": "recommender.review.results",
    "Question": "recommender.review.results",
    "Questions": "recommender.review.results",
    "Store": "recommender.store.store",
    "Info": "recommender.store.results",
    "Ingested": "recommender.store.results",
    "Run": "recommender.store.results",
    "TenantInfo": "recommender.store.results",
}

__all__ = [
    "Answer",
    "Audit",
    "BusyError",
    "Card",
    "Evaluation",
    "ForbiddenError",
    "Habits",
    "HeldOut",
    "Info",
    "Ingested",
    "InputError",
    "Linking",
    "ModelError",
    "NotFoundError",
    "Preview",
    "Profile",
    "Question",
    "Questions",
    "Report",
    "Run",
    "Store",
    "TenantInfo",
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

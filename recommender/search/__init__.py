"""What fixed this before: from a new problem to like past problems, and through their chains to their solutions."""

from typing import TYPE_CHECKING, Any

from recommender.search.answer import Answer, Fix, Note, Outcome, Query, Source, Step

if TYPE_CHECKING:
    from recommender.search.searcher import Searcher

__all__ = ["Answer", "Fix", "Note", "Outcome", "Query", "Searcher", "Source", "Step"]


def __getattr__(name: str) -> Any:
    """The engine loads on first use, so that the answer's types cost nothing."""
    if name != "Searcher":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from recommender.search.searcher import Searcher

    return Searcher

"""The questions that a store answers."""

from recommender.store.access import Access


class Finding(Access):
    def _refresh(self) -> None:
        """Bring the derived files up to date after a write, so that the next search need not."""

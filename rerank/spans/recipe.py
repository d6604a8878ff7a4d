"""What a caller chooses of a span model's training. Importing this costs nothing."""

from dataclasses import dataclass

from rerank.spans.documents import Setting, Task

STEPS = 2500
"""A few minutes on one core. A small corpus needs about as many steps as a large one, so they are not epochs."""


@dataclass(frozen=True)
class Recipe:
    setting: Setting = "4-way"
    task: Task = "joint"
    steps: int = STEPS
    """Rounded up to whole passes over the corpus."""
    max_minutes: float = 30.0
    seed: int = 0

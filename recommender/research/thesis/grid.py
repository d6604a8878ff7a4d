"""What a study can vary. Importing this costs nothing."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, get_args

from recommender import options
from recommender.errors import InputError
from rerank.models.architectures import ARCHITECTURES, Context

Variant = Literal["with-overlap", "without-overlap"]
Ablation = Literal["none", "time", "funcloc"]
Linkage = Literal["single", "average", "complete"]

OURS = "default"
"""In place of an architecture: `link` as it is, without a trained model."""
MAX_MINUTES = 10.0


@dataclass(frozen=True)
class Setup:
    """One model to train and score. Linkages and thresholds then cost next to nothing."""

    architecture: str
    variant: Variant = "with-overlap"
    context: Context = "none"
    ablation: Ablation = "none"

    @property
    def title(self) -> str:
        if self.architecture == OURS:
            return "Our default"
        kind = ARCHITECTURES[self.architecture]
        context = f", {self.context} context".replace("none", "no") if len(kind.contexts) > 1 else ""
        return kind.title + context


@dataclass(frozen=True)
class StudyGrid:
    architectures: tuple[str, ...] = tuple(ARCHITECTURES)
    variants: tuple[Variant, ...] = get_args(Variant)
    contexts: tuple[Context, ...] = get_args(Context)
    ablations: tuple[Ablation, ...] = get_args(Ablation)
    linkages: tuple[Linkage, ...] = get_args(Linkage)

    def __post_init__(self) -> None:
        for name, chosen, choices in (
            ("architecture", self.architectures, options.ArchitectureName),
            ("variant", self.variants, Variant),
            ("context", self.contexts, Context),
            ("ablation", self.ablations, Ablation),
            ("linkage", self.linkages, Linkage),
        ):
            for each in chosen:
                options.check_choice(name, each, choices)

    def setups(self, variant: Variant) -> Iterator[Setup]:
        """Yield the set-ups of one variant, ours first.

        A model that can read none of the chosen contexts gets its own. Each is ablated in one context only.
        """
        ablations = [each for each in get_args(Ablation) if each in self.ablations and each != "none"]
        yield Setup(OURS, variant)
        yield from (Setup(OURS, variant, ablation=each) for each in ablations if each != "time")
        for name in dict.fromkeys(self.architectures):
            kind = ARCHITECTURES[name]
            contexts = [each for each in kind.contexts if each in self.contexts] or [kind.contexts[0]]
            yield from (Setup(name, variant, context) for context in contexts)
            yield from (Setup(name, variant, contexts[0], each) for each in ablations if kind.features)


@dataclass(frozen=True)
class ThesisSettings:
    """What all runs share. A run is kept for as long as these and the log stay the same."""

    base: str = options.SBERT
    encoder: str = options.ENCODER
    window: float = options.window_hours(options.STUDY_WINDOW)
    max_minutes: float = MAX_MINUTES
    candidates: int | None = None
    """How many problems a model reads for each solution, if not all in its window."""
    seed: int = 0

    def __post_init__(self) -> None:
        options.check_limits(self.max_minutes, self.seed)
        if self.candidates is not None and self.candidates < 1:
            raise InputError(
                "{candidates} candidates are too few. Give a positive number, such as 10.", candidates=self.candidates
            )

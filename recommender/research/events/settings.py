"""The models and settings of the study. Importing this costs nothing."""

from dataclasses import dataclass
from typing import Literal, get_args

from recommender import options
from recommender.errors import InputError
from recommender.research.thesis.grid import MAX_MINUTES, Linkage
from rerank.baselines.events import Switches

EPOCHS = 50
"""The paper's. Dev usually stops a training long before."""


@dataclass(frozen=True)
class Model:
    title: str
    kind: Literal["corefnet", "regression", "pr-cdlm"] = "corefnet"
    switches: Switches = Switches()  # noqa: RUF009
    extended: bool = False
    """Whether it is given our further pair features."""
    linkages: tuple[Linkage, ...] = ("single",)
    """Those that dev chooses from. The paper's closure is single linkage."""


MODELS = {
    "base": Model("CorefNet: base", switches=Switches(residual=False, attention=False, roles=False)),
    "residual": Model("CorefNet: + residual", switches=Switches(attention=False, roles=False)),
    "attention": Model("CorefNet: + attention", switches=Switches(roles=False)),
    "corefnet": Model("CorefNet: + roles, as published"),
    "extended": Model("CorefNet with context features", extended=True, linkages=get_args(Linkage)),
    "features": Model("The pair and context features alone", "regression", extended=True, linkages=get_args(Linkage)),
    "pr-cdlm": Model("PR-CDLM", "pr-cdlm", linkages=get_args(Linkage)),
}


@dataclass(frozen=True)
class EventSettings:
    models: tuple[str, ...] = tuple(MODELS)
    base: str = options.SBERT
    epochs: int = EPOCHS
    max_minutes: float = MAX_MINUTES
    seed: int = 0

    def __post_init__(self) -> None:
        options.check_limits(self.max_minutes, self.seed)
        for name in (name for name in self.models if name not in MODELS):
            raise InputError("The model {name!r} is unknown. Choose from {choices}.", name=name, choices=list(MODELS))
        if self.epochs < 1:
            raise InputError("{epochs} epochs are too few. Give a positive number, such as 10.", epochs=self.epochs)

"""The kinds of model that can be trained. Importing this costs nothing; a kind's code loads on first use."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Literal

from index.errors import ModelError

Context = Literal["none", "simple", "advanced"]


@dataclass(frozen=True)
class Architecture:
    title: str
    network: str
    """A `Scorer` in PyTorch, made from a transformer and a `Sequencer`. Its `lacks` may refuse a transformer."""
    stages: str = "rerank.training.sampling:stages"
    """Takes that network, the pairs to learn from and those held out, and returns the objectives in their order."""
    contexts: tuple[Context, ...] = ("simple", "advanced", "none")
    """Those that it can read. The thesis's choice is first."""
    features: bool = True
    """Whether it is told a pair's time and funclocs."""
    int8: bool = True
    """Whether it reads `Sequences`, and so runs without PyTorch once it is converted."""
    ranks: bool = False
    """Whether a solution takes its best problem, so that there is nothing to cluster."""

    def check(self, transformer: Any) -> None:
        lacks = getattr(resolve_name(self.network), "lacks", None)
        if lacks and (lack := lacks(transformer)):
            raise ModelError(
                "The base has no {lack}, which {title} needs. Give a base with BERT's own architecture, such as the "
                "default, or choose another architecture.",
                lack=lack,
                title=self.title,
            )

    def build(self, transformer: Any, sequencer: Any) -> Any:
        return resolve_name(self.network)(transformer, sequencer)


ARCHITECTURES = {
    "pr-cdlm": Architecture("PR-CDLM", "rerank.models.networks:ThesisPrCdlm"),
    "nsp": Architecture("NSP", "rerank.baselines.nsp:Nsp", contexts=("none",), features=False),
    "nsp-cdlm": Architecture("NSP+CDLM", "rerank.baselines.nsp:NspCdlm", contexts=("none",), features=False),
    "neuralcoref": Architecture(
        "NeuralCoref",
        "rerank.baselines.neuralcoref:NeuralCoref",
        "rerank.baselines.neuralcoref:stages",
        int8=False,
        ranks=True,
    ),
    "corefnet": Architecture(
        "CorefNet",
        "rerank.baselines.corefnet_log:LogCorefNet",
        "rerank.baselines.corefnet_log:stages",
        contexts=("none",),
        int8=False,
    ),
}
DEFAULT = "pr-cdlm"

if TYPE_CHECKING:
    ArchitectureName = str
else:
    ArchitectureName = Literal[tuple(ARCHITECTURES)]

"""`recommender train`: fine-tune the reranker on a log's own links."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from recommender import options
from ui.cli.console import err, progress_bars
from ui.cli.flags import Encoder, OnDevice, Split, Window
from ui.cli.reading import FilesUnlessStore, with_profile
from ui.cli.stores import OptionalStore, given, needs_files

if TYPE_CHECKING:
    from recommender import Profile
    from recommender.training import Card


@with_profile
def train(
    call: typer.Context,
    profile: "Profile",
    files: FilesUnlessStore = None,
    folder: Annotated[Path | None, typer.Option("--output", "-o", metavar="DIR", help="The model's folder.")] = None,
    store: OptionalStore = None,
    architecture: Annotated[options.Architecture, typer.Option(help="The kind of model.")] = "pr-cdlm",
    base: Annotated[str, typer.Option(metavar="NAME|DIR", help="The encoder to start from.")] = options.ENCODER,
    context: Annotated[options.Context, typer.Option(help="The neighbouring entries to read too.")] = "none",
    max_minutes: Annotated[float, typer.Option(metavar="N", help="The time limit.")] = options.MAX_MINUTES,
    seed: Annotated[int, typer.Option(metavar="N", help="Makes a run repeatable.")] = 0,
    window: Window = options.WINDOW,
    encoder: Encoder = options.ENCODER,
    split: Split = False,
    device: OnDevice = "auto",
) -> None:
    """Train a reranker on a log's own links. An interrupted run resumes."""
    import recommender

    if store:
        settings = given(call, "architecture", "base", "context", "max_minutes", "seed", "device")
        with progress_bars() as progress:
            _summarise(recommender.Store.open(store).train(**settings, progress=progress), store)
        return
    files, folder = needs_files(call, files, folder)
    with progress_bars() as progress:
        card = recommender.train(
            files,
            folder,
            architecture=architecture,
            base=base,
            context=context,
            max_minutes=max_minutes,
            seed=seed,
            window=window,
            encoder=encoder,
            split=split,
            profile=profile,
            progress=progress,
            device=device,
        )
    _summarise(card, folder)


def _summarise(card: "Card", folder: Path) -> None:
    scores, limited = card.held_out, ", shortened by the time limit" if card.cut_short else ""
    err.print(f"Wrote {folder} after {card.minutes:.1f} minutes{limited}.")
    err.print(
        f"Held-out link F1 on {card.data.held_out_links:,} links: "
        f"{100 * scores.f1_with:.1f} with the model, {100 * scores.f1_without:.1f} without."
    )
    if card.data.labels == "inferred":
        err.print("Those links are inferred, so this shows agreement with the cold run and not accuracy.")
    if not (card.weights.pr_cdlm or card.weights.encoder):
        err.print("The model added too little to get any weight, so it changes no link. Train again with more links.")

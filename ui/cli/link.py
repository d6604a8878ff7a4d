"""`recommender link`: back-fill the missing links of a log."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from recommender import InputError, options
from recommender.linking.backend import EngineName
from ui.cli.console import err, progress_bars
from ui.cli.flags import Encoder, Model, OnDevice, Overwrite, Split, Window
from ui.cli.reading import FilesUnlessStore, with_profile
from ui.cli.stores import OptionalStore, given, link_store, needs_files

if TYPE_CHECKING:
    from recommender import Linking, Profile


@with_profile
def link(
    call: typer.Context,
    profile: "Profile",
    files: FilesUnlessStore = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="OUT", help="A .csv, .tsv, .xlsx or .parquet file.")
    ] = None,
    store: OptionalStore = None,
    refit: Annotated[bool, typer.Option("--refit", help="With --store: learn afresh and link everything.")] = False,
    model: Model = None,
    window: Window = options.WINDOW,
    threshold: Annotated[
        float, typer.Option(metavar="P", help="The confidence that a link needs.")
    ] = options.THRESHOLD,
    rerank: Annotated[options.Rerank, typer.Option(help="auto reranks where that adds something.")] = "auto",
    split: Split = False,
    merge_duplicates: Annotated[
        bool, typer.Option("--merge-duplicates", help="Put problems that report one event in one chain.")
    ] = False,
    changes: Annotated[bool, typer.Option("--changes", help="Write only the new links.")] = False,
    overwrite: Overwrite = False,
    encoder: Encoder = options.ENCODER,
    cross_encoder: Annotated[
        str, typer.Option(metavar="NAME|DIR", help="The pretrained reranker.")
    ] = options.CROSS_ENCODER,
    device: OnDevice = "auto",
    engine: Annotated[EngineName, typer.Option(help="ray spreads the work over a Ray cluster.")] = "local",
    ray_address: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="The cluster to join. Without it, Ray is started here.")
    ] = None,
) -> None:
    """Back-fill the missing links of a log, or of what is new in a store."""
    if store and merge_duplicates:
        raise InputError("A store needs no --merge-duplicates: its search and report always count them once.")
    if store:
        link_store(store, given(call, "refit", "window", "threshold", "rerank", "device"))
        return
    files, output = needs_files(call, files, output, only_for_stores=("refit",))

    import recommender
    from recommender.logs import Output, check_output, input_files

    check_output(output, Output.LINKS if changes else Output.LOG, input_files(files, profile), overwrite)
    with progress_bars() as progress:
        linking = recommender.link(
            files,
            model=model,
            window=window,
            threshold=threshold,
            rerank=rerank,
            split=split,
            merge_duplicates=merge_duplicates,
            encoder=encoder,
            cross_encoder=cross_encoder,
            profile=profile,
            progress=progress,
            device=device,
            engine=engine,
            ray_address=ray_address,
            deliver=lambda linking: linking.write(output, only_changes=changes, overwrite=overwrite),
        )
    if merge_duplicates:
        err.print(f"Problems that report an event again: {len(linking.duplicates):,}.")
    _summarise(linking, output)


def _summarise(linking: "Linking", output: Path) -> None:
    counts, seconds = linking.counts, linking.seconds
    err.print(
        f"Solutions: {counts['linked']:,} linked, {counts['review']:,} to review, {counts['unlinked']:,} unlinked, "
        f"{counts['known']:,} known before."
    )
    err.print("Seconds: " + ", ".join(f"{stage} {spent:.1f}" for stage, spent in seconds.items()) + ".")
    err.print(f"Wrote {output}.")

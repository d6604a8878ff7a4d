"""`recommender link`: back-fill the missing links of a log."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from recommender import options
from ui.cli.console import err, progress_bars
from ui.cli.reading import FilesUnlessStore, with_profile
from ui.cli.stores import OptionalStore, given, link_store, needs_files

if TYPE_CHECKING:
    from recommender import Linking, Profile

Window = Annotated[str, typer.Option(metavar="DURATION", help="The longest delay of a solution: 72h, 14d, 4w.")]
Split = Annotated[bool, typer.Option("--split", help="Split entries that hold a problem and its fix.")]
Encoder = Annotated[str, typer.Option(metavar="NAME|DIR", help="The sentence encoder.")]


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
    model: Annotated[Path | None, typer.Option(metavar="DIR", help="A model from `recommender train`.")] = None,
    window: Window = options.WINDOW,
    threshold: Annotated[
        float, typer.Option(metavar="P", help="The confidence that a link needs.")
    ] = options.THRESHOLD,
    rerank: Annotated[options.Rerank, typer.Option(help="auto reranks where that adds something.")] = "auto",
    split: Split = False,
    changes: Annotated[bool, typer.Option("--changes", help="Write only the new links.")] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Allow OUT to replace an input file.")] = False,
    encoder: Encoder = options.ENCODER,
    cross_encoder: Annotated[
        str, typer.Option(metavar="NAME|DIR", help="The pretrained reranker.")
    ] = options.CROSS_ENCODER,
) -> None:
    """Back-fill the missing links of a log, or of what is new in a store."""
    if store:
        link_store(store, given(call, "refit", "window", "threshold", "rerank"))
        return
    files, output = needs_files(call, files, output, only_for_stores=("refit",))

    import recommender
    from recommender.logs import check_output, input_files

    check_output(output, input_files(files, profile), overwrite)
    with progress_bars() as progress:
        linking = recommender.link(
            files,
            model=model,
            window=window,
            threshold=threshold,
            rerank=rerank,
            split=split,
            encoder=encoder,
            cross_encoder=cross_encoder,
            profile=profile,
            progress=progress,
        )
    start = time.perf_counter()
    linking.write(output, only_changes=changes, overwrite=overwrite)
    _summarise(linking, output, time.perf_counter() - start)


def _summarise(linking: "Linking", output: Path, writing: float) -> None:
    counts, seconds = linking.counts, {**linking.seconds, "write": writing}
    err.print(
        f"Solutions: {counts['linked']:,} linked, {counts['review']:,} to review, {counts['unlinked']:,} unlinked, "
        f"{counts['known']:,} known before."
    )
    err.print("Seconds: " + ", ".join(f"{stage} {spent:.1f}" for stage, spent in seconds.items()) + ".")
    err.print(f"Wrote {output}.")

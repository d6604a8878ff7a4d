"""`recommender duplicates`: the problems that report an event again."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from recommender import options
from ui.cli.console import err, one_line, out, progress_bars
from ui.cli.flags import Encoder, Json, Model, OnDevice, Overwrite
from ui.cli.reading import Files, with_profile

if TYPE_CHECKING:
    import pandas as pd

    from recommender import Profile


@with_profile
def duplicates(
    profile: "Profile",
    files: Files,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="OUT", help="Write the list to a file instead.")
    ] = None,
    overwrite: Overwrite = False,
    model: Model = None,
    encoder: Encoder = options.ENCODER,
    device: OnDevice = "auto",
    as_json: Json = False,
) -> None:
    """List the problems that report an event again, as distinct from faults that came back after a fix."""
    import recommender
    from recommender.logs import Output, check_output, input_files

    if output:
        check_output(output, Output.DUPLICATES, input_files(files, profile), overwrite)
    with progress_bars() as progress:
        linking = recommender.link(
            files,
            model=model,
            rerank="auto" if model else "never",
            merge_duplicates=True,
            encoder=encoder,
            profile=profile,
            progress=progress,
            device=device,
        )
    found = linking.duplicates
    if output:
        linking.write_duplicates(output, overwrite=overwrite)
    if as_json:
        typer.echo(found.to_json(orient="records", date_format="iso", date_unit="s"))
    elif not output:
        _show(found)
    err.print(f"Problems that report an event again: {len(found):,}." + (f" Wrote {output}." if output else ""))


def _show(found: "pd.DataFrame") -> None:
    for row in found.to_dict("records"):
        tenant = f"{row['tenant_id']}: " if row["tenant_id"] else ""
        out.print(one_line(f"{tenant}{row['record_id']} repeats {row['duplicate_of']} ({row['confidence']:.0%})"))
        for line in (f"{row['first_datetime']}  {row['first_text']}", f"{row['datetime']}  {row['text']}"):
            out.print(one_line(f"  {line}"))
        out.print(one_line(f"  {row['reason']}"), style="dim")

"""`recommender models`: the pretrained models, for a network without internet."""

from pathlib import Path
from typing import Annotated

import typer

from ui.cli.console import err, out

models = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Prepare the models for use without internet.")


@models.command()
def download(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="It is made if it is missing.")],
    also: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A further model on huggingface.co. Repeatable.")
    ] = None,
) -> None:
    """Put the default models into a folder, with their checksums."""
    from recommender.installation.download import download_models

    for each in download_models(folder, also or ()):
        out.print(str(each))
    err.print(f"Copy {folder} to the machine without internet, and there set RECOMMENDER_MODELS to its path.")

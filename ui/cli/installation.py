"""The commands `doctor` and `models`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ui.cli.common import Json, err, out

if TYPE_CHECKING:
    from recommender.installation.doctor import Check

_STYLES = {"ok": None, "warning": "yellow", "error": "red"}


def doctor(as_json: Json = False) -> None:
    """Say what is installed, which device is used, and what is missing."""
    from recommender.installation.doctor import examine, is_complete

    sections = examine()
    complete = is_complete(sections)
    if as_json:
        listed = {section: [asdict(check) for check in checks] for section, checks in sections.items()}
        out.print(json.dumps({"complete": complete, **listed}))
    else:
        for section, checks in sections.items():
            _show(section, checks)
        err.print("Nothing that is needed is missing." if complete else "Something that is needed is missing.")
    raise typer.Exit(0 if complete else 1)


def _show(section: str, checks: "list[Check]") -> None:
    out.print(section.capitalize(), style="bold")
    for check in checks:
        out.print(f"  {check.state:<9}{check.name}: {check.detail}", style=_STYLES[check.state])
        if check.remedy:
            out.print(f"  {'':<9}{check.remedy}")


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

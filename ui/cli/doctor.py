"""`recommender doctor`: what is installed and used, and what is missing."""

import json
from dataclasses import asdict

import typer

from recommender.installation.checks import Check
from ui.cli.console import err, out
from ui.cli.flags import Json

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


def _show(section: str, checks: list[Check]) -> None:
    out.print(section.capitalize(), style="bold")
    for check in checks:
        out.print(f"  {check.state:<9}{check.name}: {check.detail}", style=_STYLES[check.state])
        if check.remedy:
            out.print(f"  {'':<9}{check.remedy}")

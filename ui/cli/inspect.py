"""`recommender inspect`: how files are understood, before any linking."""

import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ui.cli.console import out
from ui.cli.flags import Json
from ui.cli.reading import Files, with_profile

if TYPE_CHECKING:
    from recommender import Profile

SHOWN_FIELDS = {"record_id": "{}", "datetime": "{}", "type": "{}", "tenant_id": "tenant {}", "chain_id": "chain {}",
                "funcloc_path": "at {}", "skipped": "skipped for {}"}  # fmt: skip
SHOWN_TEXT = 200


@with_profile
def inspect(
    files: Files,
    profile: "Profile",
    rows: Annotated[int, typer.Option(min=0, metavar="N", help="How many records to show.")] = 5,
    as_json: Json = False,
) -> None:
    """Show how files are understood: their columns, first records and any doubts."""
    from recommender.logs import describe, read_log

    report = describe(read_log(files, profile, quiet=True), rows)
    if as_json:
        out.print(json.dumps(report))
        return
    for source in report["sources"]:
        _show_source(source)
    out.print(_totals(report))
    for record in report["first_records"]:
        _show_record(record)
    out.print("\nDoubts:" if report["doubts"] else "\nNo doubts.")
    for doubt in report["doubts"]:
        out.print(f"- {doubt}", style="yellow")


def _show_source(source: dict[str, Any]) -> None:
    out.print(f"{source['name']}: {source['format']}; rows: {source['rows']:,}", style="bold")
    for field, title in source["columns"].items():
        out.print(f"  {field:<18}{title}")
    if source["other_columns"]:
        out.print(f"  {'(passed through)':<18}{', '.join(source['other_columns'])}")
    for note in source["notes"]:
        out.print(f"  {note}")
    out.print()


def _totals(report: dict[str, Any]) -> str:
    types = ", ".join(f"{count:,} {name}" for name, count in report["types"].items() if count)
    lines = [f"Records: {report['records']:,} ({types})", f"Solutions with a known link: {report['known_links']:,}"]
    if report["tenants"]:
        lines.append(f"Tenants: {', '.join(report['tenants'][:10])}" + (", ..." if report["tenants"][10:] else ""))
    if report["first_time"]:
        lines.append(f"From {report['first_time']} to {report['last_time']}" + (" UTC" if report["in_utc"] else ""))
    return "\n".join(lines) + "\n"


def _show_record(record: dict[str, str]) -> None:
    """Two lines, since a table of these fields is too wide for a terminal."""
    out.print("  ".join(form.format(record[field]) for field, form in SHOWN_FIELDS.items() if record[field]))
    text = " ".join(record["text"].split())
    out.print(f"    {text[:SHOWN_TEXT]}{' ...' if text[SHOWN_TEXT:] else ''}", style="dim")

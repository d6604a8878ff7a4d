"""The options that settle how files are read, and `recommender inspect`, which shows what they do."""

import functools
import json
from collections.abc import Callable
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_type_hints

import typer

from ui.cli.common import Json, out, say

if TYPE_CHECKING:
    from recommender import Profile

_FILES = typer.Argument(metavar="FILE...", help="The log: CSV, Excel, Parquet, JSON or an SAP list.")
Files = Annotated[list[Path], _FILES]
FilesUnlessStore = Annotated[list[Path] | None, _FILES]


def _option(name: str, metavar: str | None, description: str) -> Any:
    return typer.Option(name, metavar=metavar, help=description, show_default=False)


Text, Texts = str | None, list[str] | None

READING = {
    "profile_file": Annotated[Path | None, _option("--profile", "TOML", "A file of these reading options.")],
    "columns": Annotated[Texts, _option("--column", "[FILE:]FIELD=TITLE", "The column that holds a field.")],
    "type": Annotated[Texts, _option("--type", "[FILE=]TYPE", "The type of a file without a type column.")],
    "type_values": Annotated[Texts, _option("--type-value", "WORD=TYPE", "What a word in the type column means.")],
    "tenant": Annotated[Texts, _option("--tenant", "[FILE=]NAME", "The tenant of a file without a tenant column.")],
    "sheets": Annotated[Texts, _option("--sheet", "NAME", "Read only these sheets.")],
    "encoding": Annotated[Text, _option("--encoding", "NAME", "The encoding of text files.")],
    "separator": Annotated[Text, _option("--separator", "CHAR", "The separator of text files.")],
    "date_order": Annotated[Text, _option("--date-order", "dmy|mdy|ymd", "How to read 01/02/03.")],
    "timezone": Annotated[Text, _option("--timezone", "ZONE", "The zone of times that name none: Europe/Berlin.")],
    "fill_dates": Annotated[bool | None, _option("--fill-dates", None, "An empty date means the one above.")],
    "funcloc_separators": Annotated[Text, _option("--funcloc-separators", "CHARS", "Where a funcloc's levels end.")],
    "funcloc_widths": Annotated[Text, _option("--funcloc-widths", "N,N,...", "The characters in each level.")],
    "funcloc_table": Annotated[Path | None, _option("--funcloc-table", "FILE", "Parents, names and old codes.")],
    "skip_bad_rows": Annotated[bool | None, _option("--skip-bad-rows", None, "Pass unreadable rows through.")],
}
WRITING = {
    "output_separator": Annotated[Text, _option("--output-separator", "CHAR", "For a CSV; ';' suits German Excel.")],
    "output_encoding": Annotated[Text, _option("--output-encoding", "NAME", "For a CSV.")],
}


def with_profile(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the reading options, which it receives as one argument: `profile: "Profile"`.

    A command with an `output` parameter also gets the options for writing a CSV.
    """
    hints = get_type_hints(command, localns={"Profile": object}, include_extras=True)
    options = READING | WRITING if "output" in hints else READING
    own = [each for name, each in signature(command).parameters.items() if name != "profile"]
    parameters = [each.replace(kind=each.KEYWORD_ONLY, annotation=hints[each.name]) for each in own] + [
        Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in options.items()
    ]

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        given = {name: arguments.pop(name) for name in options}
        command(**arguments, profile=_profile({name: value for name, value in given.items() if value}))

    run.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run


def _profile(settings: dict[str, Any]) -> "Profile":
    from recommender.logs.profile import load_profile

    def scope(file: str) -> dict[str, Any]:
        return settings.setdefault("files", {}).setdefault(file, {}) if file else settings

    for target, title in _pairs(settings.pop("columns", ()), "--column", "FIELD=TITLE, such as text=Bemerkung"):
        file, _, field = target.rpartition(":")
        scope(file).setdefault("columns", {}).setdefault(field.strip().lower(), []).append(title)
    for name in ("type", "tenant"):
        for value in settings.pop(name, ()):
            file, _, value = value.rpartition("=")
            scope(file)[name] = value
    if "type_values" in settings:
        settings["type_values"] = dict(_pairs(settings["type_values"], "--type-value", "WORD=TYPE, such as M2=problem"))
    if "funcloc_widths" in settings:
        settings["funcloc_widths"] = settings["funcloc_widths"].split(",")
    return load_profile(settings.pop("profile_file", None), settings)


def _pairs(values: list[str], option: str, form: str) -> list[tuple[str, str]]:
    for value in values:
        if "=" not in value:
            raise typer.BadParameter(f"{value!r} should be {form}.", param_hint=option)
    return [(key, rest) for key, _, rest in (value.partition("=") for value in values)]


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
    report["doubts"] = list(map(say, report["doubts"]))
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
    """Print a record in two lines, since a table of its fields is too wide for a terminal."""
    out.print("  ".join(form.format(record[field]) for field, form in SHOWN_FIELDS.items() if record[field]))
    text = " ".join(record["text"].split())
    out.print(f"    {text[:SHOWN_TEXT]}{' ...' if text[SHOWN_TEXT:] else ''}", style="dim")

"""The options that settle how files are read, shared by every command that reads a log."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_type_hints

import typer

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
    own = [each for name, each in inspect.signature(command).parameters.items() if name != "profile"]
    parameters = [each.replace(kind=each.KEYWORD_ONLY, annotation=hints[each.name]) for each in own] + [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in options.items()
    ]

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        given = {name: arguments.pop(name) for name in options}
        command(**arguments, profile=_profile({name: value for name, value in given.items() if value}))

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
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

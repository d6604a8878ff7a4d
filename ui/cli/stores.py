"""What the commands that work on a store share, and `link --store`."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from recommender import InputError
from ui.cli.console import err, progress_bars

if TYPE_CHECKING:
    from recommender.store.results import Run

StoreFolder = Annotated[Path, typer.Option("--store", metavar="DIR", help="The store's folder.")]
Tenant = Annotated[str | None, typer.Option(metavar="NAME", help="Only this tenant.")]
OptionalStore = Annotated[Path | None, typer.Option("--store", metavar="DIR", help="A store, in place of files.")]


def given(call: typer.Context, *names: str) -> dict[str, Any]:
    """Those of these options that the user has set, since a store remembers the others. Any further one is refused."""
    if others := [label for name, label in _typed(call).items() if name not in (*names, "store")]:
        raise InputError(
            f"{others[0]} does not go with --store. Files enter a store by `ingest` and leave by `export`."
        )
    return {name: call.params[name] for name in names if name in _typed(call)}


def needs_files(
    call: typer.Context, files: list[Path] | None, output: Path | None, only_for_stores: tuple[str, ...] = ()
) -> tuple[list[Path], Path]:
    if misplaced := [label for name, label in _typed(call).items() if name in only_for_stores]:
        raise InputError(f"{misplaced[0]} needs --store. Give a store, or leave it out.")
    if not files or not output:
        raise InputError(f"Missing {'--output' if files else 'FILE'}. Give FILE... and -o, or --store DIR.")
    return files, output


def link_store(folder: Path, settings: dict[str, Any]) -> None:
    from recommender import Store

    start = time.perf_counter()
    with progress_bars() as progress:
        run = Store.open(folder).link(**settings, progress=progress)
    summarise_run(run, time.perf_counter() - start)


def summarise_run(run: "Run", seconds: float) -> None:
    if not run.ran:
        err.print("Nothing is new since the last run.")
        return
    err.print(
        f"Run {run.number}{' learnt afresh and' * run.refitted} weighed {run.weighed:,} solutions in {seconds:.1f} s: "
        f"{run.added:,} links added, {run.withdrawn:,} withdrawn."
    )


def _typed(call: typer.Context) -> dict[str, str]:
    """The parameters that stand on the command line, each with the name that it has there."""
    sources = ((each, call.get_parameter_source(each.name or "")) for each in call.command.params)
    return {
        each.name or "": each.opts[0] if each.opts[0].startswith("-") else "FILE"
        for each, source in sources
        if source and source.name == "COMMANDLINE"
    }

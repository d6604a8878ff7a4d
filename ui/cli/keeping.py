"""The commands that fill a store and take things out of it: `ingest`, `export`, `backup`, `forget` and `glossary`."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from recommender import InputError
from ui.cli.console import err, out, progress_bars
from ui.cli.flags import Split
from ui.cli.reading import Files, with_profile
from ui.cli.stores import StoreFolder, Tenant, summarise_run

if TYPE_CHECKING:
    from recommender import Profile
    from recommender.store.results import Ingested


@with_profile
def ingest(
    files: Files,
    store: StoreFolder,
    profile: "Profile",
    link: Annotated[bool, typer.Option("--link", help="Then run `link --store`, without starting up twice.")] = False,
    omit: Annotated[list[str] | None, typer.Option(metavar="TITLE", help="A column never to be stored.")] = None,
    split: Split = False,
    revive: Annotated[bool, typer.Option("--revive", help="Let forgotten records come back.")] = False,
    encoder: Annotated[str | None, typer.Option(metavar="NAME|DIR", help="A new store's sentence encoder.")] = None,
) -> None:
    """Add an export's new records to a store, and update the changed ones. A missing store is made."""
    from recommender import Store

    opened = Store.open(store, create=True, encoder=encoder)
    with progress_bars() as progress:
        _summarise(
            opened.ingest(files, omit=omit or (), split=split, revive=revive, profile=profile, progress=progress)
        )
        if link:
            start = time.perf_counter()
            summarise_run(opened.link(progress=progress), time.perf_counter() - start)


def export(
    store: StoreFolder,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="OUT", help="A .csv, .tsv, .xlsx or .parquet file.")
    ],
    changes: Annotated[bool, typer.Option("--changes", help="Only the links added and withdrawn.")] = False,
    since: Annotated[
        int | None, typer.Option(metavar="RUN", help="With --changes: those after this run, not just the last run's.")
    ] = None,
    tenant: Tenant = None,
) -> None:
    """Write a store's records with their links."""
    from recommender import Store
    from recommender.logs import check_output, write_table

    if since is not None and not changes:
        raise InputError("--since needs --changes. Add that, or leave it out.")
    opened = Store.open(store)
    check_output(output)
    last = opened.info().run
    table = opened.changes(since, tenant=tenant) if changes else opened.export(tenant=tenant)
    write_table(table, output)
    err.print(f"Wrote {len(table):,} {'changes' if changes else 'records'} to {output}.")
    if changes:
        err.print(f"Next time, --since {last} gives all that follow these.")


def backup(
    store: StoreFolder, output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="A new folder.")]
) -> None:
    """Copy a store, even while it is served or written. The copy is a store too."""
    from recommender import Store

    Store.open(store).backup(output)
    err.print(f"Copied {store} to {output}.")


def forget(
    store: StoreFolder,
    record_ids: Annotated[list[str] | None, typer.Argument(metavar="ID...", help="The records' ids.")] = None,
    tenant: Tenant = None,
    before: Annotated[str | None, typer.Option(metavar="DATE|AGE", help="Older ones: 2020-01-01, 5y.")] = None,
) -> None:
    """Remove the records that meet all given conditions, for good."""
    from recommender import Store

    err.print(f"Records forgotten: {Store.open(store).forget(record_ids or (), tenant=tenant, before=before):,}.")


def glossary(
    store: StoreFolder,
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="Two columns: abbreviation and meaning.")
    ] = None,
) -> None:
    """Show the abbreviations that search knows, or replace them with a file's."""
    from recommender import Store

    opened = Store.open(store)
    if file:
        opened.set_glossary(file)
    for abbreviation, meaning in opened.info().glossary.items():
        out.print(f"{abbreviation}: {meaning}")


def _summarise(ingested: "Ingested") -> None:
    err.print(f"Records: {ingested.added:,} added, {ingested.updated:,} updated, {ingested.unchanged:,} unchanged.")
    if ingested.decisions:
        err.print(f"New decisions: {ingested.decisions:,}.")
    if ingested.forgotten:
        err.print(f"Left out because they were forgotten: {ingested.forgotten:,}. --revive lets them back in.")
    if ingested.skipped:
        err.print(f"Left out because they could not be read: {ingested.skipped:,}.")

"""The commands that fill a store and take things out of it."""

import sys
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from recommender import InputError
from ui.cli.console import err, out, progress_bars
from ui.cli.flags import Encoder, OnDevice, Overwrite, Split
from ui.cli.reading import with_profile
from ui.cli.stores import StoreFolder, Tenant, summarise_run

if TYPE_CHECKING:
    from recommender import Profile
    from recommender.store.results import Ingested

DryRun = Annotated[bool, typer.Option("--dry-run", help="Only say what would happen.")]


@with_profile
def ingest(
    store: StoreFolder,
    profile: "Profile",
    files: Annotated[list[Path] | None, typer.Argument(metavar="FILE...", help="The export.")] = None,
    link: Annotated[bool, typer.Option("--link", help="Then run `link --store`, without starting up twice.")] = False,
    omit: Annotated[list[str] | None, typer.Option(metavar="TITLE", help="A column never to be stored.")] = None,
    split: Split = False,
    revive: Annotated[bool, typer.Option("--revive", help="Let forgotten records come back.")] = False,
    revert: Annotated[
        bool, typer.Option("--revert", help="Let records go back to versions that were replaced.")
    ] = False,
    dry_run: DryRun = False,
    undo: Annotated[bool, typer.Option("--undo", help="Take the latest ingest back, in place of FILE.")] = False,
    encoder: Annotated[str | None, typer.Option(metavar="NAME|DIR", help="A new store's sentence encoder.")] = None,
    device: OnDevice = "auto",
) -> None:
    """Add an export's new records to a store, and update the changed ones. A missing store is made."""
    from recommender import Store

    if bool(files) == undo or (dry_run and (undo or link)):
        raise InputError("Give either FILE... or --undo. --dry-run goes with FILE..., and not with --link.")
    with ExitStack() as afterwards, progress_bars() as progress:
        if dry_run and not store.exists():
            store = Path(afterwards.enter_context(tempfile.TemporaryDirectory()))
        opened = Store.open(store, create=not undo, encoder=encoder)
        if files:
            asked = {"split": split, "revive": revive, "revert": revert, "dry_run": dry_run}
            _summarise(
                opened.ingest(files, omit=omit or (), **asked, profile=profile, progress=progress, device=device)
            )
        else:
            taken_back = opened.undo_ingest()
            err.print(f"Records: {taken_back.removed:,} removed, {taken_back.restored:,} as they were before.")
        if dry_run:
            err.print("That was a dry run. Nothing was stored.")
        if link:
            start = time.perf_counter()
            summarise_run(opened.link(progress=progress, device=device), time.perf_counter() - start)


def embed(store: StoreFolder, encoder: Encoder, device: OnDevice = "auto") -> None:
    """Move a store to another sentence encoder, and link it again. Decisions, marks and audits stay."""
    from recommender import Store

    opened, start = Store.open(store), time.perf_counter()
    with progress_bars() as progress:
        opened.embed(encoder, progress=progress, device=device)
        summarise_run(opened.link(progress=progress, device=device), time.perf_counter() - start)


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
    overwrite: Overwrite = False,
) -> None:
    """Write a store's records with their links."""
    from recommender import Store
    from recommender.logs import Output, check_output, write_table

    if since is not None and not changes:
        raise InputError("--since needs --changes. Add that, or leave it out.")
    opened = Store.open(store)
    check_output(output, Output.CHANGES if changes else Output.LOG, overwrite=overwrite)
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


def restore(
    backup: Annotated[Path, typer.Argument(metavar="BACKUP", help="A folder from `backup`.")], store: StoreFolder
) -> None:
    """Put a backup in a store's place. What was forgotten or revoked since stays so. Stop the server first."""
    from recommender import Store

    aside = Store.restore(backup, store)
    err.print(f"Restored {store} from {backup}. Now ingest an export that reaches back to the backup.")
    if aside:
        err.print(f"The store that was there is now {aside}. Delete it when you are done: `forget` does not reach it.")


def forget(
    store: StoreFolder,
    record_ids: Annotated[list[str] | None, typer.Argument(metavar="ID...", help="The records' ids.")] = None,
    tenant: Tenant = None,
    before: Annotated[str | None, typer.Option(metavar="DATE|AGE", help="Older ones: 2020-01-01, 5y.")] = None,
    dry_run: DryRun = False,
    yes: Annotated[bool, typer.Option("--yes", help="Erase a whole tenant without being asked.")] = False,
) -> None:
    """Remove the records that meet all given conditions, for good."""
    from recommender import Store

    forgetting = partial(Store.open(store).forget, record_ids or None, tenant=tenant, before=before)
    if dry_run:
        err.print(f"Records that would be forgotten: {forgetting(dry_run=True):,}. Nothing was changed.")
        return
    if not record_ids and before is None and not yes:
        whole = f"This would erase all {forgetting(dry_run=True):,} records of the tenant {tenant!r}."
        if not (sys.stdin and sys.stdin.isatty() and typer.confirm(f"{whole} Go on?", err=True)):
            raise InputError(f"{whole} Nothing was erased. Give the records' ids, or pass --yes.")
    err.print(f"Records forgotten: {forgetting():,}.")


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
    if ingested.outdated:
        err.print(f"Ignored because the store has replaced these versions: {ingested.outdated:,}. --revert takes them.")
    if ingested.forgotten:
        err.print(f"Left out because they were forgotten: {ingested.forgotten:,}. --revive lets them back in.")
    if ingested.skipped:
        err.print(f"Left out because they could not be read: {ingested.skipped:,}.")

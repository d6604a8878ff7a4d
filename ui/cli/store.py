"""The commands that fill, describe, export and back up a store, and the `--store` options that others share."""

import json
import sys
import tempfile
import time
from contextlib import ExitStack
from dataclasses import asdict
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich import box
from rich.table import Table
from rich.text import Text

import recommender
from recommender import InputError
from ui.cli.common import Encoder, Json, Language, OnDevice, Overwrite, Split, err, out, progress_bars
from ui.cli.reading import with_profile

if TYPE_CHECKING:
    from recommender import Profile
    from recommender.store.results import Info, Ingested, Run

StoreFolder = Annotated[Path, typer.Option("--store", metavar="DIR", help="The store's folder.")]
Tenant = Annotated[str | None, typer.Option(metavar="NAME", help="Only this tenant.")]
OptionalStore = Annotated[Path | None, typer.Option("--store", metavar="DIR", help="A store, in place of files.")]


def given(call: typer.Context, *names: str) -> dict[str, Any]:
    """Return those of these options that the user has set, since a store remembers the rest. Refuse any other."""
    if others := [label for name, label in typed_options(call).items() if name not in (*names, "store")]:
        raise InputError(
            "{other} does not go with --store. Files enter a store by `ingest` and leave by `export`.", other=others[0]
        )
    return {name: call.params[name] for name in names if name in typed_options(call)}


def needs_files(
    call: typer.Context, files: list[Path] | None, output: Path | None, only_for_stores: tuple[str, ...] = ()
) -> tuple[list[Path], Path]:
    if misplaced := [label for name, label in typed_options(call).items() if name in only_for_stores]:
        raise InputError("{misplaced} needs --store. Give a store, or leave it out.", misplaced=misplaced[0])
    if not files or not output:
        raise InputError("Missing {value}. Give FILE... and -o, or --store DIR.", value="--output" if files else "FILE")
    return files, output


def link_store(folder: Path, settings: dict[str, Any]) -> None:
    start = time.perf_counter()
    with progress_bars() as progress:
        run = recommender.Store.open(folder).link(**settings, progress=progress)
    summarise_run(run, time.perf_counter() - start)


def summarise_run(run: "Run", seconds: float) -> None:
    if not run.ran:
        err.print("Nothing is new since the last run.")
        return
    err.print(
        f"Run {run.number}{' learnt afresh and' * run.refitted} weighed {run.weighed:,} solutions in {seconds:.1f} s: "
        f"{run.added:,} links added, {run.withdrawn:,} withdrawn."
    )


def typed_options(call: typer.Context) -> dict[str, str]:
    """Return the parameters that stand on the command line, each with the name that it has there."""
    sources = ((each, call.get_parameter_source(each.name or "")) for each in call.command.params)
    return {
        each.name or "": each.opts[0] if each.opts[0].startswith("-") else "FILE"
        for each, source in sources
        if source and source.name == "COMMANDLINE"
    }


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
    if bool(files) == undo or (dry_run and (undo or link)):
        raise InputError("Give either FILE... or --undo. --dry-run goes with FILE..., and not with --link.")
    with ExitStack() as afterwards, progress_bars() as progress:
        if dry_run and not store.exists():
            store = Path(afterwards.enter_context(tempfile.TemporaryDirectory()))
        opened = recommender.Store.open(store, create=not undo, encoder=encoder)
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
    opened, start = recommender.Store.open(store), time.perf_counter()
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
    language: Language = "en",
    overwrite: Overwrite = False,
) -> None:
    """Write a store's records with their links."""
    from recommender.casebook import Casebook
    from recommender.logs import Output, check_output, write_table
    from recommender.logs.delivery import GERMAN_EXCEL
    from ui.translation import translator_for

    if changes and language != "en":
        raise InputError("--changes is for a logbook's import, and has no --language. Leave out one of them.")
    if since is not None and not changes:
        raise InputError("--since needs --changes. Add that, or leave it out.")
    opened = recommender.Store.open(store)
    check_output(output, Output.CHANGES if changes else Output.LOG, overwrite=overwrite)
    last = opened.info().run
    if changes:
        table = opened.changes(since, tenant=tenant)
    else:
        table = Casebook.of(opened).export(translator_for(language), tenant=tenant)
    write_table(table, output, GERMAN_EXCEL if language == "de" else None)
    err.print(f"Wrote {len(table):,} {'changes' if changes else 'records'} to {output}.")
    if changes:
        err.print(f"Next time, --since {last} gives all that follow these.")


def backup(
    store: StoreFolder, output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="A new folder.")]
) -> None:
    """Copy a store, even while it is served or written. The copy is a store too."""
    recommender.Store.open(store).backup(output)
    err.print(f"Copied {store} to {output}.")


def restore(
    backup: Annotated[Path, typer.Argument(metavar="BACKUP", help="A folder from `backup`.")], store: StoreFolder
) -> None:
    """Put a backup in a store's place. What was forgotten or revoked since stays so. Stop the server first."""
    aside = recommender.Store.restore(backup, store)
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
    forgetting = partial(recommender.Store.open(store).forget, record_ids or None, tenant=tenant, before=before)
    if dry_run:
        err.print(f"Records that would be forgotten: {forgetting(dry_run=True):,}. Nothing was changed.")
        return
    if not record_ids and before is None and not yes:
        whole = f"This would erase all {forgetting(dry_run=True):,} records of the tenant {tenant!r}."
        if not (sys.stdin and sys.stdin.isatty() and typer.confirm(f"{whole} Go on?", err=True)):
            raise InputError("{whole} Nothing was erased. Give the records' ids, or pass --yes.", whole=whole)
    err.print(f"Records forgotten: {forgetting():,}.")


def glossary(
    store: StoreFolder,
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="Two columns: abbreviation and meaning.")
    ] = None,
) -> None:
    """Show the abbreviations that search knows, or replace them with a file's."""
    opened = recommender.Store.open(store)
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


_COUNTS = ("problems", "solutions", "information", "known", "linked", "review", "unlinked", "decisions", "waiting")


def info(store: StoreFolder, as_json: Json = False) -> None:
    """Describe a store, and how fresh each tenant's records are."""
    described = recommender.Store.open(store).info()
    if as_json:
        out.print(json.dumps(asdict(described), default=datetime.isoformat))
    else:
        _show(described)


def _show(described: "Info") -> None:
    out.print(f"Format {described.format_version}, embedded with {described.encoder}.")
    out.print(
        f"Window {described.window_hours / 24:g} days, threshold {described.threshold:g}, "
        f"{'a' if described.has_model else 'no'} model of its own."
    )
    out.print(
        f"Run {described.run} ended {described.run_time:%Y-%m-%d %H:%M} UTC."
        if described.run_time
        else "Not linked yet."
    )
    if described.omitted:
        out.print(f"Never stored: {', '.join(described.omitted)}.")
    for tenant in described.tenants:
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
        table.add_column(Text(tenant.tenant_id or "Records"))
        table.add_column(justify="right")
        for name in _COUNTS:
            table.add_row(name, f"{getattr(tenant, name):,}")
        table.add_row("latest record", f"{tenant.latest:%Y-%m-%d %H:%M}")
        table.add_row("last ingested (UTC)", f"{tenant.ingested:%Y-%m-%d %H:%M}")
        out.print(table)

"""The commands `serve`, `sync`, `demo` and `credentials`."""

import tempfile
from importlib import resources
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

import recommender
from recommender import InputError, NotFoundError
from recommender.options import prefer
from ui.access import CREDENTIALS_FILE, Authenticator, add_credential, read_credentials, remove_credential
from ui.cli.common import OnDevice, Port, err, out, progress_bars
from ui.cli.store import StoreFolder, typed_options


def serve(
    call: typer.Context,
    store: Annotated[Path | None, typer.Option(metavar="DIR", help="The store's folder.")] = None,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="An installation's settings, for all else.")
    ] = None,
    port: Port = 8000,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="Any but localhost needs credentials.")] = "127.0.0.1",
    certificate: Annotated[Path | None, typer.Option(metavar="FILE", help="Serve HTTPS with this PEM file.")] = None,
    key: Annotated[Path | None, typer.Option(metavar="FILE", help="The certificate's key, if it is apart.")] = None,
    no_app: Annotated[bool, typer.Option("--no-app", help="Serve the API alone.")] = False,
    model: Annotated[
        list[Path] | None,
        typer.Option(metavar="DIR", exists=True, file_okay=False, help="A trained model for back-fills. Repeatable."),
    ] = None,
    record_names: Annotated[
        bool, typer.Option("--record-names", help="Keep the credential's name with each decision.")
    ] = False,
    device: OnDevice = "auto",
) -> None:
    """Serve the app and the HTTP API on a store."""
    from ui.service.settings import Settings, load_settings

    prefer(device)
    if config and not store:
        settings = load_settings(config)
    elif store and not config:
        settings = Settings(store=store)
    else:
        raise InputError("Give either --store or --config.")
    flags = {"port": port, "host": host, "certificate": certificate, "key": key, "record_names": record_names}
    server = settings.server.model_copy(update={name: flags[name] for name in flags.keys() & typed_options(call)})
    _check_extra("login", "authlib", needed=bool(settings.login))
    _check_extra("metrics", "prometheus_client", needed=server.metrics)
    opened, provider = recommender.Store.open(settings.store, create=bool(settings.source)), None
    if settings.login:
        from ui.service.oidc import OpenId

        provider = OpenId(settings.login)
    authenticator = Authenticator(opened, record_names=server.record_names, provider=provider)
    if server.record_names and not authenticator.required:
        raise InputError("--record-names needs credentials. Add one with `recommender credentials add`.")
    if read_credentials(settings.store) == {} and not provider:
        err.print("Warning: Every credential was removed, so nobody gets in until you add one.", style="yellow")
    from recommender.sync.run import check_extras
    from ui.http import run
    from ui.service.schedule import scheduled

    check_extras(settings)
    run(
        authenticator,
        server.host,
        server.port,
        certificate=server.certificate,
        key=server.key,
        app=not no_app,
        models=model or (),
        metrics=server.metrics,
        beside=scheduled(opened, settings) if config else None,
    )


def _check_extra(extra: str, module: str, *, needed: bool) -> None:
    if needed and not find_spec(module):
        raise InputError(
            "These settings need the extra {extra}. In a clone, run: pip install '.[{extra}]'", extra=extra
        )


def sync(
    config: Annotated[Path, typer.Option(metavar="FILE", help="An installation's settings.")], device: OnDevice = "auto"
) -> None:
    """Read what is new in the logbook, link it, and hand back the links and states that changed."""
    from recommender.sync import run
    from ui.service.settings import load_settings

    prefer(device)
    if not (settings := load_settings(config)).source:
        raise InputError("{path} names no source. Add a section such as [source.logbook].", path=config)
    with progress_bars() as progress:
        done = run.sync(recommender.Store.open(settings.store, create=True), settings, progress)
    err.print(f"Records: {done.added:,} added, {done.updated:,} updated. Changes delivered: {done.delivered:,}.")
    for name, source in done.status.sources.items():
        for file in source.set_aside:
            err.print(f"Set aside until it changes: {file}. `recommender inspect` says why.", style="yellow")
        if source.condition != "arriving":
            err.print(f"The source {name} is {source.condition}. {source.error}".strip(), style="yellow")
    for part, error in done.status.errors.items():
        err.print(f"Still failing: {part}. {error}", style="yellow")
    if done.status.condition == "failing":
        raise typer.Exit(1)


def demo(
    port: Port = 8000,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the address.")] = False,
) -> None:
    """Open the app on a sample log. Nothing that you do there is kept."""
    from ui.http import run

    with tempfile.TemporaryDirectory(prefix="recommender-demo-") as folder:
        err.print("Linking the sample, a model-written shift book of two plants.")
        store = recommender.Store.open(Path(folder) / "store", create=True)
        with (
            resources.as_file(resources.files("recommender") / "data" / "demo.csv") as sample,
            progress_bars() as bars,
        ):
            store.ingest(sample, progress=bars)
            store.link(progress=bars)
        run(Authenticator(store), port=port, open_browser=not no_browser)


credentials = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Say who may use a served store.")

Name = Annotated[str, typer.Argument(metavar="NAME", help="Of a person, a team or a program.")]


@credentials.command()
def add(
    name: Name,
    store: StoreFolder,
    tenant: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this tenant. Repeatable.")] = None,
    read_only: Annotated[bool, typer.Option("--read-only", help="It may change nothing.")] = False,
) -> None:
    """Add a credential and print its secret, which is shown this once."""
    opened = recommender.Store.open(store)
    is_first = read_credentials(store) is None
    tenants = [_as_stored(opened, each) for each in tenant] if tenant else None
    out.print(add_credential(store, name, tenants, read_only=read_only))
    err.print(f"That is the secret of {name}. Keep it now: the store has only its hash.")
    if is_first:
        err.print("From now on everyone needs a credential, on localhost too. Restart a running server for the app.")


@credentials.command("list")
def list_credentials(store: StoreFolder) -> None:
    """Show each credential's name and limits."""
    found = read_credentials(recommender.Store.open(store).folder)
    if not found:
        err.print(f"There are no credentials, so {'only localhost is served' if found is None else 'nobody gets in'}.")
        return
    for each in found.values():
        tenants = "all tenants" if each.tenants is None else ", ".join(map(repr, each.tenants))
        rights = "read only" if each.read_only else "read and write"
        out.print(f"{each.name:<{max(map(len, found))}}  {each.added}  {rights:<14}  {tenants}")


@credentials.command()
def remove(name: Name, store: StoreFolder) -> None:
    """Remove a credential. A running server refuses it at once."""
    left = remove_credential(recommender.Store.open(store).folder, name)
    err.print(f"Removed {name}.")
    if not left:
        err.print(
            "It was the last, so nobody gets in. To serve localhost without credentials again, "
            f"delete {store / CREDENTIALS_FILE} and restart the server."
        )


def _as_stored(store: "recommender.Store", tenant: str) -> str:
    """Return a tenant's name as the store spells it.

    One that has no records yet is allowed with a warning, since the credential may be meant to bring them.
    """
    try:
        return next(iter(store.history(tenant=tenant)["tenant_id"]), tenant)
    except NotFoundError:
        known = ", ".join(repr(each.tenant_id) for each in store.info().tenants) or "none"
        err.print(
            f"Warning: The store has no tenant {tenant!r}; it has {known}. "
            "If that is mistyped, remove the credential and add it again.",
            style="yellow",
        )
        return tenant

"""The commands `serve`, `demo` and `credentials`."""

import tempfile
from importlib import resources
from pathlib import Path
from typing import Annotated

import typer

import recommender
from recommender import InputError, NotFoundError
from recommender.options import prefer
from ui.access import CREDENTIALS_FILE, Authenticator, add_credential, read_credentials, remove_credential
from ui.cli.common import OnDevice, Port, err, out, progress_bars
from ui.cli.store import StoreFolder


def serve(
    store: StoreFolder,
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
    prefer(device)
    authenticator = Authenticator(recommender.Store.open(store), record_names=record_names)
    if record_names and not authenticator.required:
        raise InputError("--record-names needs credentials. Add one with `recommender credentials add`.")
    if read_credentials(store) == {}:
        err.print("Warning: Every credential was removed, so nobody gets in until you add one.", style="yellow")
    from ui.http import run

    run(authenticator, host, port, certificate=certificate, key=key, app=not no_app, models=model or ())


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

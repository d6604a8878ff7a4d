"""`recommender credentials`: who may use a served store."""

from typing import TYPE_CHECKING, Annotated

import typer

from recommender import NotFoundError
from ui.cli.console import err, out
from ui.cli.stores import StoreFolder
from ui.credentials import CREDENTIALS_FILE, add_credential, read_credentials, remove_credential

if TYPE_CHECKING:
    from recommender import Store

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
    from recommender import Store

    opened = Store.open(store)
    is_first = read_credentials(store) is None
    tenants = [_as_stored(opened, each) for each in tenant] if tenant else None
    out.print(add_credential(store, name, tenants, read_only=read_only))
    err.print(f"That is the secret of {name}. Keep it now: the store has only its hash.")
    if is_first:
        err.print("From now on everyone needs a credential, on localhost too. Restart a running server for the app.")


@credentials.command("list")
def list_credentials(store: StoreFolder) -> None:
    """Show each credential's name and limits."""
    from recommender import Store

    found = read_credentials(Store.open(store).folder)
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
    from recommender import Store

    left = remove_credential(Store.open(store).folder, name)
    err.print(f"Removed {name}.")
    if not left:
        err.print(
            "It was the last, so nobody gets in. To serve localhost without credentials again, "
            f"delete {store / CREDENTIALS_FILE} and restart the server."
        )


def _as_stored(store: "Store", tenant: str) -> str:
    """One that has no records yet is allowed, since the credential may be meant to bring them."""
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

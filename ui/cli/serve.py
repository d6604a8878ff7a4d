"""`recommender serve`: the app and the HTTP API on a store."""

from pathlib import Path
from typing import Annotated

import typer

from recommender import InputError
from recommender.options import prefer
from ui.cli.console import err
from ui.cli.flags import OnDevice, Port
from ui.cli.stores import StoreFolder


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
    from recommender import Store
    from ui.access import Gate
    from ui.credentials import read_credentials

    prefer(device)
    gate = Gate(Store.open(store), record_names=record_names)
    if record_names and not gate.required:
        raise InputError("--record-names needs credentials. Add one with `recommender credentials add`.")
    if read_credentials(store) == {}:
        err.print("Warning: Every credential was removed, so nobody gets in until you add one.", style="yellow")
    from ui.http import run

    run(gate, host, port, certificate=certificate, key=key, app=not no_app, models=model or ())

"""`recommender demo`: the app on the bundled sample."""

import tempfile
from importlib import resources
from pathlib import Path
from typing import Annotated

import typer

from ui.cli.console import err, progress_bars
from ui.cli.flags import Port


def demo(
    port: Port = 8000,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the address.")] = False,
) -> None:
    """Open the app on a sample log. Nothing that you do there is kept."""
    from recommender import Store
    from ui.access import Gate
    from ui.http import run

    with tempfile.TemporaryDirectory(prefix="recommender-demo-") as folder:
        err.print("Linking the sample, a model-written log of two plants.")
        store = Store.open(Path(folder) / "store", create=True)
        with (
            resources.as_file(resources.files("recommender") / "data" / "sample.csv") as sample,
            progress_bars() as bars,
        ):
            store.ingest(sample, progress=bars)
            store.link(progress=bars)
        run(Gate(store), port=port, open_browser=not no_browser)

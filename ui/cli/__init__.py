"""The `recommender` command. Each subcommand imports its heavy parts when it runs, so `--help` is instant."""

import gc
import io
import logging
import sys

import typer

from recommender import InputError, ModelError
from ui.cli.audit import audit
from ui.cli.console import err
from ui.cli.credentials import credentials
from ui.cli.demo import demo
from ui.cli.evaluate import evaluate
from ui.cli.info import info
from ui.cli.inspect import inspect
from ui.cli.keeping import export, forget, glossary, ingest
from ui.cli.link import link
from ui.cli.report import report
from ui.cli.search import search
from ui.cli.serve import serve
from ui.cli.study import study
from ui.cli.train import train

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


@app.callback()
def recommender() -> None:
    """Link the solutions in a shift log to their problems."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A console may lack some of the log's characters.


app.command()(link)
app.command()(train)
app.command()(inspect)
app.command()(evaluate)
app.command()(ingest)
app.command()(search)
app.command()(report)
app.command()(audit)
app.command()(export)
app.command()(info)
app.command()(forget)
app.command()(glossary)
app.command()(serve)
app.command()(demo)
app.add_typer(credentials, name="credentials")
app.add_typer(study, name="study")


class _Notices(logging.Handler):
    """Shows what the library logs, above any progress bars."""

    def emit(self, record: logging.LogRecord) -> None:
        warning = record.levelno >= logging.WARNING
        err.print(("Warning: " if warning else "") + self.format(record), style="yellow" if warning else None)


def main() -> None:
    """Run a command. The exit status is 2 for bad input or usage and 1 for any other failure."""
    for package in ("index", "rerank", "recommender", "ui"):
        logger = logging.getLogger(package)
        logger.setLevel(logging.INFO)
        logger.handlers, logger.propagate = [_Notices()], False
    gc.set_threshold(50_000)  # Importing pandas and SciPy makes many objects and little garbage.
    try:
        app(prog_name="recommender")
    except (InputError, ModelError, OSError) as error:
        err.print(f"Error: {error}", style="red")
        sys.exit(1 if isinstance(error, OSError) else 2)
    finally:
        gc.freeze()  # Spares the exit a last walk through them.

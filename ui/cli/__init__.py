"""The `recommender` command. Each subcommand imports its heavy parts when it runs, so `--help` is instant."""

import gc
import io
import logging
import signal
import sys
from typing import Annotated

import typer

from recommender import BusyError, InputError, ModelError, StorageError
from recommender.errors import Message
from recommender.memory import share_one_heap
from ui.cli.audit import audit
from ui.cli.common import err, out, say
from ui.cli.installation import doctor, models
from ui.cli.linking import duplicates, evaluate, link, train
from ui.cli.reading import inspect
from ui.cli.research import study
from ui.cli.search import marks, report, search
from ui.cli.serving import credentials, demo, serve, sync
from ui.cli.store import backup, embed, export, forget, glossary, info, ingest, restore

INTERRUPTED = 128 + signal.SIGINT
"""The exit status that Typer gives after Ctrl-C."""

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib import metadata

        out.print(f"recommender {metadata.version('solution-recommender')}")
        raise typer.Exit


Version = Annotated[bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")]


@app.callback()
def recommender(version: Version = False) -> None:
    """Link the solutions in a shift log to their problems."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A console may lack some of the log's characters.


app.command()(link)
app.command()(duplicates)
app.command()(train)
app.command()(inspect)
app.command()(evaluate)
app.command()(ingest)
app.command()(search)
app.command()(report)
app.command()(marks)
app.command()(audit)
app.command()(export)
app.command()(backup)
app.command()(restore)
app.command()(embed)
app.command()(info)
app.command()(forget)
app.command()(glossary)
app.command()(sync)
app.command()(serve)
app.command()(demo)
app.command()(doctor)
app.add_typer(credentials, name="credentials")
app.add_typer(models, name="models")
app.add_typer(study, name="study")


class _Notices(logging.Handler):
    """Shows what the library logs, above any progress bars."""

    def emit(self, record: logging.LogRecord) -> None:
        warning = record.levelno >= logging.WARNING
        text = say(record.msg) if isinstance(record.msg, Message) else self.format(record)
        err.print(("Warning: " if warning else "") + text, style="yellow" if warning else None)


def main() -> None:
    """Run a command. The exit status is 2 for bad input or usage, 130 if it is interrupted, and 1 for the rest."""
    for package in ("index", "rerank", "recommender", "ui"):
        logger = logging.getLogger(package)
        logger.setLevel(logging.INFO)
        logger.handlers, logger.propagate = [_Notices()], False
    gc.set_threshold(50_000)  # Importing pandas and SciPy makes many objects and little garbage.
    share_one_heap()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that `kill` too lets unfinished files be deleted.
    sys.unraisablehook = _ignore_repeated_os_error
    try:
        app(prog_name="recommender")
    except (InputError, ModelError) as error:
        _fail(say(error.message), 1 if isinstance(error, BusyError | StorageError) else 2)
    except OSError as error:
        _fail(str(error), 1)
    except MemoryError:
        _fail("There is not enough memory. Give the process more, or take a few tenants or years at a time.", 1)
    except SystemExit as leaving:
        if leaving.code == INTERRUPTED:
            err.print("Interrupted.")
        raise
    finally:
        gc.freeze()  # Spares the exit a last walk through them.


def _ignore_repeated_os_error(failure: "sys.UnraisableHookArgs") -> None:
    """Report an unraisable exception, unless it is an `OSError`.

    A file that could not be written fails once more when it is collected, after its error has been shown.
    """
    if not isinstance(failure.exc_value, OSError):
        sys.__unraisablehook__(failure)


def _fail(message: str, status: int) -> None:
    err.print(f"Error: {message}", style="red")
    sys.exit(status)

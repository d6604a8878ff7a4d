"""What the commands share: the two output streams, the progress bars, and the usual options."""

import re
import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

import typer
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn, TimeElapsedColumn

from recommender.errors import Setting, Wording
from recommender.options import Device

# Users' text passes through both, so nothing in it may be taken for markup.
out = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
err = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)

_FLAGS = {"columns": "column", "type_values": "type-value", "sheets": "sheet"}


class _Flags(Wording):
    """Names a setting as it is typed on the command line."""

    def setting(self, setting: Setting, value: str) -> str:
        flag = "--" + _FLAGS.get(setting.name, setting.name.replace("_", "-"))
        key, equals, entry = value.partition("=")
        if re.search(r"""[^\w./:-]""", entry):  # Double quotes serve in the shells of Windows too.
            entry = shlex.quote(entry) if re.search(r"""["$`\\!]""", entry) else f'"{entry}"'
        return flag if value in ("", "True") else f"{flag} {key}{equals}{entry}"


say = _Flags().say

_CONTROLS = dict.fromkeys([*range(0x20), *range(0x7F, 0xA0)], " ")


def one_line(text: str) -> str:
    """Replace control characters by spaces, so that a text keeps its length and cannot steer a terminal."""
    return text.translate(_CONTROLS)


@contextmanager
def progress_bars() -> Iterator[Callable[[str, int, int], None]]:
    """Yield a progress callback that draws one bar per stage on a terminal."""
    columns = (TextColumn("{task.description:<10}"), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    tasks: dict[str, TaskID] = {}
    with Progress(*columns, console=err, transient=True, disable=not err.is_terminal) as bars:

        def show(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage, total=total)
            bars.update(tasks[stage], completed=done, total=total)

        yield show


Window = Annotated[str, typer.Option(metavar="DURATION", help="The longest delay of a solution: 72h, 14d, 4w.")]
Split = Annotated[bool, typer.Option("--split", help="Split entries that hold a problem and its fix.")]
Model = Annotated[Path | None, typer.Option(metavar="DIR", help="A model from `recommender train`.")]
OnDevice = Annotated[Device, typer.Option(help="Where the models run. auto takes a GPU where that saves time.")]
Encoder = Annotated[str, typer.Option(metavar="NAME|DIR", help="The sentence encoder.")]
Since = Annotated[str | None, typer.Option(metavar="WHEN", help="From this date or age on: 2024-05-03, 90d.")]
Until = Annotated[str | None, typer.Option(metavar="WHEN", help="Up to this date or age.")]
Language = Annotated[Literal["en", "de"], typer.Option(help="Of the titles, statuses and reasons that are added.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Let the output replace an input or any other file.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Port = Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0 takes any free one.")]
JsonScores = Annotated[bool, typer.Option("--json", help="Print every score as JSON, as shares from 0 to 1.")]

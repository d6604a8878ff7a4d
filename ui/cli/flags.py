"""The options that several commands take, apart from those of reading and of a store."""

from pathlib import Path
from typing import Annotated

import typer

from recommender.options import Device

Window = Annotated[str, typer.Option(metavar="DURATION", help="The longest delay of a solution: 72h, 14d, 4w.")]
Split = Annotated[bool, typer.Option("--split", help="Split entries that hold a problem and its fix.")]
Model = Annotated[Path | None, typer.Option(metavar="DIR", help="A model from `recommender train`.")]
OnDevice = Annotated[Device, typer.Option(help="Where the models run. auto takes a GPU if there is one.")]
Encoder = Annotated[str, typer.Option(metavar="NAME|DIR", help="The sentence encoder.")]
Since = Annotated[str | None, typer.Option(metavar="WHEN", help="From this date or age on: 2024-05-03, 90d.")]
Until = Annotated[str | None, typer.Option(metavar="WHEN", help="Up to this date or age.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Let the output replace an input or any other file.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Port = Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0 takes any free one.")]
JsonScores = Annotated[bool, typer.Option("--json", help="Print every score as JSON, as shares from 0 to 1.")]

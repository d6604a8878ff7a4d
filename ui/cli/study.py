"""`recommender study`: published models and protocols, as yardsticks."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args

import typer

from recommender import options
from recommender.study.thesis.grid import MAX_MINUTES, Ablation, Grid, Linkage, Settings, Variant
from ui.cli.anaphora import anaphora
from ui.cli.console import err, out, progress_bars
from ui.cli.events import events
from ui.cli.flags import Encoder, OnDevice, Window
from ui.cli.reading import Files, with_profile

if TYPE_CHECKING:
    from recommender import Profile

study = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Compare our method with published ones.")
study.command()(events)
study.add_typer(anaphora, name="anaphora")


def _axis(name: str, choices: object, description: str = "Only this one.") -> Any:
    """An option that narrows the grid."""
    return typer.Option(f"--{name}", metavar="|".join(get_args(choices)), help=f"{description} Repeatable.")


Architectures = Annotated[list[str] | None, _axis("architecture", options.Architecture)]
Variants = Annotated[list[str] | None, _axis("variant", Variant)]
Contexts = Annotated[list[str] | None, _axis("context", options.Context)]
Linkages = Annotated[list[str] | None, _axis("linkage", Linkage)]
Ablations = Annotated[list[str] | None, _axis("ablation", Ablation, "Only this one; none skips them.")]


@study.command()
@with_profile
def thesis(
    profile: "Profile",
    files: Files,
    folder: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="For the report and the runs.")],
    architectures: Architectures = None,
    variants: Variants = None,
    contexts: Contexts = None,
    linkages: Linkages = None,
    ablations: Ablations = None,
    max_minutes: Annotated[float, typer.Option(metavar="N", help="The limit for each training.")] = MAX_MINUTES,
    candidates: Annotated[
        int | None, typer.Option(metavar="N", help="Read only each solution's N likeliest problems, which is faster.")
    ] = None,
    base: Annotated[str, typer.Option(metavar="NAME|DIR", help="The encoder to start from.")] = options.ENCODER,
    seed: Annotated[int, typer.Option(metavar="N", help="Makes a run repeatable.")] = 0,
    window: Window = options.STUDY_WINDOW,
    encoder: Encoder = options.ENCODER,
    device: OnDevice = "auto",
) -> None:
    """Run the study of Ebner (2022) on a log with known links. Finished runs are kept."""
    axes = {
        "architectures": architectures,
        "variants": variants,
        "contexts": contexts,
        "linkages": linkages,
        "ablations": ablations,
    }
    narrowed: dict[str, Any] = {name: tuple(chosen) for name, chosen in axes.items() if chosen}
    grid = Grid(**narrowed)
    settings = Settings(base, encoder, options.window_hours(window), max_minutes, candidates, seed)

    from recommender.study.thesis.report import entrants
    from recommender.study.thesis.study import REPORT_FILE, TABLE_FILE, study_thesis

    with progress_bars() as progress:
        done = study_thesis(files, folder, grid, settings, profile=profile, progress=progress, device=device)
    for variant, rows in done.table.groupby("variant", sort=False):
        out.print(f"{variant:<32} Link F1  CoNLL F1")
        for each in entrants(rows):
            out.print(f"{each.title:<32} {100 * each.chosen['link_f1']:7.1f}  {100 * each.chosen['conll_f1']:8.1f}")
    for note in done.notes:
        err.print(note)
    err.print(f"Wrote {folder / REPORT_FILE} and {folder / TABLE_FILE}.")

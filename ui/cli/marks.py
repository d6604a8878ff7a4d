"""`recommender marks`: what people have said of fixes."""

from typing import Annotated

import typer

from ui.cli.console import err, one_line, out
from ui.cli.flags import Json
from ui.cli.stores import StoreFolder, Tenant


def marks(
    store: StoreFolder,
    tenant: Tenant = None,
    undo: Annotated[str | None, typer.Option(metavar="ID", help="Take back the mark with this id.")] = None,
    as_json: Json = False,
) -> None:
    """List the marks "helped" and "do not recommend", or take one back."""
    from recommender import Store

    opened = Store.open(store)
    if undo is not None:
        opened.limited_to(tenant).undo(undo)
        err.print("The mark is taken back.")
        return
    given = opened.marks(tenant=tenant)
    if as_json:
        typer.echo(given.to_json(orient="records", date_format="iso", date_unit="s"))
        return
    for row in given.to_dict("records"):
        origin = ", ".join(filter(None, [row["tenant_id"], row["solution_id"], row["by"]]))
        out.print(one_line(f"{row['decision_id']}  {row['decided']:%Y-%m-%d}  {row['mark']}  [{origin}] {row['text']}"))
    err.print(f"Marks: {len(given):,}.")

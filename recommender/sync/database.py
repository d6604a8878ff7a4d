"""An SQL query as a source, and a table of our own as a target. It needs the extra `sql`."""

import io
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import sqlalchemy as sql

from recommender.errors import InputError
from recommender.folders import replacing
from recommender.logs.cells import as_text
from recommender.logs.formats import grid
from recommender.sync.settings import Source
from recommender.sync.status import Mark, SourceStatus

logger = logging.getLogger(__name__)

OVERLAP = timedelta(hours=1)
"""Rows are read again for so long, since a transaction may be committed well after the time that it wrote."""
WHOLE_EVERY = timedelta(days=1)
"""All rows are compared so often, for the edits that `changed` has not shown."""
MAX_OFFSET = timedelta(hours=14)
"""By which a database's clock may be ahead of UTC."""
CONNECT_SECONDS = 20
NEEDED = ("record_id", "datetime", "text")


@contextmanager
def _connected(url: str) -> Iterator[sql.Connection]:
    """Yield a connection. An error names the database, but neither its password nor any row."""
    try:
        address = sql.make_url(url)
    except (sql.exc.ArgumentError, ValueError):
        raise InputError("A url is no database's. Write it like postgresql+psycopg://user@host/logbook.") from None
    waiting = {"connect_timeout": CONNECT_SECONDS} if address.get_driver_name().startswith("psycopg") else {}
    try:
        engine = sql.create_engine(address, poolclass=sql.NullPool, hide_parameters=True, connect_args=waiting)
        with engine.connect() as connection:
            yield connection
    except ImportError as error:
        raise InputError("The database's driver is missing. Run: pip install {name}", name=error.name) from None
    except sql.exc.SQLAlchemyError as error:
        cause = str(getattr(error, "orig", None) or error).partition("\n")[0]
        raise InputError("The database {name} fails: {cause}", name=address.set(query={}), cause=cause) from None


def read_query(source: Source, status: SourceStatus, seen_file: Path, ingest: Callable[[pd.DataFrame], None]) -> None:
    """Ingest the rows that are not as they were last read. `seen_file` keeps a hash of each of those."""
    now, since = datetime.now(UTC), None
    # Counted from the round before, since whatever was uncommitted then is missing however long ago that was.
    older = [at for at, mark in enumerate(status.marks) if status.marks[-1].read - mark.read >= OVERLAP]
    marks = status.marks[max(older, default=0) :]
    if older and status.read_whole and now - status.read_whole < WHOLE_EVERY:
        since = marks[0].time or marks[0].value
    rows = _rows(source, since)
    if not source.profile and (missing := [name for name in NEEDED if name not in rows]):
        raise InputError("The query gives no column {missing}. Name it so with AS, or give a profile.", missing=missing)
    hashes = pd.util.hash_pandas_object(rows.apply(as_text), index=False).to_numpy() if len(rows) else np.zeros(0, "u8")
    seen = np.load(seen_file) if status.read_whole and seen_file.exists() else hashes[:0]
    if len(new := rows[~np.isin(hashes, seen)]):
        ingest(new.apply(_shortened))
    np.save(content := io.BytesIO(), hashes)
    with replacing(seen_file) as draft:
        draft.write_bytes(content.getvalue())
    status.marks = [*marks, _mark(now, rows[source.changed].dropna())] if source.changed else []
    status.read_whole = now if since is None else status.read_whole


def _shortened(column: pd.Series) -> pd.Series:
    """Cut the cells that the reader would refuse. One pasted dump must not hold up the whole logbook."""
    text = as_text(column)
    if not (oversize := text.str.len() > grid.MAX_CELL_LENGTH).any():
        return column
    logger.warning(
        "Cells of %r that are cut at %s characters: %s.", column.name, f"{grid.MAX_CELL_LENGTH:,}", oversize.sum()
    )
    return column.mask(oversize, text.str.slice(stop=grid.MAX_CELL_LENGTH).astype(object))


def _mark(now: datetime, values: pd.Series) -> Mark:
    """Return the highest value of the usual type. A time in the future would hide all edits until then."""
    if values.empty:
        return Mark(read=now)
    kinds = values.map(type)
    values = values[kinds == kinds.value_counts().idxmax()]
    if isinstance(values.iloc[0], date | str):
        values = values[~(pd.to_datetime(values, format="ISO8601", utc=True, errors="coerce") > now + MAX_OFFSET)]
    highest = max(values, default=None)
    if isinstance(highest, date):
        return Mark(read=now, time=pd.Timestamp(highest).to_pydatetime())
    return Mark(read=now, value=int(highest) if isinstance(highest, Decimal) else highest)


def _rows(source: Source, since: object) -> pd.DataFrame:
    url, query = source.url or "", sql.text(source.query.strip().rstrip(";").replace(":", r"\:") + "\n")
    if url.startswith("sqlite") and not Path(path := url.partition(":///")[2]).is_file():
        raise InputError("The database {path} does not exist. Check its url.", path=path)
    selected = sql.select(sql.text("*")).select_from(query.columns().subquery("entries"))
    if since is not None:
        changed: sql.ColumnClause[Any] = sql.column(source.changed)
        selected = selected.where(changed.is_(None) | (changed >= since))
    with _connected(url) as connection:  # It is never committed.
        result = connection.execution_options(postgresql_readonly=True).execute(selected)
        rows = pd.DataFrame(list(map(tuple, result)), columns=list(result.keys()), dtype=object)
    if source.changed and source.changed not in rows:
        raise InputError(
            "The query gives no column {name!r}, which `changed` names. Select it too.", name=source.changed
        )
    return rows


class TableTarget:
    """A batch and its name are inserted in one transaction. So it comes once, though its rows be deleted."""

    def __init__(self, url: str, table: str) -> None:
        (schema, _, name), tables = table.rpartition("."), sql.MetaData()
        self._url = url
        self._changes = sql.Table(
            name,
            tables,
            sql.Column("id", sql.Integer, primary_key=True),
            *(sql.Column(column, sql.Unicode(40)) for column in ("batch", "change", "state")),
            *(sql.Column(column, sql.Unicode(1000)) for column in ("tenant_id", "solution_id", "problem_id")),
            sql.Column("confidence", sql.Float),
            sql.Column("reason", sql.UnicodeText),
            schema=schema or None,
            sqlite_autoincrement=True,
        )
        batch = sql.Column("batch", sql.Unicode(40), primary_key=True)
        self._batches = sql.Table(f"{name}_batches", tables, batch, schema=schema or None)

    def prepare(self, batch: str, changes: pd.DataFrame) -> None:
        with _connected(self._url) as connection, connection.begin():
            found, tables = sql.inspect(connection), (self._changes, self._batches)
            for table in (each for each in tables if found.has_table(each.name, each.schema)):
                if not {each["name"] for each in found.get_columns(table.name, table.schema)} >= set(table.c.keys()):
                    raise InputError("The table {name} is not one of ours. Give the target another.", name=table.name)
            self._changes.metadata.create_all(connection)

    def deliver(self, batch: str, changes: pd.DataFrame) -> None:
        self.prepare(batch, changes)
        with _connected(self._url) as connection, connection.begin():
            if not connection.execute(self._batches.select().where(self._batches.c.batch == batch)).first():
                connection.execute(self._batches.insert(), {"batch": batch})
                rows: Any = changes.assign(batch=batch).astype(object).where(lambda table: table.notna(), None)
                connection.execute(self._changes.insert(), rows.to_dict("records"))

"""Links Parquet files of any size into one, without a process that holds them all.

Tenants never share a link. So the rows are dealt into partitions of whole tenants, each partition is linked as a log of
its own, here or on Ray, and the outputs are merged back into the order of the input.
"""

import io
import json
import os
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from index.cache import fingerprint
from index.checksums import sha256
from index.messages import Message
from index.progress import Progress
from recommender.errors import InputError
from recommender.folders import replacing
from recommender.linking.backend import Backend
from recommender.linking.checkpoint import Checkpoint, open_checkpoint
from recommender.linking.pipeline import anywhere, link
from recommender.linking.result import Linking, log_of
from recommender.logs import Profile, input_files
from recommender.logs.cells import as_text, map_distinct, unpadded
from recommender.logs.columns import Part
from recommender.logs.fields import read_field
from recommender.logs.formats.structured import parquet_grid
from recommender.logs.ids import spelling
from recommender.logs.inputs import Excerpt, open_files
from recommender.memory import release_unused

STAGE = "partitions"
PARTITION_ROWS = 500_000
"""No tenant is cut, so a partition may have more."""
BATCH_ROWS = 25_000

_POSITION = "__position__"
"""The column that holds a row's place among those of all files."""


class Writer(Protocol):
    """Writes a result. Its `repr` tells it from another way of writing."""

    @property
    def only_changes(self) -> bool: ...

    def __call__(self, linking: Linking, path: Path) -> None: ...


@dataclass(frozen=True)
class Summary:
    """What is left of a `Linking` whose output is written."""

    counts: Mapping[str, int]
    seconds: Mapping[str, float]
    duplicates: int

    @classmethod
    def of(cls, linking: Linking, *, merged: bool) -> Self:
        return cls(linking.counts, dict(linking.seconds), len(linking.duplicates) if merged else 0)


@dataclass(frozen=True)
class Partitioning:
    files: Sequence[Path]
    profile: Profile
    numbers: list[np.ndarray]
    """For each file, the partition of each row."""

    @classmethod
    def of(cls, files: Sequence[Path], output: Path, profile: Profile) -> Self | None:
        """Return the partitions of a large log. None means that it is linked whole, which also reports any fault."""
        if profile.files or profile.fill_dates or {path.suffix.lower() for path in (*files, output)} != {".parquet"}:
            return None
        if len({path.resolve() for path in files}) < len(files):
            return None
        try:
            sizes = {path: pq.read_metadata(path).num_rows for path in files}
            filled = [path for path in files if sizes[path]]
            heads = [_head(path, profile) for path in filled] if sum(sizes.values()) > PARTITION_ROWS else []
        except (InputError, OSError, pa.ArrowException):
            return None
        if not (heads and _are_alike(heads)):
            return None
        codes, layout = dict[str, int](), heads[0].layout
        tenants = [_tenant_codes(path, head, codes) for path, head in zip(filled, heads, strict=True)]
        partitions = _packed(list(codes), np.bincount(np.concatenate(tenants)))
        # What was chosen by its values must not be chosen otherwise in another partition.
        columns = {field: (layout.columns[field],) for field in layout.scored} | profile.columns
        settled = profile.model_copy(update={"columns": columns})
        return cls(filled, settled, [partitions[own] for own in tenants]) if partitions.any() else None

    def __len__(self) -> int:
        return 1 + max(int(own.max()) for own in self.numbers)

    def link(
        self,
        output: Path,
        settings: Mapping[str, Any],
        write: Writer,
        backend: Backend,
        progress: Progress,
    ) -> Summary:
        """Link each partition that no earlier run has finished, and write the output.

        Args:
            settings: The arguments of `recommender.link`.
            write: Writes each partition's result as Parquet.
        """
        named = {name: anywhere(settings[name]) for name in ("model", "encoder", "cross_encoder") if settings[name]}
        models = [fingerprint(os.fspath(each)) for each in named.values()]
        contents = [sha256(Path(path)) for path in input_files(self.files, self.profile)]
        with open_checkpoint(contents, self.profile, settings, models, write, PARTITION_ROWS) as checkpoint:
            names = [f"linked-{number}.parquet" for number in range(len(self))]
            waiting = [number for number, name in enumerate(names) if not checkpoint.find(name)]
            work = partial(_link_partition, {**settings, **named, "profile": self.profile}, write)
            progress(STAGE, done := len(self) - len(waiting), len(self))
            for number, linked in backend.map(work, self._jobs(waiting, checkpoint), lambda: work):
                checkpoint.keep(names[number], partial(Path.write_bytes, data=linked))
                progress(STAGE, done := done + 1, len(self))
            return _merge(list(filter(None, map(checkpoint.find, names))), output, sum(map(len, self.numbers)))

    def _jobs(self, waiting: list[int], checkpoint: Checkpoint) -> Iterator[tuple[int, list["_Rows"]]]:
        """Yield the rows of these partitions, after one pass over the files has dealt them out."""
        for file, (path, numbers) in enumerate(zip(self.files, self.numbers, strict=True)):
            with checkpoint.writing() as folder, ExitStack() as held:
                schema = pq.read_schema(path)
                writers = {
                    number: held.enter_context(pq.ParquetWriter(folder / f"rows-{number}-{file}", schema))
                    for number in np.intersect1d(waiting, numbers)
                }
                for start, batch in _batches(path):
                    for number in np.intersect1d(waiting, own := numbers[start : start + len(batch)]):
                        writers[number].write_batch(batch.filter(own == number))
        release_unused()
        firsts = np.cumsum([0, *map(len, self.numbers)]).tolist()
        for number in waiting:
            yield (
                number,
                [
                    _Rows(str(path), dealt.read_bytes(), np.flatnonzero(self.numbers[file] == number) + 1, firsts[file])
                    for file, path in enumerate(self.files)
                    if (dealt := checkpoint.find(f"rows-{number}-{file}"))
                ],
            )


@dataclass(frozen=True)
class _Rows:
    """One file's share of a partition."""

    file: str
    parquet: bytes
    numbers: np.ndarray
    """Of its rows in the file, from 1."""
    first: int
    """How many rows the files before it have."""


def _batches(path: Path, columns: list[str] | None = None) -> Iterator[tuple[int, pa.RecordBatch]]:
    """Yield a file's rows in batches, each with the position of its first."""
    start = 0
    try:
        with pq.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
            for batch in file.iter_batches(BATCH_ROWS, columns=columns):
                yield start, batch
                start += len(batch)
    except (OSError, pa.ArrowException) as error:
        damage = Message("it is a damaged Parquet file ({cause}). Export it again.", cause=error)
        raise InputError("Cannot read {path}: {cause}", path=path, cause=damage) from None


def _head(path: Path, profile: Profile) -> Part:
    """Return a file's first rows as the reader understands them."""
    rows = pa.Table.from_batches([next(_batches(path))[1]], pq.read_schema(path))
    return open_files(Excerpt({str(path): parquet_grid(rows, np.arange(len(rows)) + 1)}), profile)[0][0]


def _are_alike(heads: list[Part]) -> bool:
    """Return whether files are lists of one kind, in which each row names its tenant and can be read by itself."""
    kinds = {(frozenset(head.layout.columns.items()), head.layout.kind, head.layout.fills_dates) for head in heads}
    return len(kinds) == 1 and "tenant_id" in heads[0].layout.columns and not heads[0].layout.fills_dates


def _tenant_codes(path: Path, head: Part, codes: dict[str, int]) -> np.ndarray:
    """Return a number for each row's tenant, in any spelling, and add new ones to `codes`."""
    title, found = head.layout.columns["tenant_id"], []
    for _, batch in _batches(path, [name := str(head.sheet.titles.get(title, title))]):
        cells = pd.DataFrame({title: batch[name].to_pandas(integer_object_nulls=True)})
        tenants = read_field(cells, {"tenant_id": title}, "tenant_id", head.profile).replace(
            "", head.profile.tenant or ""
        )
        places, distinct = pd.factorize(unpadded(map_distinct(tenants, spelling)))
        found.append(np.array([codes.setdefault(each, len(codes)) for each in distinct], np.int32)[places])
    return np.concatenate(found)


def _packed(tenants: list[str], sizes: np.ndarray) -> np.ndarray:
    """Return each tenant's partition: from the largest on, the emptiest. One with very few rows is given up."""
    count = -(-sizes.clip(max=PARTITION_ROWS).sum() // PARTITION_ROWS)
    partitions, filled = np.zeros(len(tenants), np.int32), np.zeros(count, int)
    for tenant in np.lexsort((np.array(tenants), -sizes)):
        partitions[tenant] = filled.argmin()
        filled[partitions[tenant]] += sizes[tenant]
    if (small := filled < PARTITION_ROWS / 10).any():
        partitions[small[partitions]] = np.where(small, np.inf, filled).argmin()
    return np.unique(partitions, return_inverse=True)[1].astype(np.int32)


def _link_partition(settings: dict[str, Any], write: Writer, job: list[_Rows]) -> bytes:
    """Return a partition's output as Parquet, with each row's `_POSITION`.

    Its notes hold the `Summary`, and the title of the column that each field is read from.
    """
    grids = {rows.file: parquet_grid(pq.read_table(pa.BufferReader(rows.parquet)), rows.numbers) for rows in job}
    linking = link(Excerpt(grids), **settings)
    with tempfile.TemporaryDirectory() as folder:
        write(linking, path := Path(folder, "linked.parquet"))
        table = pq.read_table(path)
    log, summary = log_of(linking), Summary.of(linking, merged=settings["merge_duplicates"])
    positions = np.array([each.first for each in job])[log.origins["part"]] + log.origins["row"].to_numpy() - 1
    # A list of changes has other columns than the log, fewer rows, and no order to keep.
    titles = dict(zip(linking.frame, table.column_names, strict=False)) if not write.only_changes else {}
    fields = {field: titles.get(log.titles.get(title, title)) for field, title in {**log.columns, **log.added}.items()}
    table = table.append_column(_POSITION, pa.array(positions[: len(table)]))
    table = table.replace_schema_metadata(
        table.schema.metadata | {"summary": json.dumps(asdict(summary)), "fields": json.dumps(fields)}
    )
    pq.write_table(table, written := io.BytesIO(), BATCH_ROWS)
    return written.getvalue()


def _merge(parts: list[Path], output: Path, rows: int) -> Summary:
    schemas = list(map(pq.read_schema, parts))
    fields = [json.loads(each.metadata[b"fields"]) for each in schemas]
    stand_ins = [{title: own.get(field) for other in fields for field, title in other.items()} for own in fields]
    schema, step = _common(schemas), 4 * BATCH_ROWS
    with replacing(output) as draft, pq.ParquetWriter(draft, schema) as writer:
        for start in range(0, rows, step):
            within = (pc.field(_POSITION) >= start) & (pc.field(_POSITION) < start + step)
            tables = [pq.read_table(part, filters=within, use_threads=False) for part in parts]
            order = np.argsort(np.concatenate([table[_POSITION].to_numpy() for table in tables]), kind="stable")
            writer.write_table(pa.concat_tables(map(partial(_conformed, schema), tables, stand_ins)).take(order))
    summaries = [Summary(**json.loads(each.metadata[b"summary"])) for each in schemas]
    counts, seconds = Counter[str](), Counter[Any]()
    for each in summaries:
        counts.update(each.counts)
        seconds.update(each.seconds)
    return Summary(counts, seconds, sum(each.duplicates for each in summaries))


def _common(schemas: list[pa.Schema]) -> pa.Schema:
    """Return every column that some partition has, with pandas' notes on those whose type is the same in all."""
    fields: dict[str, list[pa.Field]] = {}
    for field in (field for schema in sorted(schemas, key=len, reverse=True) for field in schema):
        fields.setdefault(field.name, []).append(field)
    del fields[_POSITION]
    notes = max(schemas, key=len).pandas_metadata
    notes["columns"] = [each for each in notes["columns"] if len({own.type for own in fields[each["field_name"]]}) == 1]
    return pa.schema(map(_unified, fields.values()), {"pandas": json.dumps(notes)})


def _unified(fields: list[pa.Field]) -> pa.Field:
    """Return a field that holds the values of all these: of the widest type, or else text."""
    try:
        return pa.unify_schemas([pa.schema([field]) for field in fields], promote_options="permissive")[0]
    except pa.ArrowException:
        return fields[0].with_type(pa.large_string())


def _conformed(schema: pa.Schema, table: pa.Table, stand_ins: dict[str, str | None]) -> pa.Table:
    """Return a partition's rows with every column.

    Another partition may have needed a column of its own for a field, such as tenants in one spelling. The output is
    read from that, so here it repeats the one that holds the field. Any other column that this one lacks is blank.
    """

    def column(field: pa.Field) -> pa.Array | pa.ChunkedArray:
        if source := field.name if field.name in table.schema.names else stand_ins.get(field.name):
            is_text = field.type == pa.large_string() != table[source].type
            return (
                pa.array(as_text(table[source].to_pandas()), field.type) if is_text else table[source].cast(field.type)
            )
        return pa.repeat(pa.scalar("" if field.type == pa.large_string() else None, field.type), len(table))

    return pa.table(list(map(column, schema)), schema=schema)

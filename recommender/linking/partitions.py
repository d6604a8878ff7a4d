"""Links Parquet files of any size into one, without a process that holds them all.

Tenants never share a link. So the rows are dealt into partitions of whole tenants, each partition is linked as a log of
its own, here or on Ray, and the outputs are merged back into the order of the input.
"""

import io
import json
import os
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, Self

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
from recommender.logs.cells import map_distinct, unpadded
from recommender.logs.fields import read_field
from recommender.logs.formats.structured import parquet_grid
from recommender.logs.ids import spelling
from recommender.logs.inputs import Excerpt, open_files
from recommender.memory import release_unused

STAGE = "partitions"
PARTITION_ROWS = 500_000
"""They take about 2 GB to link. A tenant with more is a partition by itself."""
BATCH_ROWS = 25_000

_POSITION = "__position__"
"""The column that holds a row's place among those of all files."""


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
        is_parquet = all(path.suffix.lower() == ".parquet" for path in (*files, output))
        with suppress(InputError, OSError, pa.ArrowException, KeyError):
            if (
                not is_parquet
                or profile.files
                or sum(pq.read_metadata(path).num_rows for path in files) <= PARTITION_ROWS
            ):
                return None
            codes: dict[str, int] = {}
            tenants = [_tenant_codes(path, profile, codes) for path in files]
            partitions = _packed(list(codes), np.bincount(np.concatenate(tenants)))
            if partitions.any() and len({path.resolve() for path in files}) == len(files):
                return cls(files, profile, [partitions[own] for own in tenants])
        return None

    def __len__(self) -> int:
        return 1 + max(int(own.max()) for own in self.numbers)

    def link(
        self,
        output: Path,
        settings: Mapping[str, Any],
        write: Callable[[Linking, Path], object],
        backend: Backend,
        progress: Progress,
    ) -> Summary:
        """Link each partition that no earlier run has finished, and write the output.

        Args:
            settings: The arguments of `recommender.link`.
            write: Writes a partition's result as Parquet. Its `repr` tells it from another way of writing.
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
            with checkpoint.writing() as folder, pq.ParquetFile(path) as source, ExitStack() as held:
                writers = {
                    number: held.enter_context(pq.ParquetWriter(folder / f"rows-{number}-{file}", source.schema_arrow))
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


def _tenant_codes(path: Path, profile: Profile, codes: dict[str, int]) -> np.ndarray:
    """Return a number for each row's tenant, in any spelling, and add new ones to `codes`.

    Raises `KeyError` if the file has no tenant column, or a row cannot be read without the one above.
    """
    head = pa.Table.from_batches([batch for _, batch in islice(_batches(path), 1)], pq.read_schema(path))
    ((part,),) = open_files(Excerpt({str(path): parquet_grid(head)}), profile)
    title = part.layout.columns["tenant_id"]
    if profile.fill_dates or part.layout.fills_dates:
        raise KeyError(title)
    found = [np.zeros(0, np.int32)]
    for _, batch in _batches(path, [name := str(part.sheet.titles.get(title, title))]):
        cells = pd.DataFrame({title: batch[name].to_pandas(integer_object_nulls=True)})
        tenants = read_field(cells, {"tenant_id": title}, "tenant_id", profile).replace("", profile.tenant or "")
        places, distinct = pd.factorize(unpadded(map_distinct(tenants, spelling)))
        found.append(np.array([codes.setdefault(each, len(codes)) for each in distinct], np.int32)[places])
    return np.concatenate(found)


def _packed(tenants: list[str], sizes: np.ndarray) -> np.ndarray:
    """Return each tenant's partition: from the largest on, the first that has room for it."""
    partitions, filled = np.zeros(len(tenants), np.int16), list[int]()
    for tenant in np.lexsort((np.array(tenants), -sizes)):
        number = next((at for at, rows in enumerate(filled) if rows + sizes[tenant] <= PARTITION_ROWS), len(filled))
        filled += [0] * (number == len(filled))
        partitions[tenant], filled[number] = number, filled[number] + sizes[tenant]
    return partitions


def _link_partition(settings: dict[str, Any], write: Callable[[Linking, Path], object], job: list[_Rows]) -> bytes:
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
    titles = dict(zip(linking.frame, table.column_names, strict=False)) if table.shape == linking.frame.shape else {}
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
    """Return every column that some partition has. One whose type differs between them becomes text."""
    types: dict[str, set[pa.DataType]] = {}
    for field in (field for schema in sorted(schemas, key=len, reverse=True) for field in schema):
        types.setdefault(field.name, set()).update({field.type} - {pa.null()})
    del types[_POSITION]
    return pa.schema({name: kinds.pop() if len(kinds) == 1 else pa.large_string() for name, kinds in types.items()})


def _conformed(schema: pa.Schema, table: pa.Table, stand_ins: dict[str, str | None]) -> pa.Table:
    """Return a partition's rows with every column.

    Another partition may have needed a column of its own for a field, such as tenants in one spelling. The output is
    read from that, so here it repeats the one that holds the field. Any other column that this one lacks is blank.
    """

    def column(field: pa.Field) -> pa.Array | pa.ChunkedArray:
        if source := field.name if field.name in table.schema.names else stand_ins.get(field.name):
            return table[source].cast(field.type)
        return pa.repeat(pa.scalar("" if field.type == pa.large_string() else None, field.type), len(table))

    return pa.table(list(map(column, schema)), schema=schema)

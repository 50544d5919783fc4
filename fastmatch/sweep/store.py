"""A sweep's folder, in format version 1.

    sweep.json                   the versions, the parameter columns, what later specs must share
    rows/part-000001.parquet     rows; a part appears whole or not at all, and never changes
    .lock                        held by the one writer

In a part, the columns before `run` are parameters, and `row_id` names a row for good.
"""

import json
import os
import uuid
from base64 import b64decode
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

import fastmatch
from fastmatch.extras import require
from fastmatch.model.inputs import Ints
from fastmatch.sweep.columns import check_decodable, encoded
from fastmatch.sweep.plan import SweepPlan
from fastmatch.sweep.worker import Batch

FORMAT_VERSION = 1
MANIFEST = "sweep.json"
REQUIRED = {"row_id": "int64", "run": "int64", "seed": "int64", "error": "string"}


def _versions() -> dict[str, Any]:
    return {"format_version": FORMAT_VERSION, "fastmatch_version": fastmatch.__version__}


def read_manifest(folder: Path) -> dict[str, Any]:
    path = folder / MANIFEST
    try:
        manifest = dict(json.loads(path.read_bytes()))
        version = int(manifest["format_version"])
    except (ValueError, TypeError, KeyError, OverflowError) as error:
        raise ValueError(f"{path} does not describe a fastmatch sweep.") from error
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{folder} has format version {version}, and this fastmatch reads up to "
            f"{FORMAT_VERSION}; upgrade fastmatch."
        )
    identity, names = manifest.get("identity"), manifest.get("parameters")
    are_names = isinstance(names, list) and all(isinstance(name, str) for name in names)
    for key, is_sound in (("identity", isinstance(identity, dict)), ("parameters", are_names)):
        if not is_sound:
            raise ValueError(
                f"{path} does not describe a fastmatch sweep: {key!r} is missing or malformed; "
                "restore the file, or choose another folder."
            )
    return manifest


def part_paths(folder: Path) -> list[Path]:
    """In the order written, and a copy after its original."""
    return sorted(folder.glob("rows/part-*.parquet"), key=lambda path: path.stem)


def read_part(path: Path, identity: dict[str, Any], columns: list[str] | None = None) -> Any:
    """An Arrow table of `columns`, as far as the part has them, if it belongs to this sweep."""
    pa, pq = require("pyarrow", "sweep"), require("pyarrow.parquet", "sweep")
    with path.open("rb") as file:
        try:
            part = pq.ParquetFile(file, page_checksum_verification=True)
            if not (flaw := _why_foreign(part.schema_arrow, identity)):
                table = part.read(columns, False)
                check_decodable(table)
                _check_footer(part, table)
                return table
        except MemoryError:  # Arrow's is an ArrowException too, and no fault of the file
            raise
        except (pa.ArrowException, OSError, ValueError, TypeError) as error:
            raise ValueError(
                f"{path} is damaged; delete it, and the sweep will compute its rows again."
            ) from error
    raise ValueError(
        f"{path} is not a part of this sweep: {flaw}. Move it out of the folder, and the sweep "
        "will compute any rows that it then lacks."
    )


def _check_footer(part: Any, table: Any) -> None:
    """Checksums leave out the footer, but some of it is stored twice, and the copies must agree."""
    footer, schema = part.metadata, part.schema_arrow
    if len(table) != footer.num_rows or table["row_id"].null_count:
        raise ValueError("Rows or their ids are missing.")
    if not schema.metadata.items() <= (table.schema.metadata or {}).items():
        raise ValueError("The copies of the metadata differ.")
    if b"ARROW:schema" in footer.metadata:
        pa = require("pyarrow", "sweep")
        written = pa.ipc.read_schema(pa.py_buffer(b64decode(footer.metadata[b"ARROW:schema"])))
        if written.names != schema.names:
            raise ValueError("The copies of the columns' names differ.")


def _why_foreign(schema: Any, identity: dict[str, Any]) -> str | None:
    metadata = schema.metadata or {}
    if not metadata.get(b"fastmatch_version", b"").decode():
        return "it lacks fastmatch's metadata, as when another program has saved it"
    for name, kind in REQUIRED.items():
        if schema.names.count(name) != 1 or schema.field(name).type != kind:
            return f"it has no {kind} column {name!r}"
    if len(set(schema.names)) < len(schema.names):
        return "two of its columns have one name"
    # Release 0.1.0 wrote no identity. One may gain keys, so only those in both must agree.
    for key, value in dict(json.loads(metadata.get(b"identity", b"{}"))).items():
        ours = identity.get(key, value)
        if ours != value and repr(ours) != repr(value):  # NaN is unequal to itself
            return f"its {key} is {value!r}, and the sweep's is {ours!r}"
    return None


def _commit(path: Path, write: Callable[[BinaryIO], object]) -> None:
    """Readers skip names that start with a dot, so they never see half a file."""
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        with draft.open("wb") as file:
            write(file)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise OSError(
            f"Cannot write {path}: {error}. Earlier rows are safe; run the sweep again to resume."
        ) from error
    finally:
        draft.unlink(missing_ok=True)


class IdSet:
    """Row ids as ranges: one for each setting and method, however many runs there are."""

    def __init__(self) -> None:
        self.starts = self.stops = np.array([-1])

    def add(self, ids: Ints) -> None:
        """A stable sort merges two sorted runs in linear time."""
        starts = np.sort(np.concatenate([self.starts, np.sort(ids)]), kind="stable")
        stops = np.sort(np.concatenate([self.stops, np.sort(ids) + 1]), kind="stable")
        gap = starts[1:] > stops[:-1]
        self.starts, self.stops = starts[np.r_[True, gap]], stops[np.r_[gap, True]]

    def lacks(self, ids: Ints) -> Any:
        return ids >= self.stops[np.searchsorted(self.starts, ids, side="right") - 1]


def read_parts(
    paths: list[Path], identity: dict[str, Any], seen: IdSet, columns: list[str] | None = None
) -> Iterator[Any]:
    """Each row once, though a part was copied, or two hosts that share no locks both wrote it."""
    for path in paths:
        table = read_part(path, identity, columns)
        ids = table["row_id"].to_numpy()
        is_new = seen.lacks(ids)
        seen.add(ids[is_new])
        yield table if is_new.all() else table.filter(is_new)


class Store:
    """The writer's view of a folder: what it held at the start, and a way to add to it."""

    def __init__(self, folder: Path, plan: SweepPlan) -> None:
        self.folder, self.plan = folder, plan
        self.manifest = self._grown_manifest()
        self.n_rows = self.n_errors = self.n_timed_out = self.last_part = 0
        self.stored = IdSet()
        identity, columns = self.manifest["identity"], ["row_id", "error", "timed_out"]
        for table in read_parts(part_paths(folder), identity, self.stored, columns):
            self._count(table)
            self.last_part += 1

    def _grown_manifest(self) -> dict[str, Any]:
        earlier: dict[str, Any] = {"identity": {}, "parameters": []}
        if (self.folder / MANIFEST).exists():
            earlier = read_manifest(self.folder)
        elif part_paths(self.folder):
            raise ValueError(f"{self.folder} has rows but no {MANIFEST}; choose another folder.")
        for key, value in self.plan.identity.items():
            if earlier["identity"].get(key, value) != value:
                raise ValueError(
                    f"{key} is {value!r}, but {self.folder} holds a sweep where it is "
                    f"{earlier['identity'][key]!r}; restore it, or choose another folder."
                )
        return _versions() | {
            "identity": earlier["identity"] | self.plan.identity,
            "parameters": list(dict.fromkeys([*self.plan.named, *earlier["parameters"]])),
        }

    def _count(self, table: Any) -> None:
        self.n_rows += len(table)
        self.n_errors += len(table) - table["error"].null_count
        if self.plan.identity["generator"] and "timed_out" in table.schema.names:
            self.n_timed_out += table["timed_out"].to_pylist().count(True)

    def pending(self) -> Iterator[Ints]:
        """In blocks, the plan's rows that the folder lacked at the start."""
        for rows in self.plan.blocks():
            yield rows[self.stored.lacks(self.plan.ids(rows))]

    def declare(self) -> None:
        """Write the manifest, unless it says all this already: a full disk can still be read."""
        path = self.folder / MANIFEST
        if not path.exists() or read_manifest(self.folder) != self.manifest:
            _commit(path, lambda file: file.write(json.dumps(self.manifest, indent=2).encode()))
        (self.folder / "rows").mkdir(exist_ok=True)

    def append(self, batches: list[Batch]) -> None:
        pq, table = require("pyarrow.parquet", "sweep"), self._table(batches)
        while (path := self.folder / f"rows/part-{self.last_part + 1:06}.parquet").exists():
            self.last_part += 1
        _commit(path, lambda file: pq.write_table(table, file, write_page_checksum=True))
        self._count(table)

    def _table(self, batches: list[Batch]) -> Any:
        pa, plan = require("pyarrow", "sweep"), self.plan
        rows = np.concatenate([batch.rows for batch in batches])
        columns = []
        for name, values, positions in plan.parameters(rows):
            field, array = encoded(name, values)
            columns.append((field, array.take(positions)))
        for name, numbers in (("run", plan.runs), ("seed", plan.seeds), ("row_id", plan.ids)):
            columns.append((pa.field(name, "int64"), pa.array(numbers(rows))))
        taken = {field.name for field, _ in columns} | {"error"}
        for name in sorted({name for batch in batches for name in batch.columns} - taken):
            columns.append(encoded(name, _joined(batches, name)))
        columns.append((pa.field("error", "string"), pa.array(_joined(batches, "error"), "string")))
        fields, arrays = zip(*columns, strict=True)
        metadata = {key: str(version) for key, version in _versions().items()}
        metadata["identity"] = json.dumps(plan.identity)
        return pa.table(list(arrays), schema=pa.schema(fields, metadata))


def _joined(batches: list[Batch], name: str) -> list[Any]:
    return [value for each in batches for value in each.columns.get(name, [None] * len(each.rows))]


@contextmanager
def opened(folder: Path, plan: SweepPlan) -> Iterator[Store]:
    """Become the folder's one writer. The system drops the lock of a killed process."""
    filelock = require("filelock", "sweep")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / ".lock").acquire(blocking=False)
    except filelock.Timeout:
        raise BlockingIOError(
            f"Another sweep is writing to {folder}; wait for it, or choose another folder."
        ) from None
    with lock:
        yield Store(folder, plan)

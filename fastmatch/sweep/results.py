"""Stored rows as a DataFrame."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fastmatch.extras import require
from fastmatch.sweep.columns import decoded, ranks
from fastmatch.sweep.spec import StrPath
from fastmatch.sweep.store import MANIFEST, IdSet, part_paths, read_manifest, read_parts
from fastmatch.sweep.trial import BOOKKEEPING

if TYPE_CHECKING:
    from pandas import DataFrame


def load(out: StrPath) -> "DataFrame":
    """Read a sweep, finished or not: one row for each setting, method and run.

    Parameters
    ----------
    out : path
        A sweep's folder. Or a folder of such folders, whose names fill a column ``experiment``.

    Returns
    -------
    pandas.DataFrame
        The parameters, then ``run`` and ``seed``, the results, ``seconds`` and ``error``, sorted
        by parameters and run. ``attrs["fastmatch_versions"]`` lists the releases that wrote it.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from fastmatch.sweep import run
    >>> with TemporaryDirectory() as out:
    ...     spec = {"trial": lambda n, rng: {"square": n * n}, "grid": {"n": [2, 3]}}
    ...     _ = run(spec, out, workers=1)
    ...     load(out)[["n", "run", "square"]]
       n  run  square
    0  2    0       4
    1  3    0       9
    """
    pd = require("pandas", "sweep")
    tables, parameters = _tables(Path(out))
    names = {name for table in tables for name in table.schema.names[_run_column(table) :]}
    results = sorted(names - {*BOOKKEEPING, *parameters})
    columns = {
        name: decoded(tables, name, keep_none=name in parameters)
        for name in [*parameters, "run", "seed", *results, "seconds", "error"]
    }
    order = np.lexsort([ranks(columns[name]) for name in reversed([*parameters, "run"])])
    frame: DataFrame = pd.DataFrame(columns, copy=False).take(order).reset_index(drop=True)
    versions = {table.schema.metadata[b"fastmatch_version"].decode() for table in tables}
    frame.attrs["fastmatch_versions"] = sorted(versions)
    return frame


def _run_column(table: Any) -> int:
    return int(table.schema.names.index("run"))


def _tables(folder: Path) -> tuple[list[Any], list[str]]:
    """Every part, and the parameter columns that some spec has named."""
    if (folder / MANIFEST).exists():
        paths = part_paths(folder)  # first, since a writer names its columns before it fills them
        described = read_manifest(folder)
        return list(read_parts(paths, described["identity"], IdSet())), described["parameters"]
    manifests = sorted(folder.glob(f"*/{MANIFEST}"))
    if not manifests:
        raise FileNotFoundError(f"{folder} holds no sweep: it has no {MANIFEST}.")
    pa, tables, parameters = require("pyarrow", "sweep"), [], ["experiment"]
    for manifest in manifests:
        parts, named = _tables(manifest.parent)
        if "experiment" in named:
            raise ValueError(f"{manifest.parent} has its own column experiment; load it alone.")
        name = manifest.parent.name
        tables += [part.add_column(0, "experiment", pa.repeat(name, len(part))) for part in parts]
        parameters += named
    return tables, list(dict.fromkeys(parameters))

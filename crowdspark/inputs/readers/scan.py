"""Picks the reader for a source."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from crowdspark.errors import InputError
from crowdspark.inputs.cells.text import texts_of
from crowdspark.inputs.readers.databases import scan_catalog, scan_jdbc
from crowdspark.inputs.readers.file_scan import scan_files
from crowdspark.inputs.readers.frames import FrameScan
from crowdspark.inputs.readers.header import unnamed
from crowdspark.inputs.readers.matrix import table_from_matrix
from crowdspark.inputs.readers.memory import MemoryScan, table_from_pandas
from crowdspark.inputs.readers.parts import Hints, Scan
from crowdspark.options.declare import TableSource

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def scan(source: TableSource, hints: Hints, spark: SparkSession | None) -> Scan:
    """Look at a source's columns, without reading its rows."""
    if isinstance(source, str | os.PathLike):
        location = os.fspath(source)
        if location.startswith("table:"):
            return scan_catalog(location, spark)
        if location.startswith("jdbc:"):
            return scan_jdbc(location, spark)
        return scan_files(location, hints, spark)
    name = f"the {hints.flag.lstrip('-')} table"
    packages = {base.__module__.partition(".")[0] for base in type(source).__mro__}
    if "pyspark" in packages and hasattr(type(source), "to_spark"):
        return FrameScan(name, source.to_spark())
    if "pyspark" in packages and hasattr(source, "sparkSession"):
        return FrameScan(name, source)
    if "pandas" in packages and hasattr(source, "index"):
        return MemoryScan(name, table_from_pandas(source))
    if hasattr(source, "__arrow_c_stream__") and not isinstance(source, pa.ChunkedArray):
        return MemoryScan(name, pa.table(source))
    if isinstance(source, np.ndarray) and source.ndim == 2:
        return MemoryScan(name, table_from_matrix(source))
    if hints.is_list and isinstance(source, list | tuple | set | frozenset | np.ndarray):
        return MemoryScan(name, pa.table({unnamed(0): texts_of(source)}))
    raise InputError(
        f"{hints.flag} cannot be a {type(source).__name__}.",
        "Give a path, table:db.name, a Spark or pandas DataFrame, or an Arrow table.",
    )

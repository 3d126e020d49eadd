"""A folder where blocks rest between passes, on platforms that refuse to cache them."""

import time
import uuid
from contextlib import suppress
from dataclasses import dataclass

from pyspark.sql import DataFrame, SparkSession

from crowdspark.storage.interface import Storage
from crowdspark.storage.locate import storage_for

_PREFIX = "crowdspark-blocks-"
_STALE_SECONDS = 7 * 86400


@dataclass(frozen=True)
class Resting:
    """A frame that was written, and is read back from its folder."""

    frame: DataFrame
    storage: Storage
    folder: str

    def delete(self) -> None:
        self.storage.delete(self.folder)


def rest(frame: DataFrame, scratch: str) -> Resting:
    """Write a frame of cells. Its folder is named by the time, so a dead run's can be found."""
    spark: SparkSession = frame.sparkSession
    storage = storage_for(scratch, spark)
    root = storage.absolute(scratch)
    _delete_stale(storage, root)
    folder = f"{root}/{_PREFIX}{int(time.time())}-{uuid.uuid4().hex}"
    path = storage.spark_path(folder)
    try:
        # A file for each cell: Spark sizes tasks and batches by rows, and these rows are huge.
        frame.write.option("maxRecordsPerFile", 1).parquet(path)
    except BaseException:
        storage.delete(folder)
        raise
    return Resting(spark.read.schema(frame.schema).parquet(path), storage, folder)


def _delete_stale(storage: Storage, root: str) -> None:
    for name in storage.list_names(root):
        made = name.removeprefix(_PREFIX).partition("-")[0]
        if name.startswith(_PREFIX) and made.isdigit() and time.time() - int(made) > _STALE_SECONDS:
            with suppress(OSError):  # Another run may be deleting it too.
                storage.delete(f"{root}/{name}")

"""Finding the caller's Spark session, or starting a local one sized to the machine."""

import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from pyspark.errors import PySparkRuntimeError
from pyspark.sql import SparkSession

from crowdspark.engine.local import core_count
from crowdspark.errors import InputError

_GIB = 2**30
_JAVA_VARIABLES = ("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS")
_CONTAINER_MEMORY = Path("/sys/fs/cgroup/memory.max")


def current_session() -> SparkSession | None:
    """The session that the calling program has already started, if any."""
    try:
        return SparkSession.active()
    except PySparkRuntimeError:
        return None


def start_session(with_metastore: bool = False) -> SparkSession:
    """Start a session. Under spark-submit or Spark Connect, every setting is the caller's.

    Without Hive's metastore, Spark's catalog starts empty and is lost when the session ends.
    """
    builder = SparkSession.builder
    if with_metastore and "SPARK_REMOTE" not in os.environ:
        builder = builder.enableHiveSupport()
    if {"PYSPARK_GATEWAY_PORT", "SPARK_REMOTE", "PYSPARK_SUBMIT_ARGS"} & os.environ.keys():
        return builder.getOrCreate()
    if not (os.environ.get("JAVA_HOME") or shutil.which("java")):
        raise InputError(
            "Spark needs Java 17 or later, and none was found on PATH or in JAVA_HOME.",
            "Install Java, or use --engine local, which needs none.",
        )
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    for key, value in _local_settings(reads_rows=with_metastore).items():
        builder = builder.config(key, value)
    spark = builder.appName("crowdspark").master(f"local[{core_count()}]").getOrCreate()
    spark.sparkContext.setLogLevel("ERROR")
    return spark


def _local_settings(reads_rows: bool) -> dict[str, str]:
    return {
        "spark.driver.memory": os.environ.get("SPARK_DRIVER_MEMORY") or f"{_heap_gib()}g",
        "spark.driver.maxResultSize": "0",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.extraJavaOptions": " ".join(_java_options(reads_rows)),
        "spark.executorEnv.PYTHONPATH": str(Path(__file__).parents[2]),
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        # Nothing crosses a network, so compressing costs more than it saves.
        "spark.shuffle.compress": "false",
        "spark.broadcast.compress": "false",
        "spark.rdd.compress": "false",
        "spark.python.daemon.module": "crowdspark.engine.daemon",
        # Workers keep freed memory for the next pass, instead of faulting it in again.
        "spark.executorEnv.MALLOC_TRIM_THRESHOLD_": str(2**28),
        "spark.executorEnv.MALLOC_MMAP_THRESHOLD_": str(2**25),
    }


def _java_options(reads_rows: bool) -> Iterator[str]:
    yield f"-Dlog4j2.configurationFile={(Path(__file__).parent / 'log4j2.properties').as_uri()}"
    if any("GC" in os.environ.get(name, "") for name in _JAVA_VARIABLES):
        return  # The user tunes the JVM, which refuses to start with two collectors.
    yield "-XX:+UseParallelGC"
    if not reads_rows:  # It only schedules and copies bytes, so optimising would waste a core.
        yield "-XX:TieredStopAtLevel=1"


def _heap_gib() -> int:
    """A quarter of the memory: the Python workers need the larger share."""
    if not hasattr(os, "sysconf"):
        return 2
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    if _CONTAINER_MEMORY.exists() and (limit := _CONTAINER_MEMORY.read_text().strip()).isdigit():
        memory = min(memory, int(limit))
    return max(1, memory // (4 * _GIB))

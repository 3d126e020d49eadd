"""Tables in Spark's catalog, and in a database behind a JDBC URL."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from crowdspark.errors import InputError
from crowdspark.inputs.readers.frames import FrameScan
from crowdspark.storage import jdbc
from crowdspark.storage.locate import is_classic

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

_FETCH_ROWS = "10000"


def scan_catalog(location: str, spark: SparkSession | None) -> FrameScan:
    """The table or view that `table:db.name` stands for."""
    session = _session_for(location, spark)
    remedy = "Check the name, and that the session is connected to the catalog that holds it."
    return _resolved(location, lambda: session.table(location.removeprefix("table:")), remedy)


def scan_jdbc(location: str, spark: SparkSession | None) -> FrameScan:
    """The table or view that `jdbc:URL#name` stands for. It is read over one connection."""
    jdbc.check_url(location)
    url, _, table = location.partition("#")
    if not table:
        raise InputError(f"{location} names no table.", f"Write it as {url}#SCHEMA.TABLE.")
    session = _session_for(location, spark)
    options = {"url": url, "dbtable": table, "fetchsize": _FETCH_ROWS, **jdbc.credentials()}
    if is_classic(session):
        options["driver"] = jdbc.driver_for(session._jvm, url).getClass().getName()
    remedy = f"Check the URL, the table's name, {jdbc.USER_VARIABLE} and {jdbc.PASSWORD_VARIABLE}."
    return _resolved(location, session.read.format("jdbc").options(**options).load, remedy)


def _session_for(location: str, spark: SparkSession | None) -> SparkSession:
    if spark is None:
        raise InputError(f"{location} can only be read through Spark.", "Use --engine spark.")
    return spark


def _resolved(location: str, load: Callable[[], DataFrame], remedy: str) -> FrameScan:
    from py4j.protocol import Py4JJavaError
    from pyspark.errors import PySparkException

    try:
        frame = load()
        _ = frame.schema  # Spark Connect resolves a name only when asked.
    except (PySparkException, Py4JJavaError) as error:
        said = str(error.java_exception.toString() if isinstance(error, Py4JJavaError) else error)
        cause = f"Spark cannot read {location}: {said.strip().splitlines()[0]}"
        raise InputError(cause, remedy) from None
    return FrameScan(location, frame)

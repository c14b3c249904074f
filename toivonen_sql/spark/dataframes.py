"""Presents a Spark DataFrame, or one partition of it, as a table reader."""

import re
from collections.abc import Collection, Sequence
from typing import Any

lazy import pyarrow as pa
lazy from pyspark.errors import PySparkTypeError
lazy from pyspark.sql import types as spark_types
lazy from pyspark.sql.pandas.types import to_arrow_type

from toivonen_sql.sources.column_types import convert_columns
from toivonen_sql.sources.table_reader import MIN_BATCH_BYTES, Batches, ScanRequest, TableReader
from toivonen_sql.spark.tasks import DataFrame
from toivonen_sql.utilities.batches import coalesce_batches

_READER_NAME = "The DataFrame"
# Spark accepts GMT+8 and +0800 for the offset that Arrow requires as +08:00.
_UTC_OFFSET = re.compile(r"(?:GMT|UTC?)?([-+])(\d\d?):?(\d\d?)?")


def is_dataframe(source: Any) -> bool:
    return hasattr(type(source), "mapInArrow")


def fetch_time_zone(spark: Any) -> str:
    """Return the time zone of the session `spark`, in Arrow's notation."""
    time_zone: str = spark.conf.get("spark.sql.session.timeZone")
    if offset := _UTC_OFFSET.fullmatch(time_zone):
        sign, hours, minutes = offset.groups("0")
        return f"{sign}{hours:0>2}:{minutes:0>2}"
    return "UTC" if time_zone == "Z" else time_zone


def convert_dataframe(
    frame: DataFrame, time_zone: str, mined_names: Collection[str] = ()
) -> tuple[DataFrame, pa.Schema]:
    """Return `frame` in types that Arrow has, with numbered columns, and its schema under the real names."""
    # Spark would parse the dots and backticks of the real names, and ignore their case.
    numbered = frame.toDF(*(f"column_{index}" for index in range(len(frame.columns))))
    columns, fields = [], []
    for name, field in zip(numbered.columns, frame.schema, strict=True):
        data_type = _choose_transfer_type(field.dataType, is_mined=field.name in mined_names)
        columns.append(name if data_type == field.dataType else numbered[name].cast(data_type).alias(name))
        fields.append((field.name, to_arrow_type(data_type, timezone=time_zone)))
    return numbered.select(*columns), pa.schema(fields)


def select_columns(frame: DataFrame, indexes: Sequence[int]) -> DataFrame:
    """Select from the result of convert_dataframe. Spark then neither reads nor converts the others."""
    return frame.select(*(f"column_{index}" for index in indexes))


def open_schema(schema: pa.Schema, head: pa.Table | None = None) -> TableReader:
    """Return the driver's reader. It has no rows, but a scan still refuses a type that cannot be mined."""

    def scan_batches(request: ScanRequest) -> Batches:
        yield pa.record_batch({name: pa.nulls(0, schema.field(name).type) for name in request.columns})

    return convert_columns(TableReader(_READER_NAME, schema, scan_batches, head=head))


def open_partition(schema: pa.Schema, indexes: Sequence[int], batches: Batches) -> TableReader:
    """Read the `batches` that a task receives for select_columns(frame, `indexes`)."""
    selected_schema = pa.schema(map(schema.field, indexes))

    def scan_batches(request: ScanRequest) -> Batches:
        for batch in coalesce_batches(batches, 2 * MIN_BATCH_BYTES):
            # The cast tags timestamps with the time zone of `schema`, in which `where` is evaluated.
            yield batch.rename_columns(selected_schema.names).cast(selected_schema).select(request.columns)

    return convert_columns(TableReader(_READER_NAME, schema, scan_batches))


def _choose_transfer_type(data_type: Any, *, is_mined: bool) -> Any:
    """A variant, a mined duration and a type that Arrow lacks, such as a year-month interval, become text."""
    if isinstance(data_type, spark_types.ArrayType):
        element_type = _choose_transfer_type(data_type.elementType, is_mined=is_mined)
        return spark_types.ArrayType(element_type, data_type.containsNull)
    try:
        is_duration = pa.types.is_duration(to_arrow_type(data_type, timezone="UTC"))
    except PySparkTypeError:
        return spark_types.StringType()
    is_text = isinstance(data_type, spark_types.VariantType) or (is_duration and is_mined)
    return spark_types.StringType() if is_text else data_type

"""Detects a source that gives other rows when Spark reads it again, as it does after losing an executor.

A partition's checksum covers every split that it can have rows from. Each job compares it with the first.
"""

from collections.abc import Iterable, Iterator

lazy import pyarrow as pa

from toivonen_sql.database.session import Session
from toivonen_sql.errors import InputError
from toivonen_sql.sources.table_reader import Batches
from toivonen_sql.spark.input_splits import ROWS, SplitReader
from toivonen_sql.spark.payloads import NamedBatch
from toivonen_sql.spark.tasks import get_partition_index
from toivonen_sql.utilities.arrow_arrays import build_integer_array

SPLIT_CHECKSUM = "split_checksum"


def read_with_checksum(read_split: SplitReader, session: Session, batches: Batches) -> Iterator[NamedBatch]:
    """Yield the batches of `read_split`, and then SPLIT_CHECKSUM."""
    checksum = 0
    for name, batch in read_split(session, batches):
        if name == ROWS:
            checksum += session.fetch_table("spark/batch_checksum", batch=batch)["checksum"][0].as_py()
        yield name, batch
    yield (
        SPLIT_CHECKSUM,
        pa.record_batch({"checksum": build_integer_array([hash((get_partition_index(), checksum))])}),
    )


def combine_checksums(split_checksums: Iterable[pa.RecordBatch]) -> int:
    # The hash of integers is the same in every process.
    return hash(tuple(sorted(batch["checksum"][0].as_py() for batch in split_checksums)))


def validate_checksums(checksums: Iterable[int | None]) -> None:
    if len(set(checksums)) > 1:
        raise InputError(
            "Spark read part of `source` again and got other rows, so the result would not be exact. "
            "Write the DataFrame to storage, or checkpoint it, and mine that.",
            "source",
        )

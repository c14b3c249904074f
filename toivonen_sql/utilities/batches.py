"""Resizes a stream of Arrow batches."""

from collections.abc import Iterable, Iterator

lazy import pyarrow as pa


def group_batches(batches: Iterable[pa.RecordBatch], byte_count: int = 1 << 25) -> Iterator[pa.Table]:
    """Yield `batches` as tables of about `byte_count` bytes."""
    group, buffered_bytes = [], 0
    for batch in batches:
        group.append(batch)
        buffered_bytes += batch.nbytes
        if buffered_bytes >= byte_count:
            yield pa.Table.from_batches(group)
            group, buffered_bytes = [], 0
    if group:
        yield pa.Table.from_batches(group)


def coalesce_batches(batches: Iterable[pa.RecordBatch], byte_count: int) -> Iterator[pa.RecordBatch]:
    """Concatenate small `batches` until each has about `byte_count` bytes, and drop empty ones."""
    for group in group_batches(filter(len, batches), byte_count):
        members = group.to_batches()
        yield members[0] if len(members) == 1 else pa.concat_batches(members)

"""Carries Arrow batches through Spark as named, compressed IPC streams, one to a row.

Spark converts a native column value by value at each step, and lacks some of Arrow's types.
A binary cell is copied whole.
"""

from collections.abc import Iterable, Iterator, Sequence

lazy import pyarrow as pa

from toivonen_sql.database.session import Session
from toivonen_sql.utilities.arrow_arrays import build_integer_array, build_string_array, combine_chunks

PAYLOAD_SCHEMA = "name string, payload binary"
SHUFFLE_SCHEMA = f"{PAYLOAD_SCHEMA}, partition_index int"

type NamedBatch = tuple[str, pa.RecordBatch]


def encode_payloads(named_batches: Iterable[NamedBatch]) -> pa.RecordBatch:
    """Return one row of PAYLOAD_SCHEMA for each of `named_batches`."""
    names, offsets, sink = [], [0], pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    for name, batch in named_batches:
        with pa.ipc.new_stream(sink, batch.schema, options=options) as writer:
            writer.write_batch(batch)
        names.append(name)
        offsets.append(sink.tell())
    buffers = [None, build_integer_array(offsets).cast(pa.int32()).buffers()[1], sink.getvalue()]
    payloads = pa.Array.from_buffers(pa.binary(), len(names), buffers)
    return pa.record_batch({"name": build_string_array(names), "payload": payloads})


def encode_partitions(name: str, parts: Sequence[pa.RecordBatch]) -> pa.RecordBatch:
    """Return a row of SHUFFLE_SCHEMA for each of `parts` that is not empty."""
    indexes = [index for index, part in enumerate(parts) if len(part)]
    payloads = encode_payloads((name, parts[index]) for index in indexes)
    return payloads.append_column("partition_index", build_integer_array(indexes).cast(pa.int32()))


def decode_payloads(batches: Iterable[pa.RecordBatch]) -> Iterator[NamedBatch]:
    options = pa.ipc.IpcReadOptions(use_threads=False)
    for batch in batches:
        for name, payload in zip(batch["name"].to_pylist(), batch["payload"], strict=True):
            yield name, pa.ipc.open_stream(payload.as_buffer(), options=options).read_next_batch()


def read_payloads(_session: Session, batches: Iterable[pa.RecordBatch]) -> Iterator[NamedBatch]:
    """Like decode_payloads, with the signature of a task."""
    return decode_payloads(batches)


def to_batch(table: pa.Table) -> pa.RecordBatch:
    return pa.record_batch(list(map(combine_chunks, table.columns)), names=table.column_names)

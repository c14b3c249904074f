"""A temporary file of Arrow batches."""

from collections.abc import Iterable, Iterator

lazy import pyarrow as pa

from toivonen_sql.database.session import Session


class SpillFile:
    def __init__(self, session: Session, batches: Iterable[pa.RecordBatch] = ()) -> None:
        self._path = session.create_temporary_path(".arrows")
        self._offsets: list[int] = []
        self.row_count = 0
        self._path.touch()
        for batch in batches:
            self.append_batch(batch)

    def append_batch(self, batch: pa.RecordBatch) -> None:
        # No descriptor stays open, since partitioning writes to hundreds of files in turn.
        with pa.OSFile(str(self._path), "ab") as file:
            self._offsets.append(file.tell())
            # Each batch is a separate stream, so that it may have its own schema and dictionaries.
            with pa.ipc.new_stream(file, batch.schema) as writer:
                writer.write_batch(batch)
        self.row_count += batch.num_rows

    def __len__(self) -> int:
        return len(self._offsets)

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        with pa.OSFile(str(self._path)) as file:
            for offset in self._offsets:
                file.seek(offset)
                yield pa.ipc.open_stream(file).read_next_batch()

    def read_and_delete(self) -> Iterator[pa.RecordBatch]:
        yield from self
        self.delete()

    def delete(self) -> None:
        self._path.unlink()

"""Keeps the bitmaps that a scan builds, so that candidates can be joined to them after it."""

import threading
from collections.abc import Iterator

lazy import pyarrow as pa

from toivonen_sql.counting.bitmaps import BitmapLayout
from toivonen_sql.counting.projection import FlatBaskets
from toivonen_sql.database.session import Session
from toivonen_sql.database.spill_file import SpillFile
from toivonen_sql.utilities.batches import coalesce_batches, group_batches

_STORED_BATCH_BYTES = 1 << 21


class BitmapStore:
    """The bitmaps of all the baskets. What exceeds `max_bytes` is in a file. Any thread may add rows."""

    def __init__(self, session: Session, layout: BitmapLayout, max_bytes: int) -> None:
        self.layout = layout
        self._session, self._max_bytes = session, max_bytes
        self._batches: list[pa.RecordBatch] = []
        self._spill_file: SpillFile | None = None
        self._byte_count, self._lock = 0, threading.Lock()

    def add_baskets(self, baskets: FlatBaskets) -> None:
        for batch in coalesce_batches(self.layout.build_bitmaps(baskets), _STORED_BATCH_BYTES):
            with self._lock:
                self._byte_count += batch.nbytes
                if self._byte_count <= self._max_bytes:
                    self._batches.append(batch)
                else:
                    self._spill_file = self._spill_file or SpillFile(self._session)
                    self._spill_file.append_batch(batch)

    def iter_blocks(self) -> Iterator[pa.Table]:
        if self._batches:
            yield pa.Table.from_batches(self._batches)
        yield from group_batches(self._spill_file or (), self._max_bytes // 2)

    def delete_file(self) -> None:
        if self._spill_file:
            self._spill_file.delete()

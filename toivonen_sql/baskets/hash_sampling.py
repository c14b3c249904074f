"""Bottom-k sampling of baskets during the scan, for a preview, which needs nothing but the sample."""

from collections.abc import Iterator
from dataclasses import dataclass

lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from toivonen_sql.baskets.normalization import normalize_column
from toivonen_sql.baskets.run_length import find_run_offsets
from toivonen_sql.database.session import Session
from toivonen_sql.database.spill_file import SpillFile
from toivonen_sql.sources.table_reader import Batches
from toivonen_sql.utilities.arrow_arrays import build_integer_array, combine_chunks
from toivonen_sql.utilities.parallel import map_in_parallel

_HASH_RANGE = 1 << 40


@dataclass
class BottomKSampler:
    """Keeps the `sample_size` baskets whose ids have the lowest hashes, so row order splits no basket."""

    session: Session
    sample_size: int
    seed: int
    # A basket is in the sample if its hash is below this bound, which falls during the scan.
    _hash_bound: int = _HASH_RANGE

    @property
    def fraction(self) -> float:
        """The probability with which a basket was sampled. It is final once all rows have been selected."""
        return self._hash_bound / _HASH_RANGE

    def select_rows(self, batches: Batches) -> Batches:
        spill_file, hashes = SpillFile(self.session), []
        for rows, run_hashes in map_in_parallel(
            self._hash_rows, _add_row_offsets(batches), self.session.thread_count
        ):
            spill_file.append_batch(rows)
            hashes.append(run_hashes)
            if sum(map(len, hashes)) > 1.5 * self.sample_size:
                hashes = [self._decrease_hash_bound(hashes)]
        self._decrease_hash_bound(hashes)
        for rows in spill_file.read_and_delete():
            yield rows.filter(self._is_sampled(rows["sample_hash"])).drop_columns("sample_hash")

    def _hash_rows(self, offset_and_batch: tuple[int, pa.RecordBatch]) -> tuple[pa.RecordBatch, pa.Array]:
        """Return the rows that may be in the sample, with a column sample_hash, and their runs' hashes."""
        row_offset, batch = offset_and_batch
        ids = [batch[name] for name in batch.schema.names if name.startswith("basket_")]
        ids = ids or [pa.arange(row_offset, row_offset + len(batch))]
        offsets = find_run_offsets(ids)
        keys = {
            f"id_{index}": normalize_column(self.session, column.take(offsets[:-1]))
            for index, column in enumerate(ids)
        }
        table = self.session.fetch_table(
            "preview/sample_hashes", batch=pa.table(keys), seed=self.seed, hash_range=_HASH_RANGE
        )
        hashes = combine_chunks(table["sample_hash"])
        is_sampled = self._is_sampled(hashes)
        runs = pa.LargeListArray.from_arrays(offsets, pa.arange(0, len(batch))).filter(is_sampled)
        hashes = hashes.filter(is_sampled)
        row_hashes = hashes.take(pc.list_parent_indices(runs))
        return batch.take(runs.flatten()).append_column("sample_hash", row_hashes), hashes

    def _decrease_hash_bound(self, hashes: list[pa.Array]) -> pa.Array:
        """Lower the bound until `sample_size` distinct `hashes` are below it, and return those."""
        distinct_hashes = pc.unique(pa.chunked_array(hashes, pa.int64()))
        if len(distinct_hashes) > self.sample_size:
            index = pc.partition_nth_indices(distinct_hashes, pivot=self.sample_size)[
                self.sample_size
            ].as_py()
            self._hash_bound = min(self._hash_bound, distinct_hashes[index].as_py())
        return distinct_hashes.filter(self._is_sampled(distinct_hashes))

    def _is_sampled(self, hashes: pa.Array) -> pa.BooleanArray:
        return pc.less(hashes, build_integer_array([self._hash_bound])[0])


def _add_row_offsets(batches: Batches) -> Iterator[tuple[int, pa.RecordBatch]]:
    row_offset = 0
    for batch in filter(len, batches):
        yield row_offset, batch
        row_offset += len(batch)

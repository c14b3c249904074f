"""Sums a table's last column by all its other columns, in memory proportional to the number of keys."""

lazy import pyarrow as pa

from toivonen_sql.baskets.dictionary_encoder import has_unique_rows
from toivonen_sql.database.session import Session
from toivonen_sql.utilities.arrow_arrays import combine_chunks

_BUFFER_BYTES = 32 << 20
# Up to this size, testing the keys for duplicates is faster than planning a statement.
_MAX_ROWS_FOR_KEY_TEST = 20_000


class PartialSums:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._tables: list[pa.Table] = []
        self._merged_bytes = self._buffered_bytes = 0

    def add_rows(self, rows: pa.Table) -> None:
        self._tables.append(rows)
        self._buffered_bytes += rows.nbytes
        if self._buffered_bytes > max(_BUFFER_BYTES, self._merged_bytes):
            self._tables = [self.compute_totals()]
            self._merged_bytes, self._buffered_bytes = self._tables[0].nbytes, 0

    def compute_totals(self) -> pa.Table | None:
        """Return one row per key, or None if no table was added."""
        if not self._tables:
            return None
        return sum_by_key(self._session, pa.concat_tables(self._tables, promote_options="permissive"))


def sum_by_key(session: Session, rows: pa.Table) -> pa.Table:
    """Return one row per distinct key of `rows`, with the sum of the last column."""
    *keys, addends = rows.columns
    if keys and len(rows) <= _MAX_ROWS_FOR_KEY_TEST and has_unique_rows(list(map(combine_chunks, keys))):
        return rows
    is_float = pa.types.is_floating(addends.type)
    sums = session.fetch_table(
        "0_baskets/sums_by_key", batch=rows, addend=rows.column_names[-1], is_float=is_float
    )
    # DuckDB has fewer types than Arrow, and replaces a time zone with its own.
    return sums.cast(rows.schema)

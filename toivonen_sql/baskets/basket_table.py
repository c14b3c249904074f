"""Writes a source's baskets into a DuckDB table, one row per basket."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import pairwise

lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from toivonen_sql.baskets.columns import CUSTOMER, LIST_COLUMNS, RAW_VALUE_IDS, get_source_names
from toivonen_sql.baskets.distinct_items import select_distinct_items
from toivonen_sql.baskets.external_grouping import AttributeConflictError
from toivonen_sql.baskets.grouping import group_baskets
from toivonen_sql.baskets.normalization import normalize_column
from toivonen_sql.baskets.segments import count_segment_sizes, get_segment_key_names, replace_segment_keys
from toivonen_sql.baskets.statistics import OccurrenceCounter, SourceStatistics
from toivonen_sql.database.session import Session
from toivonen_sql.database.spill_file import SpillFile
from toivonen_sql.errors import InputError
from toivonen_sql.sources.input_options import InputOptions
from toivonen_sql.sources.table_reader import Batches
from toivonen_sql.utilities.arrow_arrays import build_integer_array, combine_chunks, is_text, map_list_values
from toivonen_sql.utilities.batches import coalesce_batches, group_batches
from toivonen_sql.utilities.parallel import map_in_parallel

# The baskets of one statement. The last statement runs after the source is read, so it should be short.
_GROUP_BYTES = 16 << 20
# A larger table is stored in a file, which takes half as long again to write.
_MAX_IN_MEMORY_BYTES = 320 << 20
# The size of a table in DuckDB over its size in Arrow.
_STORAGE_FACTOR = 1.3


def store_baskets(
    session: Session,
    batches: Iterable[pa.RecordBatch],
    input_options: InputOptions,
    *,
    keep_ids: bool = False,
    is_grouped: bool = False,
) -> tuple[SourceStatistics, pa.Schema]:
    """Group the `batches` of a BasketRowStream into the table `baskets`. Also return its Arrow types.

    Its columns are raw_value_ids; item_values, under `value`; segment, under `by`; and with `keep_ids`,
    basket_0..., by_0... and attribute_0... With `is_grouped`, each row of `batches` is already a basket.
    """
    key_names, max_length = get_segment_key_names(input_options), input_options.max_basket_length
    drops_long_baskets = bool(max_length) and not is_grouped
    write_table = partial(
        _CountedTable, session, keep_ids=keep_ids, keep_customers=bool(input_options.customer)
    )
    # Segment ids and lengths depend on the whole source. Otherwise the table is written during the scan.
    store_batches: Callable[[Batches], SpillFile | _CountedTable] = (
        partial(SpillFile, session) if key_names or drops_long_baskets else write_table
    )
    try:
        grouped = group_baskets(session, batches, store_batches, is_grouped=is_grouped)
    except AttributeConflictError as error:
        raise _build_conflict_error(input_options, *error.args) from None
    baskets = grouped.baskets
    if isinstance(baskets, SpillFile):
        if drops_long_baskets:
            baskets = _drop_long_baskets(session, baskets, grouped.raw_values, input_options)
        segments = count_segment_sizes(session, baskets, key_names)
        rows = baskets.read_and_delete()
        baskets = write_table(_append_segment_ids(rows, segments) if key_names else rows)
    else:
        segments = pa.table({"basket_count": build_integer_array([baskets.row_count])})
    statistics = SourceStatistics(
        raw_values=grouped.raw_values,
        segments=segments,
        occurrence_counts=baskets.counter.compute_totals().rename_columns({"item": "raw_value_id"}),
        label_counts=grouped.label_counts,
        rows_without_id=grouped.rows_without_id,
        rows_without_item=grouped.rows_without_item,
        long_baskets=grouped.baskets.row_count - baskets.row_count,
    )
    return statistics, baskets.schema


def create_basket_table(
    session: Session,
    batches: Iterable[pa.RecordBatch],
    table: str = "baskets",
    on_rows: Callable[[pa.Table], object] = len,
) -> pa.Schema:
    """Create `table` with the rows of `batches` in order, and return their schema.

    Another thread inserts each group of rows, and passes it to `on_rows`, while the next one is produced.
    """
    groups = group_batches(batches, _GROUP_BYTES)
    no_rows = pa.table({"segment": pa.nulls(0, pa.int32()), RAW_VALUE_IDS: pa.nulls(0, pa.list_(pa.int32()))})
    session.import_table(table, rows := next(groups, no_rows))
    on_rows(rows)
    schema, byte_count = rows.schema, int(_STORAGE_FACTOR * rows.nbytes)
    initial_limit, max_bytes = session.memory_limit, min(_MAX_IN_MEMORY_BYTES, session.max_memory_limit // 3)

    def insert_rows(rows: pa.Table) -> None:
        session.import_table(table, rows, append=True)
        on_rows(rows)

    def iter_groups_that_fit() -> Iterator[pa.Table]:
        nonlocal byte_count
        while byte_count <= max_bytes and (rows := next(groups, None)) is not None:
            byte_count += int(_STORAGE_FACTOR * rows.nbytes)
            session.reserve_memory(initial_limit // 2 + byte_count)
            yield rows

    deque(map_in_parallel(insert_rows, iter_groups_that_fit(), 1), maxlen=0)
    if byte_count > min(max_bytes, 2 * _GROUP_BYTES):
        # Arrow's allocator retains up to twice the memory that the scan has used, and DuckDB cannot reuse it.
        pa.default_memory_pool().release_unused()
    if byte_count > max_bytes:
        session.move_table_to_disk(table)
        session.set_memory_limit(initial_limit)
        deque(map_in_parallel(insert_rows, groups, 1), maxlen=0)
    elif byte_count > _GROUP_BYTES:
        session.reserve_memory(initial_limit + byte_count)
    return schema


class _CountedTable:
    """Creates the table `baskets` from `batches`, and counts their raw values meanwhile."""

    def __init__(
        self, session: Session, batches: Iterable[pa.RecordBatch], *, keep_ids: bool, keep_customers: bool
    ) -> None:
        self._session, self._keep_ids = session, keep_ids
        self._required_names = {"segment", *LIST_COLUMNS} | ({CUSTOMER} if keep_customers else set())
        self._batch_offsets = [0]
        self.counter = OccurrenceCounter(session, RAW_VALUE_IDS)
        selected = map(self._select_columns, batches)
        self.schema = create_basket_table(session, selected, on_rows=self.counter.add_baskets)

    @property
    def row_count(self) -> int:
        return self._batch_offsets[-1]

    def read_and_delete(self) -> Batches:
        for start, stop in pairwise(self._batch_offsets):
            rows = self._session.fetch_table("0_baskets/basket_range", start=start, stop=stop)
            yield pa.concat_batches(rows.to_batches())
        self._session.drop_tables("baskets")

    def _select_columns(self, baskets: pa.RecordBatch) -> pa.RecordBatch:
        self._batch_offsets.append(self.row_count + len(baskets))
        names = baskets.schema.names
        return baskets.select([name for name in names if self._keep_ids or name in self._required_names])


def _append_segment_ids(batches: Batches, segments: pa.Table) -> Batches:
    # Each lookup hashes all the segments, so many segments call for large batches.
    for baskets in coalesce_batches(batches, 4 * segments.nbytes):
        yield baskets.append_column("segment", replace_segment_keys(baskets, segments)["segment"])


def _drop_long_baskets(
    session: Session, spill_file: SpillFile, raw_values: pa.Array, options: InputOptions
) -> SpillFile:
    values = normalize_column(session, raw_values)
    if options.ignore_case and is_text(values.type):
        values = combine_chunks(
            session.fetch_table("0_baskets/folded_text", batch=pa.table({"value": values}))[0]
        )
    value_ids, limit = (
        values.dictionary_encode().indices,
        build_integer_array([options.max_basket_length or 0])[0],
    )

    def select_short_baskets(baskets: pa.RecordBatch) -> pa.RecordBatch:
        lengths = select_distinct_items(map_list_values(baskets[RAW_VALUE_IDS], value_ids)).value_lengths()
        return baskets.filter(pc.less_equal(lengths, limit))

    batches = map_in_parallel(select_short_baskets, spill_file.read_and_delete(), session.thread_count)
    return SpillFile(session, filter(len, batches))


def _build_conflict_error(options: InputOptions, column: str, *scalars: pa.Scalar) -> InputError:
    basket_id, first_value, second_value = (repr(scalar.as_py()) for scalar in scalars)
    parameter = "customer" if options.customer and column == CUSTOMER else "attributes"
    return InputError(
        f"`{parameter}` must have one value for each basket, but basket {basket_id} has both {first_value} "
        f"and {second_value} in {get_source_names(options)[column]!r}. If those are two baskets, add that "
        "column to `basket`.",
        *(parameter, "basket"),
    )

"""Writes a source's baskets into a DuckDB table, one row per basket."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from toivonen_sql.baskets.columns import LIST_COLUMNS, RAW_VALUE_IDS, get_source_names
from toivonen_sql.baskets.distinct_items import select_distinct_items
from toivonen_sql.baskets.external_grouping import AttributeConflictError
from toivonen_sql.baskets.grouping import GroupedBaskets, group_baskets
from toivonen_sql.baskets.normalization import normalize_column
from toivonen_sql.baskets.segments import count_segment_sizes, get_segment_key_names, replace_segment_keys
from toivonen_sql.baskets.statistics import SourceStatistics, count_occurrences
from toivonen_sql.database.session import Session
from toivonen_sql.database.spill_file import SpillFile
from toivonen_sql.errors import InputError
from toivonen_sql.sources.input_options import InputOptions
from toivonen_sql.utilities.arrow_arrays import build_integer_array, combine_chunks, is_text, map_list_values
from toivonen_sql.utilities.batches import coalesce_batches, group_batches
from toivonen_sql.utilities.parallel import map_in_parallel

_BYTES_PER_ITEM = 5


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
    try:
        grouped = group_baskets(session, batches, is_grouped=is_grouped)
    except AttributeConflictError as error:
        raise _build_conflict_error(input_options, *error.args) from None
    basket_count = grouped.spill_file.row_count
    if input_options.max_basket_length and not is_grouped:
        grouped = _drop_long_baskets(session, grouped, input_options)
    key_names = get_segment_key_names(input_options)
    segments = count_segment_sizes(session, grouped.spill_file, key_names)

    def select_columns(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        # Each lookup hashes all the segments, so many segments call for large batches.
        for baskets in coalesce_batches(batches, 4 * segments.nbytes):
            selected = baskets.select(
                [name for name in baskets.schema.names if keep_ids or name in LIST_COLUMNS]
            )
            yield (
                selected.append_column("segment", replace_segment_keys(baskets, segments)["segment"])
                if key_names
                else selected
            )

    counts = count_occurrences(
        session, select_columns(grouped.spill_file), RAW_VALUE_IDS, len(grouped.raw_values)
    )
    byte_count = _BYTES_PER_ITEM * (pc.sum(counts["occurrence_count"]).as_py() or 0)
    schema = create_basket_table(
        session,
        select_columns(grouped.spill_file.read_and_delete()),
        on_disk=byte_count * (3 if input_options.value else 1) > session.memory_limit // 2,
    )
    statistics = SourceStatistics(
        raw_values=grouped.raw_values,
        segments=segments,
        occurrence_counts=counts.rename_columns({"item": "raw_value_id"}),
        label_counts=grouped.label_counts,
        rows_without_id=grouped.rows_without_id,
        rows_without_item=grouped.rows_without_item,
        long_baskets=basket_count - grouped.spill_file.row_count,
    )
    return statistics, schema


def create_basket_table(
    session: Session, batches: Iterable[pa.RecordBatch], table: str = "baskets", *, on_disk: bool = False
) -> pa.Schema:
    """Create `table` with the rows of `batches` in order, and return their schema."""
    qualified_name = f"{session.attach_disk_database()}.{table}" if on_disk else table
    groups = group_batches(batches)
    no_rows = pa.table({"segment": pa.nulls(0, pa.int32()), RAW_VALUE_IDS: pa.nulls(0, pa.list_(pa.int32()))})
    session.import_table(qualified_name, group := next(groups, no_rows))
    for group in groups:
        session.import_table(qualified_name, group, append=True)
    return group.schema


def _drop_long_baskets(session: Session, grouped: GroupedBaskets, options: InputOptions) -> GroupedBaskets:
    values = normalize_column(session, grouped.raw_values)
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

    batches = map_in_parallel(
        select_short_baskets, grouped.spill_file.read_and_delete(), session.thread_count
    )
    return replace(grouped, spill_file=SpillFile(session, filter(len, batches)))


def _build_conflict_error(options: InputOptions, column: str, *scalars: pa.Scalar) -> InputError:
    basket_id, first_value, second_value = (repr(scalar.as_py()) for scalar in scalars)
    return InputError(
        f"`attributes` must have one value for each basket, but basket {basket_id} has both {first_value} "
        f"and {second_value} in {get_source_names(options)[column]!r}. If those are two baskets, add that "
        "column to `basket`. To select rows by it, pass `where` to read_baskets.",
        *("attributes", "basket"),
    )

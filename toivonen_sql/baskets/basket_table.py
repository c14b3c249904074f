"""Writes a source's baskets into a DuckDB table, one row per basket."""

from collections.abc import Iterable, Iterator

lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from toivonen_sql.baskets.grouping import group_baskets
from toivonen_sql.baskets.segments import count_segment_sizes, get_segment_key_names, replace_segment_keys
from toivonen_sql.baskets.statistics import SourceStatistics, count_occurrences
from toivonen_sql.database.session import Session
from toivonen_sql.sources.input_options import InputOptions
from toivonen_sql.utilities.batches import coalesce_batches, group_batches

_BYTES_PER_ITEM = 5


def store_baskets(
    session: Session,
    batches: Iterable[pa.RecordBatch],
    input_options: InputOptions,
    *,
    keep_ids: bool = False,
) -> tuple[str, SourceStatistics]:
    """Group the `batches` of a BasketRowStream into the table `baskets`, and return its name and statistics.

    Its columns are `items`, with raw value ids; `segment`, under `by`; and with `keep_ids`, basket_0...
    and by_0...
    """
    grouped, key_names = group_baskets(session, batches), get_segment_key_names(input_options)
    segments = count_segment_sizes(session, grouped.spill_file, key_names)

    def select_columns(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        # Each lookup hashes all the segments, so many segments call for large batches.
        for baskets in coalesce_batches(batches, 4 * segments.nbytes):
            selected = baskets if keep_ids else baskets.select(["items"])
            yield (
                selected.append_column("segment", replace_segment_keys(baskets, segments)["segment"])
                if key_names
                else selected
            )

    counts = count_occurrences(session, select_columns(grouped.spill_file), len(grouped.raw_values))
    byte_count = _BYTES_PER_ITEM * (pc.sum(counts["occurrence_count"]).as_py() or 0)
    table = create_basket_table(
        session,
        select_columns(grouped.spill_file.read_and_delete()),
        on_disk=byte_count > session.memory_limit // 2,
    )
    totals = grouped.value_totals
    return table, SourceStatistics(
        raw_values=grouped.raw_values,
        segments=segments,
        occurrence_counts=counts.rename_columns({"item": "raw_value_id"}),
        label_counts=grouped.label_counts,
        value_totals=None if totals is None else replace_segment_keys(totals, segments),
        rows_without_id=grouped.rows_without_id,
        rows_without_item=grouped.rows_without_item,
    )


def create_basket_table(
    session: Session, batches: Iterable[pa.RecordBatch], table: str = "baskets", *, on_disk: bool = False
) -> str:
    """Create `table` with the rows of `batches` in order, and return its name."""
    qualified_name = f"{session.attach_disk_database()}.{table}" if on_disk else table
    groups = group_batches(batches)
    empty_table = pa.table({"segment": pa.nulls(0, pa.int32()), "items": pa.nulls(0, pa.list_(pa.int32()))})
    session.import_table(qualified_name, next(groups, empty_table))
    for group in groups:
        session.import_table(qualified_name, group, append=True)
    return table

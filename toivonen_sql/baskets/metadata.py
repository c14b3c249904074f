"""Everything that is known about a dataset apart from its baskets, on any engine."""

from dataclasses import dataclass
from pathlib import Path

lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from toivonen_sql.baskets.dictionary_builder import build_dictionary
from toivonen_sql.baskets.item_dictionary import ItemDictionary, RawValueMapping
from toivonen_sql.baskets.partial_sums import sum_by_key
from toivonen_sql.baskets.statistics import SourceStatistics
from toivonen_sql.database.session import Session
from toivonen_sql.errors import InputError, emit_warning, format_count, format_values
from toivonen_sql.sources.input_options import InputOptions
from toivonen_sql.utilities.arrow_arrays import Table


@dataclass(frozen=True, kw_only=True)
class DatasetMetadata:
    dictionary: ItemDictionary
    raw_value_mapping: RawValueMapping
    # segment, item, occurrence_count. An item that a basket repeats counts each time.
    item_counts: Table
    # segment, item, total_value. None without the `value` option.
    value_totals: Table | None
    # The options as reading resolved them.
    input_options: InputOptions
    # The files that were read, which an output must not replace.
    input_files: tuple[Path, ...]
    rows_without_id: int
    rows_without_item: int


def build_metadata(
    session: Session,
    statistics: SourceStatistics,
    input_options: InputOptions,
    hierarchy: pa.Table | None,
    input_files: tuple[Path, ...] = (),
) -> DatasetMetadata:
    """Build the item dictionary from `statistics`, and warn of rows that contribute nothing."""
    dictionary, mapping = build_dictionary(
        session, statistics, hierarchy, ignore_case=input_options.ignore_case
    )
    value_totals = None
    if input_options.value:
        columns = {"segment": pa.int32(), "raw_value_id": pa.int32(), "total_value": pa.float64()}
        no_totals = pa.table({name: pa.nulls(0, data_type) for name, data_type in columns.items()})
        value_totals = mapping.map_rows(statistics.value_totals or no_totals)
    blank_count = _count_blank_items(statistics, mapping) if input_options.item else 0
    metadata = DatasetMetadata(
        dictionary=dictionary,
        raw_value_mapping=mapping,
        item_counts=sum_by_key(session, mapping.map_rows(statistics.occurrence_counts)),
        value_totals=value_totals,
        input_options=input_options,
        input_files=input_files,
        rows_without_id=statistics.rows_without_id,
        rows_without_item=statistics.rows_without_item + blank_count,
    )
    _report_skipped_rows(metadata)
    return metadata


def _count_blank_items(statistics: SourceStatistics, mapping: RawValueMapping) -> int:
    """Count the occurrences of raw values that are only white space, and so map to no item."""
    items = mapping.items
    is_blank = (
        pc.invert(pc.list_value_length(items).cast(pa.bool_())) if mapping.are_lists else items.is_null()
    )
    counts = statistics.occurrence_counts
    blank_counts = counts["occurrence_count"].filter(is_blank.take(counts["raw_value_id"]))
    return int(pc.sum(blank_counts, min_count=0).as_py())


def _report_skipped_rows(metadata: DatasetMetadata) -> None:
    options = metadata.input_options
    is_empty = not pc.sum(metadata.dictionary.segments["basket_count"]).as_py()
    if is_empty and metadata.rows_without_id:
        raise InputError(f"No row has a value in `basket` ({format_values(options.basket)}).", "basket")
    if is_empty and options.where:
        emit_warning(
            f"No row satisfies `where` ({options.where}). Text comparisons are case-sensitive.", "where"
        )
    if row_count := metadata.rows_without_id:
        emit_warning(f"{format_count(row_count, 'row has', 'rows have')} no basket id, and so no basket.")
    if row_count := metadata.rows_without_item:
        emit_warning(
            f"{format_count(row_count, 'row has', 'rows have')} no item. A basket with no items still counts."
        )

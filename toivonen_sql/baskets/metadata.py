"""Everything that is known about a dataset apart from its baskets, on any engine."""

from dataclasses import dataclass, replace
from pathlib import Path

lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from toivonen_sql.baskets.dictionary_builder import build_dictionary
from toivonen_sql.baskets.hierarchy import ProductTable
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
    # The options as reading resolved them.
    input_options: InputOptions
    # The files that were read, which an output must not replace.
    input_files: tuple[Path, ...] = ()
    # Those of `input_files` that have the product table, and no baskets.
    product_files: tuple[Path, ...] = ()
    # What was inferred about the source, as a sentence.
    inference: str | None = None
    rows_without_id: int
    rows_without_item: int
    long_baskets: int

    def with_labels(self, session: Session, products: ProductTable) -> DatasetMetadata:
        return replace(self, dictionary=products.add_item_labels(session, self.dictionary))


def build_metadata(
    session: Session, statistics: SourceStatistics, input_options: InputOptions, hierarchy: pa.Table | None
) -> DatasetMetadata:
    """Build the item dictionary from `statistics`."""
    dictionary, mapping = build_dictionary(
        session, statistics, hierarchy, ignore_case=input_options.ignore_case
    )
    blank_count = _count_blank_items(statistics, mapping) if input_options.item else 0
    return DatasetMetadata(
        dictionary=dictionary,
        raw_value_mapping=mapping,
        item_counts=sum_by_key(session, mapping.map_rows(statistics.occurrence_counts)),
        input_options=input_options,
        rows_without_id=statistics.rows_without_id,
        rows_without_item=statistics.rows_without_item + blank_count,
        long_baskets=statistics.long_baskets,
    )


def _count_blank_items(statistics: SourceStatistics, mapping: RawValueMapping) -> int:
    """Count the occurrences of raw values that are only white space, and so map to no item."""
    items = mapping.items
    is_blank = (
        pc.invert(pc.list_value_length(items).cast(pa.bool_())) if mapping.are_lists else items.is_null()
    )
    counts = statistics.occurrence_counts
    blank_counts = counts["occurrence_count"].filter(is_blank.take(counts["raw_value_id"]))
    return int(pc.sum(blank_counts, min_count=0).as_py())


def warn_of_empty_selection(metadata: DatasetMetadata) -> None:
    options = metadata.input_options
    if pc.sum(metadata.dictionary.segments["basket_count"]).as_py() or metadata.long_baskets:
        return
    if options.where:
        emit_warning(
            f"No row satisfies `where` ({options.where}). Text comparisons are case-sensitive.", "where"
        )


def report_skipped_rows(metadata: DatasetMetadata) -> None:
    is_empty = not pc.sum(metadata.dictionary.segments["basket_count"]).as_py() and not metadata.long_baskets
    if is_empty and metadata.rows_without_id:
        names = format_values(metadata.input_options.basket)
        raise InputError(f"No row has a value in `basket` ({names}).", "basket")
    if row_count := metadata.rows_without_id:
        emit_warning(f"{format_count(row_count, 'row has', 'rows have')} no basket id, and so no basket.")
    if row_count := metadata.rows_without_item:
        emit_warning(
            f"{format_count(row_count, 'row has', 'rows have')} no item. A basket with no items still counts."
        )

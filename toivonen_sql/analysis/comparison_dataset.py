"""Reads a source with a result's options, and matches its items and segments to the result's."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

lazy import numpy as np
lazy import pyarrow as pa

from toivonen_sql.baskets.columns import list_key_columns
from toivonen_sql.baskets.dataset import Dataset
from toivonen_sql.baskets.item_dictionary import ItemDictionary
from toivonen_sql.baskets.segments import format_segments, lookup_segment_ids
from toivonen_sql.baskets.selection import number_baskets
from toivonen_sql.baskets.store import BasketStore, LocalBasketStore
from toivonen_sql.database.session import Session
from toivonen_sql.errors import InputError, OptionError, emit_warning, format_count
from toivonen_sql.mining.matching import add_match_columns
from toivonen_sql.mining.result_data import ResultData
from toivonen_sql.reading.datasets import MinedInput, open_dataset
from toivonen_sql.reading.inherited_options import explain_inherited_options
from toivonen_sql.utilities.arrow_arrays import (
    build_list_array,
    combine_chunks,
    map_list_values,
    split_list_array,
    to_table,
)
from toivonen_sql.utilities.numpy_arrays import expand_ranges, to_arrow, to_numpy


@dataclass(frozen=True)
class ComparisonDataset:
    """The baskets of a source, beside the result `data` that is compared with them."""

    session: Session
    data: ResultData
    dataset: Dataset[BasketStore]
    # The options that the caller passed. The others are inherited from `data`.
    given_options: Mapping[str, Any]

    @property
    def dictionary(self) -> ItemDictionary:
        return self.dataset.metadata.dictionary

    @cached_property
    def source_item_ids(self) -> pa.Int32Array:
        """For each item of the result, its id in the source, or null."""
        return self._match_items(self.data.dictionary, self.dictionary)

    @cached_property
    def source_segment_ids(self) -> pa.Int32Array:
        """For each segment of the result, its id in the source, or null."""
        return self._match_segments(self.data.dictionary, self.dictionary)

    @cached_property
    def result_item_ids(self) -> pa.Int32Array:
        """For each item of the source, its id in the result, or null."""
        return self._match_items(self.dictionary, self.data.dictionary)

    @cached_property
    def result_segment_ids(self) -> pa.Int32Array:
        """For each segment of the source, its id in the result, or null."""
        return self._match_segments(self.dictionary, self.data.dictionary)

    @property
    def source_segment_sizes(self) -> list[int]:
        """For each segment of the result, its number of baskets in the source."""
        sizes = self.dataset.baskets.segment_sizes
        return [0 if segment is None else sizes[segment] for segment in self.source_segment_ids.to_pylist()]

    def create_matched_itemsets(self) -> str:
        """Create a table of the result's itemsets with their ids in the source, and return its name."""
        itemsets = self.data.itemset_rows
        source_segments = self.source_segment_ids.take(itemsets["segment"])
        source_items = map_list_values(combine_chunks(itemsets["items"]), self.source_item_ids)
        itemsets = itemsets.append_column("source_segment", source_segments)
        itemsets = itemsets.append_column("source_items", source_items)
        self.session.create_table(
            "matched_itemsets", "verification/matched_itemsets", saved_itemsets=itemsets
        )
        return "matched_itemsets"

    def measure_matches(self, itemsets: pa.Table) -> pa.Table:
        """Return the columns of add_match_columns for each of the result's itemsets, in its order of items.

        `itemsets` is (itemset_index, segment, items), for those that can occur in the source, in its ids.
        """
        measured = add_match_columns(self.dataset, itemsets)
        indexes, columns = to_numpy(itemsets["itemset_index"]), {}
        if "customer_count" in measured.column_names:
            counts = np.zeros(len(self.data.itemsets), np.int64)
            counts[indexes] = to_numpy(measured["customer_count"])
            columns["customer_count"] = to_arrow(counts)
        if "matched_values" in measured.column_names:
            offsets, item_ids = split_list_array(combine_chunks(self.data.itemsets["items"]))
            starts, values = to_numpy(offsets), np.zeros(len(item_ids))
            positions = expand_ranges(starts.take(indexes), np.diff(starts).take(indexes))
            values[positions] = to_numpy(combine_chunks(measured["matched_values"]).flatten())
            columns["matched_values"] = build_list_array(offsets, to_arrow(values))
        return pa.table(columns)

    def require_baskets(self) -> None:
        if any(self.dataset.baskets.segment_sizes):
            return
        input_options = self.dataset.metadata.input_options
        if where := input_options.where:
            with explain_inherited_options(input_options, self.given_options):
                raise InputError(f"No basket of the source passes `where`, which is {where!r}.", "where")
        raise InputError("The source has no baskets.")

    def warn_of_unknown_segments(self) -> None:
        """Warn of the baskets that the result says nothing about, because it lacks their segment."""
        unknown = self.dictionary.segments.filter(self.result_segment_ids.is_null())
        if basket_count := sum(unknown["basket_count"].to_pylist()):
            keys = format_segments(unknown)
            emit_warning(
                f"The result has no itemsets for {format_count(basket_count, 'basket')} of the source, "
                f"whose values of `by` it lacks: {keys}. Mine data that has them, or mine without `by`.",
                "by",
            )

    def iter_basket_batches(self) -> Iterator[tuple[pa.Table, pa.RecordBatch]]:
        """Yield the keys and the rows of each batch of baskets. Without ids, baskets are numbered from 1."""
        if not isinstance(baskets := self.dataset.baskets, LocalBasketStore):
            raise OptionError(
                "This call lists single baskets, which is not supported on Spark. "
                "Omit `engine`, and pass a file or frame.toArrow().",
                "engine",
            )
        self.require_baskets()
        for batch in number_baskets(baskets.iter_batches()):
            yield (
                to_table(batch.select(list_key_columns(batch.schema.names))),
                batch,
            )

    def rename_key_columns(self, keys: pa.Table, *, include_segment: bool = True) -> pa.Table:
        """Give the columns of `keys` the names that they have in the source."""
        options = self.dataset.metadata.input_options
        names = {f"basket_{index}": name for index, name in enumerate(options.basket or ["basket"])}
        if include_segment:
            names |= {
                f"by_{index}": name for index, name in enumerate(options.by) if name not in options.basket
            }
        return keys.select(list(names)).rename_columns(list(names.values()))

    def _match_items(self, origin: ItemDictionary, target: ItemDictionary) -> pa.Int32Array:
        return target.lookup_item_ids(self.session, combine_chunks(origin.items["value"]))

    def _match_segments(self, origin: ItemDictionary, target: ItemDictionary) -> pa.Int32Array:
        if not self.data.input_options.by:
            return pa.arange(0, 1).cast(pa.int32())
        return lookup_segment_ids(self.session, origin.segments, target.segments)


@contextmanager
def open_comparison_dataset(
    data: ResultData,
    source: Any,
    options: Mapping[str, Any],
    *,
    keep_ids: bool = True,
    inherit_value: bool = False,
) -> Iterator[ComparisonDataset]:
    """Read `source`. `iter_basket_batches` requires `keep_ids`. `inherit_value` keeps `value`, `customer`."""
    options = options if inherit_value else {"value": None, "customer": None, **options}
    mined = MinedInput(data.input_options, data.dictionary.hierarchy, data.resources)
    with open_dataset(source, options, mined, keep_ids=keep_ids) as (session, dataset):
        yield ComparisonDataset(session, data, dataset, options)

"""The contents of a result. They are Arrow tables, so a result outlives its source and needs no closing."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

lazy import pyarrow as pa

from toivonen_sql.baskets.item_dictionary import ItemDictionary
from toivonen_sql.errors import OptionError
from toivonen_sql.mining.statistics import Report
from toivonen_sql.options import ItemsetConstraints, ResourceOptions
from toivonen_sql.sources.input_options import InputOptions
from toivonen_sql.utilities.arrow_arrays import Table, add_row_index, combine_chunks, map_list_values

# The output columns that contain an item or a list of items, and the column of labels for each.
LABEL_COLUMNS = frozendict(
    items="labels", item="label", antecedent="antecedent_labels", consequent="consequent_labels"
)
ITEM_COLUMNS = tuple(LABEL_COLUMNS)
# In the metadata of an output column: the header to print instead of its name.
DISPLAY_NAME_KEY = b"display_name"


@dataclass(frozen=True, kw_only=True)
class ItemDecoder:
    """Converts item ids and segment ids to the values and column names of the source."""

    dictionary: ItemDictionary
    input_options: InputOptions

    def decode_items(self, item_id_lists: pa.Array | pa.ChunkedArray) -> pa.ListArray:
        return map_list_values(combine_chunks(item_id_lists), combine_chunks(self.dictionary.items["value"]))

    def prepend_segment_keys(self, table: pa.Table) -> pa.Table:
        """Replace the column `segment` of `table` with the `by` columns, in front."""
        segment_ids, table = table["segment"], table.drop_columns("segment")
        for index, name in enumerate(self.input_options.by):
            column_name = f"by_{name}" if name.casefold() in table.column_names else name
            table = table.add_column(
                index, column_name, self.dictionary.segments[f"by_{index}"].take(segment_ids)
            )
        return table


@dataclass(frozen=True, kw_only=True)
class ResultData(ItemDecoder):
    """The `segments` table of its dictionary has the additional column min_count."""

    # segment, items, count, is_output: the output in order, and its subsets, which rules need.
    itemsets: Table
    # segment, items, count, is_border: the remaining stored candidates.
    other_candidates: Table
    # `include` and `exclude` are the text of their items.
    constraints: ItemsetConstraints
    statistics: Report
    # The files that were read, which an output must not replace.
    input_files: tuple[Path, ...] = ()
    # Those of `input_files` that have the product table, and no baskets.
    product_files: tuple[Path, ...] = ()
    # Applies to all later work on this result.
    resources: ResourceOptions = field(default_factory=ResourceOptions)

    @property
    def itemset_rows(self) -> pa.Table:
        """itemset_index, and the columns of `itemsets`"""
        return add_row_index(self.itemsets, "itemset_index")

    @cached_property
    def itemset_values(self) -> pa.ListArray:
        return self.decode_items(self.itemsets["items"])

    def require_all_itemsets(self, operation: str) -> None:
        """Raise an OptionError if the result was mined with `only`, since `operation` needs all itemsets."""
        if only := self.constraints.only:
            raise OptionError(
                f"`{operation}` requires all frequent itemsets, but the result was mined with only={only!r}. "
                "Mine again without `only`.",
                "only",
            )

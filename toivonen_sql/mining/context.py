"""What every step of mining needs: the session, the item dictionary, and the constraints as item ids."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

lazy import numpy as np
lazy import pyarrow as pa

from toivonen_sql.baskets.item_dictionary import NO_ITEM, ItemDictionary
from toivonen_sql.baskets.store import BasketStore
from toivonen_sql.counting.item_encoding import ItemEncoding
from toivonen_sql.database.session import Session
from toivonen_sql.options import ItemsetConstraints
from toivonen_sql.utilities.arrow_arrays import add_row_index, build_integer_array, combine_chunks
from toivonen_sql.utilities.numpy_arrays import Vector, to_arrow_table, to_numpy

# A threshold that no itemset reaches.
UNREACHABLE = 2**62


@dataclass(frozen=True)
class MiningContext:
    session: Session
    dictionary: ItemDictionary
    # `include` and `exclude` are item ids.
    constraints: ItemsetConstraints

    @property
    def has_hierarchy(self) -> bool:
        return self.dictionary.hierarchy is not None

    @cached_property
    def ancestors(self) -> pa.Table:
        return self.dictionary.fetch_ancestors(self.session)

    @property
    def min_counts(self) -> list[int]:
        """The threshold of each segment under `min_support` and `min_count`."""
        basket_counts = self.dictionary.segments["basket_count"].to_pylist()
        return list(map(self.constraints.compute_min_count, basket_counts))

    def mark_included(self, itemsets: pa.Table) -> Vector:
        """Return whether each of `itemsets`, whose `items` are item ids, satisfies `include`."""
        is_included = np.full(len(itemsets), not self.constraints.include)
        if self.constraints.include:
            lists = combine_chunks(itemsets["items"])
            is_match = np.isin(to_numpy(lists.flatten()), self.constraints.include)
            is_included[to_numpy(lists.value_parent_indices())[is_match]] = True
        return is_included

    def rank_items(
        self,
        baskets: BasketStore,
        min_counts: Sequence[int] | None,
        required_itemsets: pa.Table | None = None,
    ) -> ItemEncoding:
        """Rank the items that may reach `min_counts`, and those of `required_itemsets`(segment, items)."""
        return self.rank_counted_items(
            baskets.item_counts, baskets.segment_sizes, min_counts, required_itemsets
        )

    def rank_counted_items(
        self,
        item_counts: pa.Table,
        segment_sizes: Sequence[int],
        min_counts: Sequence[int] | None,
        required_itemsets: pa.Table | None,
    ) -> ItemEncoding:
        required_items = to_arrow_table(segment=np.empty(0, np.int32), item=np.empty(0, np.int32))
        if required_itemsets is not None:
            lists = combine_chunks(required_itemsets["items"])
            segments = required_itemsets["segment"].take(lists.value_parent_indices())
            required_items = pa.table({"segment": segments, "item": lists.flatten()})
        thresholds = [UNREACHABLE] * len(segment_sizes) if min_counts is None else min_counts
        ranked_items = self.session.fetch_table(
            "2_mine_sample/item_ranks",
            item_counts=item_counts,
            min_counts=build_threshold_table(thresholds),
            required_items=required_items,
            excluded_items=list(self.constraints.exclude),
        )
        segments, item_ids, occurrence_counts = map(to_numpy, ranked_items.columns)
        sizes = np.array(segment_sizes, np.int64)
        return ItemEncoding(segments, item_ids, occurrence_counts, sizes, len(self.dictionary.items))


def create_context(
    session: Session, dictionary: ItemDictionary, constraints: ItemsetConstraints, *, warns: bool = False
) -> MiningContext:
    """Look up the items that `constraints` names. With `warns`, an unknown one causes a warning."""
    include = dictionary.find_items(session, constraints.include, "include" if warns else None)
    exclude = dictionary.find_items(session, constraints.exclude, "exclude" if warns else None)
    if constraints.include and not include:
        include = [NO_ITEM]
    return MiningContext(
        session, dictionary, replace(constraints, include=tuple(include), exclude=tuple(exclude))
    )


def build_threshold_table(min_counts: Sequence[int]) -> pa.Table:
    """Return (segment, min_count)."""
    return add_row_index(pa.table({"min_count": build_integer_array(min_counts)}), "segment")


def expand_to_ranks(encoding: ItemEncoding, min_counts: Sequence[int]) -> Vector:
    """Convert one threshold per segment to one per rank."""
    return np.array(min_counts, np.int64).take(encoding.segments)

"""Matches the baskets of a source with the recommendation rules in SQL, one batch at a time."""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise

lazy import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from toivonen_sql.analysis.association_rules.options import RecommendationOptions, RuleOptions
from toivonen_sql.analysis.comparison_dataset import ComparisonDataset
from toivonen_sql.analysis.recommending.categorical_columns import CategoricalColumns
from toivonen_sql.analysis.recommending.recommendation_rules import create_recommendation_rules, is_wildcard
from toivonen_sql.baskets.segments import get_segment_ids
from toivonen_sql.database.session import WRITTEN_JOIN_ORDER
from toivonen_sql.utilities.arrow_arrays import add_row_index, build_integer_array, split_list_array
from toivonen_sql.utilities.numpy_arrays import to_numpy

# The joins of one batch of baskets must not spill under the default memory limit.
_RESERVED_BYTES = 768 << 20
_BYTES_PER_OCCURRENCE = 1536


class BatchRecommender:
    """Creates the tables of `create_recommendation_rules` in the session of `comparison`, and reads them."""

    def __init__(
        self, comparison: ComparisonDataset, options: RecommendationOptions, rule_options: RuleOptions
    ) -> None:
        session, data = comparison.session, comparison.data
        self._comparison, self._session, self._n = comparison, session, options.n
        self._columns = CategoricalColumns(data)
        self._ancestors = data.dictionary.fetch_ancestors(session)
        excluded_items = self._find_excluded_items(options.exclude)
        self.tables = create_recommendation_rules(
            session, data, rule_options, options.fallback, excluded_items
        )
        session.import_table("item_columns", self._columns.item_columns)
        session.create_table("group_sizes", "recommendations/group_sizes", **vars(self.tables))
        session.reserve_memory(_RESERVED_BYTES)

    def _find_excluded_items(self, names: tuple[object, ...]) -> list[int]:
        matches = self._comparison.data.dictionary.match_names(self._session, names, "exclude")
        named_items = [*items for name, items in zip(names, matches, strict=True) if not is_wildcard(name)]
        is_below = pc.is_in(self._ancestors["ancestor"], build_integer_array(named_items).cast(pa.int32()))
        return list({*items for items in matches}.union(self._ancestors["item"].filter(is_below).to_pylist()))

    @cached_property
    def item_ids(self) -> pa.Int32Array:
        """For each item of the source: its id in the result, or else that of its column, or null."""
        column_ids = self._columns.find_column_ids(self._comparison.dictionary.items["value"])
        return pc.coalesce(self._comparison.result_item_ids, column_ids)

    def iter_batches(self) -> Iterator[tuple[pa.Table, pa.Table]]:
        """Yield keys, and baskets(basket_index, segment, source_item_ids), with the result's segments."""
        self._comparison.warn_of_unknown_segments()
        occurrences_per_batch = min(self._session.memory_limit, _RESERVED_BYTES) // _BYTES_PER_OCCURRENCE
        for keys, batch in self._comparison.iter_basket_batches():
            segments = self._comparison.result_segment_ids.take(get_segment_ids(batch))
            baskets = pa.table({"segment": segments, "source_item_ids": batch["item_ids"]})
            # A basket counts as one more occurrence, because an empty one also gets recommendations.
            offsets = to_numpy(split_list_array(batch["item_ids"])[0])[:-1] + np.arange(len(baskets))
            starts = np.flatnonzero(np.diff(offsets // occurrences_per_batch, prepend=-1))
            for start, stop in pairwise([*starts.tolist(), len(baskets)]):
                yield keys[start:stop], add_row_index(baskets[start:stop], "basket_index")

    def match_baskets(self, baskets: pa.Table) -> None:
        """Find the antecedents in each row of `baskets`(basket_index, segment, item_ids)."""
        session = self._session
        with session.override_settings(**WRITTEN_JOIN_ORDER):
            session.create_table(
                "basket_items", "recommendations/basket_items", baskets=baskets, ancestors=self._ancestors
            )
            session.create_table(
                "basket_groups", "recommendations/basket_groups", has_columns=bool(self._columns)
            )
            session.create_table("matching_nodes", "recommendations/root_nodes", baskets=baskets)
            depth = 0
            while session.insert_rows(
                "matching_nodes", "recommendations/child_nodes", trie=self.tables.trie, depth=depth
            ):
                depth += 1

    def create_best_recommendations(self, rules: str) -> str:
        """Create a table of the best of `rules` for each matched basket, and return its name."""
        with self._session.override_settings(**WRITTEN_JOIN_ORDER):
            self._session.create_table(
                "best_recommendations", "recommendations/best_recommendations", rules=rules, n=self._n
            )
        return "best_recommendations"

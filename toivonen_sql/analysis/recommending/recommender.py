"""Recommends items for one basket at a time, from an index in memory.

Planning one SQL query takes longer than a caller that serves a web page can wait. So SQL prepares the rules
once, and each call walks their trie as batch_recommender.py does for many baskets.
"""

import heapq
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import pairwise
from typing import Any

lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from toivonen_sql.analysis.association_rules.options import RecommendationOptions, RuleOptions
from toivonen_sql.analysis.recommending.categorical_columns import CategoricalColumns
from toivonen_sql.analysis.recommending.recommendation_rules import (
    RecommendationTables,
    create_recommendation_rules,
    decode_recommendations,
    is_wildcard,
)
from toivonen_sql.baskets.item_dictionary import ItemDictionary
from toivonen_sql.baskets.segments import find_segment_id
from toivonen_sql.database.session import Session, open_session
from toivonen_sql.errors import OptionError, format_values
from toivonen_sql.mining.result_data import ResultData
from toivonen_sql.options import to_tuple
from toivonen_sql.utilities.arrow_arrays import build_integer_array, combine_chunks

_MAX_CACHED_INDEXES = 4


class RuleIndex:
    """The tables of `create_recommendation_rules`, arranged for look-up by basket."""

    def __init__(
        self, session: Session, tables: RecommendationTables, ancestors: pa.Table, columns: CategoricalColumns
    ) -> None:
        rules = session.export_table(tables.rules)
        self.rules = rules.drop_columns(["node", "node_rank", "rule_rank"]).combine_chunks()
        self._items, self._rule_ranks = _copy_integers(rules["item"]), _copy_integers(rules["rule_rank"])
        self._rule_ranges = _find_runs(rules["node"])
        self._children: dict[int, dict[int, int]] = defaultdict(dict)
        for parent, item, node in _iter_rows(session.export_table(tables.trie)):
            self._children[parent][item] = node
        self._ancestors: dict[int, list[int]] = defaultdict(list)
        self._descendants: dict[int, list[int]] = defaultdict(list)
        for item, ancestor in _iter_rows(ancestors):
            self._descendants[ancestor].append(item)
            self._ancestors[item].append(ancestor)
        self._column_items: dict[int | None, set[int]] = defaultdict(set)
        recommended_items = pc.unique(rules["item"])
        item_columns = columns.item_columns.filter(pc.is_in(columns.item_columns["item"], recommended_items))
        for item, column_id in _iter_rows(item_columns):
            self._column_items[column_id].add(item)

    def find_descendants(self, items: Iterable[int]) -> set[int]:
        return {*self._descendants.get(item, ()) for item in items}

    def find_column_items(self, column_ids: Iterable[int | None]) -> set[int]:
        """Return the values of the categorical columns `column_ids` that a rule recommends."""
        return {*self._column_items.get(column_id, ()) for column_id in column_ids}

    def find_best_rules(self, segment: int, items: set[int], excluded_items: set[int], n: int) -> list[int]:
        """Return the row indexes in `rules` of the best rule for each of the `n` best items."""
        items = items | {*self._ancestors.get(item, ()) for item in items}
        nodes = [-1 - segment]
        for node in nodes:
            if children := self._children.get(node):
                nodes.extend(map(children.__getitem__, children.keys() & items))

        # Each node's rules are sorted by rank, so merging them yields the best first.
        ranges = filter(None, map(self._rule_ranges.get, nodes))
        heap = [(self._rule_ranks[start], start, stop) for start, stop in ranges]
        heapq.heapify(heap)
        skipped_items, row_indexes = items | excluded_items, list[int]()
        while heap and len(row_indexes) < n:
            _, index, stop = heapq.heappop(heap)
            if self._items[index] not in skipped_items:
                skipped_items.add(self._items[index])
                row_indexes.append(index)
            while index < stop and self._items[index] in skipped_items:
                index += 1
            if index < stop:
                heapq.heappush(heap, (self._rule_ranks[index], index, stop))
        return row_indexes


class Recommender:
    """Answers `Result.recommend`. It caches whatever takes SQL: indexes, item names and segments."""

    def __init__(self, data: ResultData) -> None:
        self._data, self._columns = data, CategoricalColumns(data)
        self._indexes: dict[str, RuleIndex] = {}
        self._inexact_matches: dict[tuple[str, str | None], list[int]] = {}
        self._segments: dict[str, int] = {}

    def __reduce__(self) -> tuple[type, tuple[ResultData]]:
        return Recommender, (self._data,)

    def recommend(
        self, basket: Iterable[Any], segment: Any, options: RecommendationOptions, rule_options: RuleOptions
    ) -> pa.Table:
        segment_id = self._find_segment(segment)
        index = self._get_index(rule_options, options.fallback)
        names = to_tuple(basket)
        items = self._find_basket_items(names)
        matches = list(
            zip(options.exclude, self._match_cached_names(options.exclude, "exclude"), strict=True)
        )
        excluded_items = {*item_ids for _, item_ids in matches}
        excluded_items |= index.find_descendants(
            *item_ids for name, item_ids in matches if not is_wildcard(name)
        )
        if self._columns:
            # A name may be a label, and a value that no mined basket has still names its column.
            item_names = map(str, [*names, *self._get_item_values(items)])
            excluded_items |= index.find_column_items(map(self._columns.find_column_id, item_names))
        row_indexes = index.find_best_rules(segment_id, items, excluded_items, options.n)
        return decode_recommendations(self._data, index.rules.take(build_integer_array(row_indexes)))

    def _get_index(self, rule_options: RuleOptions, fallback: str | None) -> RuleIndex:
        key = repr((rule_options, fallback))
        if (index := self._indexes.get(key)) is None:
            with open_session(self._data.resources) as session:
                tables = create_recommendation_rules(session, self._data, rule_options, fallback)
                index = RuleIndex(session, tables, self._dictionary.fetch_ancestors(session), self._columns)
            self._indexes = dict([*self._indexes.items(), (key, index)][-_MAX_CACHED_INDEXES:])
        return index

    def _find_basket_items(self, names: tuple[Any, ...]) -> set[int]:
        matches = self._match_cached_names(names, None)
        for name, items in zip(names, matches, strict=True):
            if len(items) > 1:
                raise OptionError(
                    f"{name!r} in the basket matches {len(items):,} items: "
                    f"{format_values(self._get_item_values(items))}. Pass the one that the basket contains."
                )
        return {*items for items in matches}

    def _get_item_values(self, items: Iterable[int]) -> list[Any]:
        return list(self._dictionary.items["value"].take(build_integer_array(items)).to_pylist())

    def _match_cached_names(self, values: tuple[Any, ...], parameter: str | None) -> list[list[int]]:
        """Return the items of each of `values`. With `parameter`, an unknown name causes a warning, once."""
        matches = [self._items_by_name.get(str(value), []) for value in values]
        inexact_keys = {
            index: (repr(value), parameter)
            for index, value in enumerate(values)
            if not matches[index]
            and (parameter or "*" in str(value) or _compute_fingerprint(str(value)) in self._fingerprints)
        }
        if uncached := {
            key: values[i] for i, key in inexact_keys.items() if key not in self._inexact_matches
        }:
            new_matches = self._match_names(list(uncached.values()), parameter)
            self._inexact_matches.update(zip(uncached, new_matches, strict=True))
        for index, key in inexact_keys.items():
            matches[index] = self._inexact_matches[key]
        return matches

    def _match_names(self, names: list[Any], parameter: str | None = None) -> list[list[int]]:
        with open_session(self._data.resources) as session:
            return self._dictionary.match_names(session, names, parameter)

    @cached_property
    def _dictionary(self) -> ItemDictionary:
        """A product that no mined basket has still has ancestors, which rules may match."""
        if self._data.dictionary.hierarchy is None:
            return self._data.dictionary
        with open_session(self._data.resources) as session:
            return self._data.dictionary.add_unsold_products(session)

    @cached_property
    def _items_by_name(self) -> dict[str, list[int]]:
        items = self._dictionary.items
        labels = items["label"].drop_null().to_pylist()
        items_by_value = {str(value): [item] for item, value in enumerate(items["value"].to_pylist())}
        return dict(zip(labels, self._match_names(labels), strict=True)) | items_by_value

    @cached_property
    def _fingerprints(self) -> set[str]:
        return set(map(_compute_fingerprint, self._items_by_name))

    def _find_segment(self, segment: Any) -> int:
        segments, by = self._data.dictionary.segments, self._data.input_options.by
        if not self._segments:
            rows = (tuple(row.values())[: len(by)] for row in segments.to_pylist())
            self._segments = {repr(row): index for index, row in enumerate(rows)}
        if (
            key := repr(segment if isinstance(segment, Mapping) else to_tuple(segment))
        ) not in self._segments:
            with open_session(self._data.resources) as session:
                self._segments[key] = find_segment_id(session, segments, by, segment, "segment")
        return self._segments[key]


def _compute_fingerprint(name: str) -> str:
    """Return a key that is equal for any two names that match, so that a new product needs no query.

    It ignores more than matching does: case, accents, punctuation, white space and trailing zeros.
    """
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name.casefold()))).strip("0")


def _copy_integers(column: pa.ChunkedArray) -> memoryview:
    """Return `column` in a form that Python indexes quickly, at 8 bytes a value."""
    integers = combine_chunks(column).cast(pa.int64())
    data = integers.buffers()[1].to_pybytes() if len(integers) else b""
    return memoryview(data).cast("q")[integers.offset : integers.offset + len(integers)]


def _iter_rows(table: pa.Table) -> Iterable[tuple[int, ...]]:
    return zip(*map(_copy_integers, table.columns), strict=True)


def _find_runs(column: pa.ChunkedArray) -> dict[int, tuple[int, int]]:
    """Return the range of row indexes of each value of `column`, in which equal values are adjacent."""
    runs = pc.run_end_encode(combine_chunks(column))
    ranges = pairwise([0, *_copy_integers(runs.run_ends)])
    return dict(zip(_copy_integers(runs.values), ranges, strict=True))

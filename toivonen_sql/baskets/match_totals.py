"""Sums over the baskets that match each itemset: its distinct customers, and each of its items' value."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

lazy import numpy as np
lazy import pyarrow as pa

from toivonen_sql.baskets.columns import CUSTOMER, ITEM_IDS, ITEM_VALUES
from toivonen_sql.baskets.run_length import find_run_offsets
from toivonen_sql.baskets.segments import get_segment_ids
from toivonen_sql.baskets.store import LocalBasketStore
from toivonen_sql.counting.matches import BasketMatcher, ItemsetTrie, Matches
from toivonen_sql.database.session import Session
from toivonen_sql.utilities.arrow_arrays import build_integer_scalar
from toivonen_sql.utilities.batches import coalesce_batches
from toivonen_sql.utilities.numpy_arrays import (
    Vector,
    get_list_indexes,
    mark_run_starts,
    sum_preceding,
    to_arrow,
    to_arrow_table,
    to_numpy,
)
from toivonen_sql.utilities.parallel import map_in_parallel

MATCH_TOTAL_SCHEMA = "total_index long, total double"

_BATCH_BYTES = 8 << 20
_PERFECT_HASH_BITS = 17


@dataclass(frozen=True)
class _BatchTotals:
    indexes: Vector
    totals: Vector
    # The first and the last customer of the batch, and the nodes that each matches.
    customers: tuple[object, object]
    first_nodes: Vector
    last_nodes: Vector


@dataclass(frozen=True)
class MatchTotals:
    """Each node has consecutive totals: its customers, and then the value of each item of its path."""

    trie: ItemsetTrie
    has_customers: bool
    has_values: bool

    @cached_property
    def offsets(self) -> Vector:
        """By node, the index of its first total."""
        depths = np.repeat(np.arange(1, len(self.trie.depth_offsets)), np.diff(self.trie.depth_offsets))
        return sum_preceding(1 + depths * self.has_values)

    def sum_baskets(self, session: Session, baskets: LocalBasketStore) -> Iterator[pa.Table]:
        """Yield rows of MATCH_TOTAL_SCHEMA. They add up over sets of baskets that share no customer."""
        baskets = baskets.sort_by_customer() if self.has_customers else baskets
        size = self.trie.max_basket_count
        batches = (
            batch.slice(start, size)
            for batch in coalesce_batches(baskets.iter_batches(), _BATCH_BYTES)
            for start in range(0, len(batch), size)
        )
        totals, last_customer, last_nodes = np.zeros(self.offsets[-1]), None, np.empty(0, np.int64)
        with session.override_settings(perfect_ht_threshold=_PERFECT_HASH_BITS):
            for part in map_in_parallel(partial(self._sum_batch, session), batches, session.thread_count):
                totals[part.indexes] += part.totals
                # A customer who spans several batches counts once.
                seen_nodes = (
                    last_nodes
                    if last_customer is not None and last_customer == part.customers[0]
                    else last_nodes[:0]
                )
                totals[self.offsets.take(np.intersect1d(seen_nodes, part.first_nodes))] -= 1
                last_customer = part.customers[1]
                is_single = part.customers[0] == last_customer
                last_nodes = np.union1d(seen_nodes, part.last_nodes) if is_single else part.last_nodes
        yield to_arrow_table(total_index=np.flatnonzero(totals), total=totals[totals != 0])

    def _sum_batch(self, session: Session, baskets: pa.RecordBatch) -> _BatchTotals:
        customers: tuple[object, object] = (None, None)
        customer_ids = np.zeros(len(baskets), np.int32)
        if self.has_customers:
            customers, customer_ids = _encode_customers(baskets[CUSTOMER])
        segments = to_numpy(get_segment_ids(baskets))
        order = segments.argsort(stable=True)
        # Within a segment, a customer's baskets are still consecutive.
        last_id, customer_ids = customer_ids[-1], customer_ids.take(order)
        baskets = baskets.take(to_arrow(order)) if segments.any() else baskets

        lists = baskets[ITEM_IDS]
        item_ids = to_numpy(lists.flatten().fill_null(build_integer_scalar(len(self.trie.is_used))))
        used = np.flatnonzero(np.append(self.trie.is_used, False).take(item_ids))
        basket_rows = get_list_indexes(to_numpy(lists.offsets)).take(used)
        values = to_numpy(baskets[ITEM_VALUES].flatten()).take(used) if self.has_values else None
        matcher = BasketMatcher(self.trie, segments.take(order), basket_rows, item_ids.take(used), values)

        no_indexes = np.empty(0, np.int64)
        parts = [(no_indexes, np.empty(0), no_indexes, no_indexes)]
        for matches in matcher.iter_matches():
            starts = sum_preceding(matches.lengths)
            first_ids, last_ids = (
                customer_ids.take(matches.basket_rows.take(ends)) for ends in (starts[:-1], starts[1:] - 1)
            )
            boundary_nodes = matches.nodes[first_ids == 0], matches.nodes[last_ids == last_id]
            parts.append((*self._sum_matches(session, matches, customer_ids), *boundary_nodes))
        indexes, totals, first_nodes, last_nodes = map(np.concatenate, zip(*parts, strict=True))
        return _BatchTotals(indexes, totals, customers, first_nodes, last_nodes)

    def _sum_matches(self, session: Session, matches: Matches, customer_ids: Vector) -> tuple[Vector, Vector]:
        """Return the indexes of the totals of `matches.nodes`, and those totals."""
        node_count = len(matches.nodes)
        columns = {"itemset_id": np.repeat(np.arange(node_count, dtype=np.uint32), matches.lengths)}
        if self.has_customers:
            is_new_customer = mark_run_starts(customer_ids.take(matches.basket_rows))
            is_new_customer[sum_preceding(matches.lengths)[:-1]] = True
            columns["is_new_customer"] = is_new_customer.view(np.uint8)
        columns |= {f"value_{index}": values for index, values in enumerate(matches.values)}
        itemset_ids, *totals = session.fetch_table(
            "counting/match_totals",
            matches=pa.table({name: to_arrow(column) for name, column in columns.items()}),
            itemset_count=node_count,
            has_customers=self.has_customers,
            value_count=len(matches.values),
        ).columns
        offsets = self.offsets.take(matches.nodes.take(to_numpy(itemset_ids)))
        return np.add.outer(np.arange(len(totals)), offsets).ravel(), np.concatenate([*map(to_numpy, totals)])


def _encode_customers(customers: pa.Array) -> tuple[tuple[object, object], Vector]:
    """Return the first and last of the sorted `customers`, and ascending ids. Each null is a new customer."""
    is_first = to_numpy(customers.is_null().cast(pa.uint8())).copy()
    is_first[to_numpy(find_run_offsets([customers]))[:-1]] = True
    first, last = (customers[index] if customers[index].is_valid else None for index in (0, -1))
    return (first, last), is_first.cumsum(dtype=np.int32) - 1

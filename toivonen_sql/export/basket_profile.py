"""Formats the profile of a Baskets for a terminal or a notebook."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from math import comb

lazy import numpy as np
lazy import pyarrow as pa

from toivonen_sql.baskets.metadata import DatasetMetadata
from toivonen_sql.errors import format_count
from toivonen_sql.export import formatting
from toivonen_sql.utilities.arrow_arrays import Table
from toivonen_sql.utilities.numpy_arrays import to_arrow

_SHOWN_ITEMS = 10
_PERCENTILES = frozendict({"median": 0.5, "90%": 0.9, "99%": 0.99, "longest": 1})


@dataclass(frozen=True)
class BasketProfile:
    metadata: DatasetMetadata
    item_counts: Table
    length_counts: Table
    # basket, length
    longest_baskets: Table

    def format_text(self) -> str:
        sections = (
            f"{caption}\n{formatting.format_text(table, {}, len(table))}"
            for caption, table in self._list_sections()
        )
        return "\n".join(
            [*map(formatting.escape_control_characters, self._list_sentences()), "", *sections]
        ).rstrip()

    def format_html(self) -> str:
        captions = {0: " ".join(self._list_sentences())}
        return "".join(
            formatting.format_html(table, {}, f"{captions.get(index, '')} {caption}", len(table))
            for index, (caption, table) in enumerate(self._list_sections())
        )

    def _list_sentences(self) -> Iterator[str]:
        metadata, options = self.metadata, self.metadata.input_options
        lengths, counts = self.length_counts.to_pydict().values()
        basket_count, ranks = sum(counts), list(accumulate(counts))
        items = format_count(len(self.item_counts), "distinct item")
        yield f"{format_count(basket_count, 'basket')} of {items}."
        if basket_count:
            mean = sum(length * count for length, count in zip(lengths, counts, strict=True)) / basket_count
            percentiles = (
                f"{name} {lengths[bisect_left(ranks, fraction * basket_count)]:,}"
                for name, fraction in _PERCENTILES.items()
            )
            yield f"Items per basket: mean {mean:.1f}, {', '.join(percentiles)}."
            yield from self._describe_long_tail(lengths, counts)
        if names := dict.fromkeys([*options.attributes, *options.by]):
            yield f"Attributes: {', '.join(names)}."
        if metadata.inference:
            yield metadata.inference
        skipped = [
            format_count(count, *nouns) + reason
            for count, nouns, reason in [
                (metadata.rows_without_id, ["row"], " without a basket id"),
                (metadata.rows_without_item, ["row"], " without an item"),
                (metadata.long_baskets, ["basket"], f" of more than {options.max_basket_length} items"),
            ]
            if count
        ]
        if skipped:
            yield f"Skipped: {', '.join(skipped)}."

    def _describe_long_tail(self, lengths: list[int], counts: list[int]) -> Iterator[str]:
        """Say so if under a twentieth of the baskets produce half of all pairs, and so of the rules."""
        pair_count = tail_size = 0
        for length, count in zip(reversed(lengths), reversed(counts), strict=True):
            pair_count, tail_size = pair_count + count * comb(length, 2), tail_size + count
            if 2 * pair_count >= self._pair_count:
                break
        if pair_count and 20 * tail_size < sum(counts):
            yield (
                f"The {format_count(tail_size, 'basket')} with {length:,} or more items: "
                f"{pair_count / self._pair_count:.0%} of all pairs. To leave them out, set max_basket_length."
            )

    def _list_sections(self) -> Iterator[tuple[str, pa.Table]]:
        yield "The most frequent items:", self.item_counts[:_SHOWN_ITEMS]
        lengths = self.longest_baskets["length"].to_pylist()
        shares = to_arrow(np.array([comb(length, 2) / max(1, self._pair_count) for length in lengths]))
        yield "The longest baskets:", self.longest_baskets.append_column("share_of_pairs", shares)

    @property
    def _pair_count(self) -> int:
        return sum(row["basket_count"] * comb(row["length"], 2) for row in self.length_counts.to_pylist())

"""The item dictionary: what each item id and segment id stands for, and lookups by name."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from numbers import Number
from typing import Any

lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from toivonen_sql.baskets.normalization import format_as_text
from toivonen_sql.database.session import Session
from toivonen_sql.errors import OptionError, emit_warning, format_values
from toivonen_sql.sources.table_reader import normalize_column_name
from toivonen_sql.utilities.arrow_arrays import (
    Array,
    Table,
    add_row_index,
    build_integer_array,
    build_integer_scalar,
    build_list_array,
    build_string_array,
    combine_chunks,
    is_number,
    map_list_values,
    split_list_array,
)

# The id of a requested item that no basket contains.
NO_ITEM = -1
# "income=*" names every item of the categorical column or hierarchy level `income`.
WILDCARD_SUFFIX = "=*"


@dataclass(frozen=True)
class ItemDictionary:
    # value, label, sorted by value. An item's id is its row index.
    items: Table
    # by_0..., basket_count. A segment's id is its row index.
    segments: Table
    # product, level, level_name, name: one row per cell of the product table. `product` is its row index.
    hierarchy: Table | None
    ignore_case: bool
    # segment, item, total_value, mean_value. None without the `value` option.
    item_values: Table | None = None

    @property
    def item_rows(self) -> pa.Table:
        """item, value, label"""
        return add_row_index(self.items, "item")

    @property
    def segment_rows(self) -> pa.Table:
        """segment, and the columns of `segments`"""
        return add_row_index(self.segments, "segment")

    def fetch_ancestors(self, session: Session) -> pa.Table:
        """Return item, ancestor: the pairs that no itemset contains."""
        if self.hierarchy is None:
            return pa.table(dict.fromkeys(["item", "ancestor"], pa.nulls(0, pa.int32())))
        return self._query_memberships(session, "0_baskets/item_ancestors")

    def fetch_overlapping_items(self, session: Session) -> pa.Table:
        """Return left_item, right_item: the pairs of ancestors that have a product in common."""
        if self.hierarchy is None:
            return pa.table(dict.fromkeys(["left_item", "right_item"], pa.nulls(0, pa.int32())))
        return self._query_memberships(session, "rules/overlapping_items")

    def lookup_item_ids(self, session: Session, values: pa.Array) -> pa.Int32Array:
        """Return the id of each of `values`, or null. They match as text, and the number 7 matches 7.0."""
        is_numeric = pa.repeat(build_integer_scalar(is_number(values.type)), len(values))
        return combine_chunks(self._run_lookup(session, "0_baskets/item_id_lookup", values, is_numeric))

    def match_names(
        self, session: Session, names: Iterable[Any], parameter: str | None = None
    ) -> list[list[int]]:
        """Return the items of each of `names`: a value, a label, or a wildcard such as "income=*".

        If `parameter` is given, names that match nothing cause a warning that refers to it.
        """
        if not (names := list(names)):
            return []
        texts = [str(name).encode(errors="replace").decode() for name in names]
        is_numeric = build_integer_array(isinstance(name, Number) for name in names)
        matches: list[list[int]] = self._run_lookup(
            session, "0_baskets/items_by_name", build_string_array(texts), is_numeric
        ).to_pylist()
        for index, text in enumerate(texts):
            # Unlike the items of higher levels, products have no prefix to match.
            if text.endswith(WILDCARD_SUFFIX) and self._find_level(text.removesuffix(WILDCARD_SUFFIX)) == 0:
                matches[index] = self.find_product_items(session)
        if parameter and (unknown := [text for text, ids in zip(texts, matches, strict=True) if not ids]):
            advice = self._suggest_name(session, unknown[0])
            emit_warning(
                f"`{parameter}` names {format_values(unknown)}, which no basket contains. {advice}", parameter
            )
        return matches

    def find_items(self, session: Session, names: Iterable[Any], parameter: str | None = None) -> list[int]:
        """Return the distinct items that `match_names` finds."""
        return list(dict.fromkeys([*item_ids for item_ids in self.match_names(session, names, parameter)]))

    def resolve_names(self, session: Session, names: Iterable[Any]) -> tuple[str, ...]:
        """Return `names` as text, with the values of its items in place of each label."""
        names = list(names)
        matches = self.match_names(session, names)
        item_ids = [*item_ids for item_ids in matches]
        values = dict(zip(item_ids, self._format_items(session, item_ids), strict=True)) if item_ids else {}
        return tuple(
            *([name] if not item_ids or name.endswith(WILDCARD_SUFFIX) else map(values.__getitem__, item_ids))
            for name, item_ids in zip(map(str, names), matches, strict=True)
        )

    def find_product_items(self, session: Session) -> list[int]:
        """Return the items that the source contains, as opposed to the ancestors that a hierarchy adds."""
        if self.hierarchy is None:
            return list(range(len(self.items)))
        return self._fetch_level_items(session, 0)

    def add_unsold_products(self, session: Session) -> ItemDictionary:
        """Return a copy that also has, after the last id, the hierarchy's products that are no items."""
        if (cells := self.hierarchy) is None:
            return self
        names = pc.unique(cells["name"].filter(pc.equal(cells["level"], build_integer_scalar(0))))
        names = names.filter(self.lookup_item_ids(session, names).is_null())
        products = pa.table({"value": names, "label": pa.nulls(len(names), pa.string())})
        return replace(self, items=pa.concat_tables([self.items, products], promote_options="permissive"))

    def find_level_items(self, session: Session, level_name: str, parameter: str) -> list[int]:
        return self._fetch_level_items(session, self._require_level(level_name, parameter))

    def fetch_level_values(self, session: Session, level_name: str, parameter: str) -> pa.Table:
        """Return item, level_value: each value at the level `level_name` of a product under each item."""
        level = self._require_level(level_name, parameter)
        return self._query_memberships(session, "0_baskets/level_values", level=level)

    @property
    def level_names(self) -> dict[int, str]:
        """The product table's column for each level of the hierarchy, lowest first."""
        if (cells := self.hierarchy) is None:
            return {}
        levels = pc.unique(cells["level"]).sort()
        names = cells["level_name"].take(pc.index_in(levels, combine_chunks(cells["level"])))
        return dict(zip(levels.to_pylist(), names.to_pylist(), strict=True))

    def _run_lookup(
        self, session: Session, template: str, values: pa.Array, is_numeric: pa.Array
    ) -> pa.ChunkedArray:
        lookup_values = pa.table({"value": values, "is_numeric": is_numeric.cast(pa.bool_())})
        return session.fetch_table(
            template,
            known_items=self.item_rows,
            lookup_values=add_row_index(lookup_values, "lookup_index"),
            ignore_case=self.ignore_case,
            has_numeric_items=is_number(self.items["value"].type),
        )[0]

    def _query_memberships(self, session: Session, template: str, **arguments: object) -> pa.Table:
        """Run a query that reads known_items and memberships."""
        items = self.item_rows
        memberships = session.fetch_table(
            "0_baskets/memberships", known_items=items, hierarchy=self.hierarchy, ignore_case=self.ignore_case
        )
        return session.fetch_table(template, known_items=items, memberships=memberships, **arguments)

    def _fetch_level_items(self, session: Session, level: int) -> list[int]:
        return list(
            self._query_memberships(session, "0_baskets/level_items", level=level)["item"].to_pylist()
        )

    def _find_level(self, level_name: str) -> int | None:
        levels = {name: level for level, name in self.level_names.items()}
        normalized_levels = {normalize_column_name(name): level for name, level in levels.items()}
        return levels.get(level_name, normalized_levels.get(normalize_column_name(level_name)))

    def _require_level(self, level_name: str, parameter: str) -> int:
        if self.hierarchy is None:
            raise OptionError(f"`{parameter}` ({level_name!r}) requires `hierarchy`.", parameter, "hierarchy")
        if (level := self._find_level(str(level_name))) is None:
            raise OptionError(
                f"`{parameter}` must be a level of the hierarchy, got {level_name!r}. "
                f"The levels are {format_values(self.level_names.values())}.",
                parameter,
            )
        return level

    def _format_items(self, session: Session, item_ids: list[int]) -> list[str]:
        return list(
            format_as_text(session, self.items["value"].take(build_integer_array(item_ids))).to_pylist()
        )

    def _suggest_name(self, session: Session, name: str) -> str:
        wildcard = name + WILDCARD_SUFFIX
        if column_items := self.find_items(session, [wildcard]):
            values = format_values(self._format_items(session, column_items))
            return f"{name!r} is a column, whose items are {values}. For all of them, pass {wildcard!r}."
        similar_name = session.fetch_scalar(
            "0_baskets/most_similar_item_name", known_items=self.items, name=name
        )
        return f"Did you mean {similar_name!r}?" if similar_name else "Check the spelling."


@dataclass(frozen=True)
class RawValueMapping:
    """Maps raw value ids, which the baskets table stores, to item ids."""

    # For each raw value: its item, which is null for a blank, or under a hierarchy a list with its ancestors.
    items: Array

    @property
    def are_lists(self) -> bool:
        return bool(pa.types.is_list(self.items.type))

    @property
    def max_item_count(self) -> int:
        """The most items that one raw value stands for."""
        return (pc.max(self.items.value_lengths()).as_py() or 1) if self.are_lists else 1

    def map_baskets(self, baskets: pa.ListArray) -> pa.ListArray:
        if not self.are_lists:
            return map_list_values(baskets, self.items)
        basket_offsets, raw_value_ids = split_list_array(baskets)
        item_offsets, item_ids = split_list_array(self.items.take(raw_value_ids))
        return build_list_array(item_offsets.take(basket_offsets), item_ids)

    def map_rows(self, rows: pa.Table) -> pa.Table:
        """Return each of `rows` once for each item of its `raw_value_id`, with `item` in that column."""
        index = rows.column_names.index("raw_value_id")
        item_ids = self.items.take(combine_chunks(rows[index]))
        if self.are_lists:
            rows, item_ids = rows.take(pc.list_parent_indices(item_ids)), item_ids.flatten()
        return rows.set_column(index, "item", item_ids).filter(item_ids.is_valid())

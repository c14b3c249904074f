"""Writes the check of a result as one plain query, which runs in any DuckDB client."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

lazy import duckdb
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from toivonen_sql.analysis.recounting.negative_border import fetch_stored_candidates, find_long_border
from toivonen_sql.analysis.recounting.verification import (
    create_checked_itemsets,
    require_negative_border,
    summarize_segments,
)
from toivonen_sql.baskets.columns import ITEM_IDS, get_source_names
from toivonen_sql.baskets.dataset import Dataset, ReadRequest
from toivonen_sql.baskets.item_dictionary import WILDCARD_SUFFIX, ItemDictionary
from toivonen_sql.baskets.store import BasketStore
from toivonen_sql.database.failures import reraise_system_failure
from toivonen_sql.database.session import Session
from toivonen_sql.database.templates import render_sql
from toivonen_sql.errors import OptionError, format_count, summarize_error
from toivonen_sql.mining.context import create_context
from toivonen_sql.mining.result_data import ResultData
from toivonen_sql.mining.support_counting import count_itemsets
from toivonen_sql.options import ItemsetConstraints, to_float
from toivonen_sql.reading.datasets import MinedInput, open_source_session, read_dataset
from toivonen_sql.reading.inherited_options import choose_selection_options, inherit_input_options
from toivonen_sql.reading.saved_baskets import SavedBaskets, open_saved_baskets
from toivonen_sql.reading.stored_baskets import StoredBaskets
from toivonen_sql.sources import Source, source_sql
from toivonen_sql.sources.input_options import InputOptions
from toivonen_sql.sources.table_reader import open_arrow_table
from toivonen_sql.utilities.arrow_arrays import (
    add_row_index,
    build_list_array,
    build_string_array,
    combine_chunks,
)


def build_verification_sql(data: ResultData, source: Any, options: Mapping[str, Any]) -> str:
    """Return a query that has one row for each difference between `data` and `source`."""
    require_negative_border(data, "verify_sql")
    if count := data.constraints.min_customer_count:
        raise OptionError(
            f"`verify_sql` does not support `min_customer_count`, got {count}. Use `verify`.",
            "min_customer_count",
        )
    constraints = data.constraints
    if isinstance(source, StoredBaskets):
        raise OptionError(
            "`verify_sql` cannot read a Baskets that is not saved. Call read_baskets(...).save(path), and "
            "pass that path. Or use `verify`."
        )
    mined = MinedInput(data.input_options, None, data.resources)
    with open_source_session(source, options, mined) as (session, source_spec):
        source_baskets, input_options = _render_source(
            session, source_spec, {**options, "value": None}, mined
        )
        segment_keys = _format_segment_keys(session, data.dictionary)
        segments = summarize_segments(session, data).to_pylist()
        by, dictionary = input_options.by, data.dictionary
        return render_sql(
            "verification_sql/query",
            source_baskets=source_baskets,
            by=list(by),
            saved_kinds=_fetch_segment_kinds(session, dictionary, len(by)),
            candidates=_list_candidates(session, data, input_options),
            segments=[(keys, *row.values()) for keys, row in zip(segment_keys, segments, strict=True)],
            ancestors=_list_ancestors(session, dictionary, input_options),
            include=_describe_names(session, dictionary, constraints.include, input_options),
            exclude=_describe_names(session, dictionary, constraints.exclude, input_options),
            min_count=constraints.min_count or 1,
            min_support=repr(to_float(constraints.min_support or 0)),
            min_length=constraints.min_length,
            max_length=constraints.max_length,
        )


def _render_source(
    session: Session, source: Source, options: Mapping[str, Any], mined: MinedInput
) -> tuple[str, InputOptions]:
    """Return the CTEs that read `source`, and the options that they apply."""
    if saved := open_saved_baskets(session, source.source):
        dataset = read_dataset(session, source, options, ReadRequest(), mined)
        where = choose_selection_options(saved.input_options, options, mined.options).where
        input_options = replace(dataset.metadata.input_options, where=where)
        sql = _render_saved_baskets(session, saved, input_options)
    else:
        source, input_options = inherit_input_options(mined.options, source, options)
        if source_sql.is_table_source(source):
            return source_sql.render_table_baskets(
                session, source, input_options, mined.options
            ), input_options
        files = source_sql.discover_readable_files(session, source, input_options)
        # Some options are resolved only by a scan of the whole source.
        dataset = read_dataset(session, source, options, ReadRequest(), mined)
        input_options = dataset.metadata.input_options
        sql = source_sql.render_file_baskets(session, files, input_options)
    _check_same_baskets(session, dataset, sql)
    return sql, input_options


def _render_saved_baskets(session: Session, saved: SavedBaskets, options: InputOptions) -> str:
    # A column that has several roles is listed once.
    names = get_source_names(saved.input_options)
    columns = {name: pa.nulls(0, saved.schema.field(role).type) for role, name in reversed(names.items())}
    attributes = open_arrow_table(str(saved.path), pa.table(columns), untyped=saved.input_options.is_untyped)
    # DuckDB appends a number to a name that is taken.
    item_ids_column = f"{ITEM_IDS}_1" if attributes.has_column(ITEM_IDS) else ITEM_IDS
    return source_sql.render_saved_baskets(session, saved.path, attributes, item_ids_column, options)


def _check_same_baskets(session: Session, dataset: Dataset[BasketStore], source_baskets: str) -> None:
    """Raise an OptionError unless the CTEs `source_baskets` give the item counts of `dataset`."""
    try:
        rows = session.fetch_rows("verification_sql/source_item_counts", source_baskets=source_baskets)
    except duckdb.Error as error:
        reraise_system_failure(error)
        raise source_sql.build_unreadable_error(f"this source ({summarize_error(error)})") from error
    actual = {(tuple(segment), item): count for segment, item, count in rows}
    expected = _count_items(session, dataset)
    if differences := expected.items() ^ actual.items():
        key, _ = min(differences, key=str)
        baskets = format_count(actual.get(key, 0), "basket") + (f" with {key[1]!r}" if key[1] else "")
        raise source_sql.build_unreadable_error(
            f"this source (DuckDB's reader finds {baskets}, not {expected.get(key, 0):,})"
        )


def _count_items(session: Session, dataset: Dataset[BasketStore]) -> dict[tuple[Any, str | None], int]:
    """Map the keys of a segment and an item to its count. The item None has the segment's size."""
    dictionary, occurrences = dataset.metadata.dictionary, dataset.baskets.item_counts
    items = build_list_array(pa.arange(0, len(occurrences) + 1), combine_chunks(occurrences["item"]))
    context = create_context(session, dictionary, ItemsetConstraints())
    counts = count_itemsets(
        context, dataset.baskets, occurrences.select(["segment"]).append_column("items", items)
    )
    segment_keys = _format_segment_keys(session, dictionary)
    item_keys = _format_keys(session, dictionary.items["value"], dataset.metadata.input_options).to_pylist()
    sizes = zip(segment_keys, dataset.baskets.segment_sizes, strict=True)
    return {(segment, None): size for segment, size in sizes if size} | {
        (segment_keys[row["segment"]], item_keys[row["items"][0]]): row["count"] for row in counts.to_pylist()
    }


def _fetch_segment_kinds(session: Session, dictionary: ItemDictionary, key_count: int) -> list[str]:
    if not key_count:
        return []
    return list(
        session.fetch_scalar(
            "verification_sql/segment_kinds", saved_segments=dictionary.segments, key_count=key_count
        )
    )


def _list_candidates(session: Session, data: ResultData, options: InputOptions) -> list[Any]:
    stored = fetch_stored_candidates(session, data)
    long_border = find_long_border(create_context(session, data.dictionary, data.constraints), stored)
    keys = _format_keys(session, data.dictionary.items["value"], options)
    checked_itemsets = create_checked_itemsets(session, data)
    return session.fetch_rows(
        "verification_sql/saved_candidates",
        checked_itemsets=checked_itemsets,
        stored_candidates=stored,
        long_border=long_border,
        saved_itemsets=add_row_index(data.itemsets, "itemset_index"),
        item_keys=add_row_index(pa.table({"item_key": keys}), "item"),
    )


def _list_ancestors(session: Session, dictionary: ItemDictionary, options: InputOptions) -> list[Any]:
    """List the pairs of the whole hierarchy, since the source may have products that the result lacks."""
    if dictionary.hierarchy is None:
        return []
    names = pc.unique(_format_keys(session, dictionary.hierarchy["name"], options))
    dictionary = replace(
        dictionary, items=pa.table({"value": names, "label": pa.nulls(len(names), pa.string())})
    )
    products = dictionary.find_product_items(session)
    return session.fetch_rows(
        "verification_sql/ancestor_keys",
        items=dictionary.item_rows,
        ancestors=dictionary.fetch_ancestors(session),
        products=products,
    )


def _describe_names(
    session: Session, dictionary: ItemDictionary, names: Sequence[str], options: InputOptions
) -> dict[str, list[str]] | None:
    """Return the item keys and, for wildcards, the key prefixes that `names` stand for in any source."""
    if not names:
        return None
    keys = _format_keys(session, build_string_array(names), options).to_pylist()
    item_keys = _format_keys(session, dictionary.items["value"], options)
    known_keys = [item_keys[item].as_py() for item in dictionary.find_items(session, names)]
    prefixes = [key.removesuffix("*") for key in keys if key.endswith(WILDCARD_SUFFIX)]
    return {"keys": sorted({*keys, *known_keys}), "prefixes": prefixes}


def _format_segment_keys(session: Session, dictionary: ItemDictionary) -> list[tuple[str | None, ...]]:
    segments = dictionary.segments
    names = [name for name in segments.column_names if name.startswith("by_")]
    columns = [_format_keys(session, segments[name], InputOptions()).to_pylist() for name in names]
    return list(zip(*columns, strict=True)) if columns else [()]


def _format_keys(
    session: Session, values: pa.Array | pa.ChunkedArray, options: InputOptions
) -> pa.StringArray:
    """Return the text that the query gives to `values` when it reads them as items under `options`."""
    keys = session.fetch_table(
        "verification_sql/text_keys",
        batch=add_row_index(pa.table({"value": values}), "value_index"),
        ignore_case=options.ignore_case,
        is_categorical=options.layout == "categorical",
    )
    return combine_chunks(keys["key"])

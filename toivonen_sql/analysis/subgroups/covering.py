"""Lists subgroups by sequential covering: each is found and tested on the rows outside the earlier ones."""

from collections.abc import Mapping
from typing import Any

lazy import numpy as np
lazy import pyarrow as pa

from toivonen_sql.analysis.itemsets import add_label_columns
from toivonen_sql.analysis.statistics.significance import add_adjusted_p_values, add_p_values
from toivonen_sql.analysis.subgroups.basket_rows import SPARK_MESSAGE, encode_baskets
from toivonen_sql.analysis.subgroups.conditions import EncodedRows, Subgroup
from toivonen_sql.analysis.subgroups.options import SubgroupOptions
from toivonen_sql.analysis.subgroups.search import SIGNIFICANCE_LEVEL, SubgroupSearch
from toivonen_sql.analysis.subgroups.table_rows import encode_table
from toivonen_sql.database.session import Session, open_session
from toivonen_sql.errors import InputError, OptionError, emit_warning
from toivonen_sql.reading.saved_baskets import open_saved_baskets
from toivonen_sql.reading.stored_baskets import StoredBaskets
from toivonen_sql.sources import Source
from toivonen_sql.utilities import progress
from toivonen_sql.utilities.arrow_arrays import (
    build_integer_array,
    build_list_array,
    build_string_array,
    compute_offsets,
    map_list_values,
)
from toivonen_sql.utilities.numpy_arrays import to_arrow_table

_BASKET_OPTIONS = ("label", "label_source", "hierarchy", "levels", "ignore_case", "max_basket_length")


def find_subgroups(
    session: Session, source: Source, keywords: Mapping[str, Any], options: SubgroupOptions
) -> pa.Table:
    rows = _encode_source(session, source, keywords, options.target)
    search = SubgroupSearch(session, rows, options.max_length)
    [(row_count, target_count)] = search.count_subgroups([()], []) if rows.columns else [(0, 0)]
    if target_count in (0, row_count):
        emit_warning(
            f"{target_count:,} of {row_count:,} rows meet `target` ({options.target}), so no subgroup can "
            "differ from the others.",
            "target",
        )
    listed: list[Subgroup] = []
    # These stand out among the uncovered rows only. Their measures, which are of all rows, would not show it.
    unlisted: list[Subgroup] = []
    measures = []
    with progress.time_step("subgroups", "Searching for subgroups"):
        while rows.conditions and max(len(listed), len(unlisted)) < options.top:
            if not (subgroup := search.find_best_subgroup([*listed, *unlisted])):
                break
            new_counts, uncovered_counts = search.count_subgroups([subgroup, ()], listed)
            if _test_subgroup(session, search, subgroup, new_counts, uncovered_counts) > SIGNIFICANCE_LEVEL:
                break
            [counts] = search.count_subgroups([subgroup], [])
            p_adjusted = _test_subgroup(session, search, subgroup, counts, (row_count, target_count))
            if p_adjusted > SIGNIFICANCE_LEVEL:
                unlisted.append(subgroup)
            else:
                listed.append(subgroup)
                measures.append((*counts, new_counts[1], p_adjusted))
    names = ("count", "target_count", "new_target_count", "p_adjusted")
    columns = {
        name: np.array([row[index] for row in measures], np.float64) for index, name in enumerate(names)
    }
    table = session.fetch_table(
        "subgroups/subgroup_measures",
        subgroups=to_arrow_table(subgroup_index=np.arange(len(listed)), **columns),
        row_count=row_count,
        total_target_count=target_count,
    )
    return _prepend_items(table, rows, listed)


def _encode_source(session: Session, source: Source, keywords: Mapping[str, Any], target: str) -> EncodedRows:
    if source.is_on_spark:
        raise InputError(SPARK_MESSAGE, "source")
    is_stored = isinstance(source.source, StoredBaskets)
    if source.paths:
        with open_session() as other_session:
            is_stored = bool(open_saved_baskets(other_session, source.source))
    has_basket_layout = keywords.get("layout") != "categorical" and any(
        keywords.get(name) for name in ("basket", "item", "items", "layout")
    )
    if is_stored or has_basket_layout:
        return encode_baskets(session, source, keywords, target, is_stored=is_stored)
    for name in _BASKET_OPTIONS:
        if keywords.get(name) is not None and keywords[name] is not False:
            message = f"`{name}` applies to baskets, not to a table of attributes. Pass `basket` and `item`."
            raise OptionError(message, name, "basket", "item")
    with progress.time_step("read", "Reading"):
        return encode_table(session, source, keywords, target)


def _test_subgroup(
    session: Session,
    search: SubgroupSearch,
    subgroup: Subgroup,
    counts: tuple[int, int],
    totals: tuple[int, int],
) -> float:
    """Return p_adjusted of the rule from `subgroup` to the target. Each pair is (rows, target rows)."""
    names = ("antecedent_count", "count", "basket_count", "consequent_count", "length")
    values = zip(names, (*counts, *totals, len(subgroup)), strict=True)
    session.import_table("tested_rule", pa.table({name: build_integer_array([n]) for name, n in values}))
    add_p_values(session, "tested_rule", "greater")
    add_adjusted_p_values(session, "tested_rule", "bonferroni", search.space)
    return float(session.export_table("tested_rule")["p_adjusted"][0].as_py())


def _prepend_items(table: pa.Table, rows: EncodedRows, subgroups: list[Subgroup]) -> pa.Table:
    offsets = compute_offsets(build_integer_array(map(len, subgroups)))
    indexes = build_list_array(offsets, build_integer_array([*subgroup for subgroup in subgroups]))
    if rows.decoder:
        return add_label_columns(
            rows.decoder, table.add_column(0, "items", rows.decoder.decode_items(indexes))
        )
    texts = build_string_array(condition.text for condition in rows.conditions)
    return table.add_column(0, "items", map_list_values(indexes, texts))

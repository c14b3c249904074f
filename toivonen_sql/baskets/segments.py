"""Segments: the distinct values of the `by` columns. A segment's id is its row in the table of segments."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

lazy import pyarrow as pa

from toivonen_sql.baskets.dictionary_encoder import encode_keys
from toivonen_sql.baskets.partial_sums import PartialSums, sum_by_key
from toivonen_sql.database.session import Session
from toivonen_sql.database.spill_file import SpillFile
from toivonen_sql.errors import OptionError, format_values
from toivonen_sql.options import to_tuple
from toivonen_sql.sources.input_options import InputOptions
from toivonen_sql.utilities.arrow_arrays import (
    add_row_index,
    build_integer_array,
    build_integer_scalar,
    build_string_array,
    combine_chunks,
    is_number,
    to_table,
)
from toivonen_sql.utilities.batches import group_batches


def get_segment_key_names(input_options: InputOptions) -> list[str]:
    """Return the internal names of the `by` columns, which cannot clash with other columns."""
    return [f"by_{index}" for index in range(len(input_options.by))]


def count_segment_sizes(session: Session, baskets: SpillFile, key_names: list[str]) -> pa.Table:
    """Return the table of segments: by_0..., basket_count. Without `key_names` it has one row."""
    if not key_names:
        return pa.table({"basket_count": build_integer_array([baskets.row_count])})
    if not baskets.row_count:
        keys = dict.fromkeys(key_names, pa.nulls(0, pa.string()))
        return pa.table(keys | {"basket_count": build_integer_array([])})
    sizes = PartialSums(session)
    for keys in group_batches(batch.select(key_names) for batch in baskets):
        sizes.add_rows(keys.append_column("basket_count", pa.repeat(build_integer_array([1])[0], len(keys))))
    return merge_segments(session, sizes.compute_totals())


def merge_segments(session: Session, partial_sizes: pa.Table) -> pa.Table:
    """Sum rows of (by_0..., basket_count) into the table of segments, which is sorted by key."""
    segments = sum_by_key(session, partial_sizes)
    return segments.sort_by([(name, "ascending") for name in segments.column_names])


def replace_segment_keys[Rows: (pa.Table, pa.RecordBatch)](rows: Rows, segments: pa.Table) -> Rows:
    """Return `rows` with a first column `segment` in place of by_0..., whose values are all in `segments`."""
    key_names = _list_key_names(segments.column_names)
    if key_names:
        # Ids follow the order of first occurrence, so listing the segments first gives each its own id.
        columns = (
            pa.concat_arrays(
                [combine_chunks(segments[name]), combine_chunks(rows[name]).cast(segments[name].type)]
            )
            for name in key_names
        )
        segment_ids = encode_keys(columns)[len(segments) :]
    else:
        segment_ids = get_segment_ids(rows)
    return rows.drop_columns(key_names).add_column(0, "segment", segment_ids)


def get_segment_ids(rows: pa.RecordBatch | pa.Table) -> pa.Int32Array:
    """Return the column `segment`, which rows of a dataset without `by` need not have."""
    return (
        rows["segment"] if "segment" in rows.schema.names else pa.repeat(build_integer_scalar(0), len(rows))
    )


def lookup_segment_ids(
    session: Session, keys: pa.Table | pa.RecordBatch, segments: pa.Table
) -> pa.Int32Array:
    """Return the segment of each row of `keys`(by_0...), or null. The two may have different types."""
    key_functions = {
        name: _choose_key_function(keys[name].type, segments[name].type)
        for name in _list_key_names(keys.schema.names)
    }
    matches = session.fetch_table(
        "0_baskets/segment_id_lookup",
        known_segments=add_row_index(segments, "segment"),
        lookup_keys=add_row_index(to_table(keys), "lookup_index"),
        key_functions=key_functions,
    )
    return combine_chunks(matches["segment"])


def find_segment_id(session: Session, segments: pa.Table, by: Sequence[str], key: Any, parameter: str) -> int:
    """Return the segment that the option `parameter` names with `key`: a value, a tuple or a mapping."""
    values = [key.get(name) for name in by] if isinstance(key, Mapping) else to_tuple(key)
    if len(values) != len(by):
        requirement = f"have a value for each of {format_values(by)}" if by else "be omitted without `by`"
        raise OptionError(f"`{parameter}` must {requirement}, got {key!r}.", parameter, "by")
    if not by:
        return 0
    try:
        keys = pa.table({f"by_{index}": _build_key_array(value) for index, value in enumerate(values)})
        segment_id = lookup_segment_ids(session, keys, segments)[0].as_py()
    except pa.ArrowException, UnicodeError, OverflowError:
        segment_id = None
    if segment_id is None:
        raise OptionError(
            f"`{parameter}` must name a segment, got {key!r}. The segments are {format_segments(segments)}.",
            parameter,
        )
    return int(segment_id)


def format_segments(segments: pa.Table) -> str:
    """List the keys of `segments` for a message: values, or tuples if `by` has several columns."""
    rows = segments.select(_list_key_names(segments.column_names)).to_pylist()
    return format_values(tuple(row.values()) if len(row) > 1 else row["by_0"] for row in rows)


def _choose_key_function(*types: pa.DataType) -> str:
    """Return the SQL function that gives one text to the ways in which a value of `types` is written."""
    functions = {"trim_zeros": is_number, "lower": pa.types.is_boolean, "trim_midnight": pa.types.is_temporal}
    return next((name for name, is_of_kind in functions.items() if any(map(is_of_kind, types))), "")


def _build_key_array(value: Any) -> pa.Array:
    # pa.array imports pandas, which the command, whose values are all text, should not wait for.
    return build_string_array([value]) if isinstance(value, str) else pa.array([value])


def _list_key_names(column_names: Iterable[str]) -> list[str]:
    return [name for name in column_names if name.startswith("by_")]

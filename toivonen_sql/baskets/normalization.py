"""Gives equal values one representation, so that ids, segments and items can be compared as bytes."""

lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from toivonen_sql.database.session import Session
from toivonen_sql.utilities.arrow_arrays import build_integer_scalar, combine_chunks, get_text_bytes, is_text


def normalize_column(session: Session, column: pa.Array) -> pa.Array:
    """Return text trimmed, in NFC and null if blank, and floats without a negative zero."""
    if pa.types.is_floating(column.type):
        return pc.add(column, build_integer_scalar(0).cast(column.type))
    if not is_text(column.type) or _is_normalized_ascii(column):
        return column
    return format_as_text(session, column)


def format_as_text(session: Session, column: pa.Array) -> pa.StringArray:
    """Return values of any type as normalized text."""
    rows = pa.table({"value": column})
    return combine_chunks(session.fetch_table("0_baskets/normalized_text", batch=rows)["text"])


def _is_normalized_ascii(text: pa.StringArray) -> bool:
    """Test for printable ASCII without padding. Most ids pass, and then need no SQL statement."""
    min_length = pc.min(pc.binary_length(text)).as_py()
    if not min_length:
        return min_length is None
    min_byte, max_byte = pc.min_max(get_text_bytes(text)).as_py().values()
    if min_byte < ord(" ") or max_byte > ord("~"):
        return False
    return bool(
        min_byte > ord(" ") or not pc.any(pc.or_(pc.starts_with(text, " "), pc.ends_with(text, " "))).as_py()
    )

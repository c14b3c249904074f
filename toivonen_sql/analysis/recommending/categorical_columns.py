"""Finds the categorical column of an item. A basket has one value of each, so no other is recommended."""

import unicodedata
from functools import cached_property

lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from toivonen_sql.mining.result_data import ResultData
from toivonen_sql.utilities.arrow_arrays import add_row_index, build_integer_array


class CategoricalColumns:
    """The columns of a result of the categorical layout. Their ids are negative, unlike those of items."""

    def __init__(self, data: ResultData) -> None:
        self._dictionary, options = data.dictionary, data.input_options
        names = options.columns if options.layout == "categorical" else ()
        self._ids = {self._normalize_name(name): -1 - index for index, name in enumerate(names)}

    def __bool__(self) -> bool:
        return bool(self._ids)

    def find_column_id(self, item_name: str) -> int | None:
        """Return the id of the column of "column=value". Both the column and the value may contain "="."""
        while self._ids and "=" in item_name:
            item_name = item_name.rpartition("=")[0]
            if column_id := self._ids.get(self._normalize_name(item_name)):
                return column_id
        return None

    def find_column_ids(self, values: pa.ChunkedArray) -> pa.Int32Array:
        """Return the column id of each item in `values`, or null."""
        if not self._ids:
            return pa.nulls(len(values), pa.int32())
        ids = build_integer_array(self.find_column_id(str(value)) or 0 for value in values.to_pylist())
        return pc.if_else(ids.cast(pa.bool_()), ids.cast(pa.int32()), pa.nulls(len(ids), pa.int32()))

    @cached_property
    def item_columns(self) -> pa.Table:
        """item, column_id: one row per item of the result that is a value of a column."""
        column_ids = self.find_column_ids(self._dictionary.items["value"])
        return add_row_index(pa.table({"column_id": column_ids}), "item").drop_null()

    def _normalize_name(self, name: str) -> str:
        name = " ".join(unicodedata.normalize("NFC", name).split())
        return name.casefold() if self._dictionary.ignore_case else name

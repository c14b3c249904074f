"""Gives the cells of one column their codes, and lists the conditions on them."""

import math
from collections.abc import Iterator
from typing import Any

lazy import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from toivonen_sql.analysis.subgroups import cut_points
from toivonen_sql.analysis.subgroups.conditions import Condition
from toivonen_sql.database.session import Session
from toivonen_sql.errors import InputError
from toivonen_sql.sources.cell_patterns import is_numeric
from toivonen_sql.sources.input_options import InputOptions
from toivonen_sql.sources.layouts.discretization import parse_numbers, try_parse_numbers
from toivonen_sql.utilities.arrow_arrays import (
    build_integer_scalar,
    build_string_array,
    canonicalize_array,
    is_number,
    is_text,
)
from toivonen_sql.utilities.numpy_arrays import Vector, to_arrow, to_numpy

# After these come the categories. Then, in order, the range below each cut and the cut itself.
_NULL_CODE, _RARE_VALUE_CODE, _FIRST_CATEGORY_CODE = range(3)
# A value that occurs once in the sample, as an id does, has no condition.
_MIN_CATEGORY_COUNT = 2
_TIMESTAMP_PATTERN = r"^\d{4}-\d\d-\d\d($|[ T]\d\d:)"
# A double would lose a leading zero, or the last digits of a long integer.
_IDENTIFIER_PATTERN = r"^(0\d+|-?\d{16,})$"
# In units of log-likelihood. A cut point within about two of the best one fits the data equally well.
_PENALTY_PER_DIGIT, _MAX_PENALIZED_DIGITS = 0.75, 4


class ColumnEncoder:
    """A column that has mostly numbers or timestamps is cut. Any other text in it is a category."""

    def __init__(
        self, session: Session, name: str, sample: pa.Array, options: InputOptions, *, is_untyped: bool
    ) -> None:
        self._session, self._name, self._options = session, name, options
        texts = self._convert_to_text(sample).drop_null()
        is_ordered = pc.match_substring_regex(texts, _TIMESTAMP_PATTERN)
        self._has_nulls, self._has_numbers = len(texts) < len(sample), False
        self._cuts: list[Any] = []
        if 2 * is_ordered.true_count > len(texts):
            self._cuts = cut_points.choose_timestamp_cuts(texts.filter(is_ordered).to_pylist())
        elif (is_number(sample.type) or is_untyped) and (numbers := self._parse_sample(texts)) is not None:
            self._has_numbers, is_ordered = True, numbers.is_valid()
            self._cuts = cut_points.choose_number_cuts(to_numpy(numbers.drop_null()))
        values, counts = pc.value_counts(
            texts.filter(pc.invert(is_ordered)) if self._cuts else texts
        ).flatten()
        self._categories = values.filter(to_arrow(to_numpy(counts) >= _MIN_CATEGORY_COUNT)).sort()
        self._first_range_code = _FIRST_CATEGORY_CODE + len(self._categories)
        self.code_count = self._first_range_code + 2 * len(self._cuts) + 1

    def list_conditions(self, column: str, first_code: int) -> Iterator[Condition]:
        """Yield the conditions on `column`, which has the codes of this encoder plus `first_code`."""

        def build_condition(low: int, high: int, operator: str, value: str, penalty: float = 0) -> Condition:
            text = f"{self._name.strip()}{operator}{value}"
            return Condition(column, first_code + low, first_code + high, operator, text, penalty)

        yield build_condition(_NULL_CODE, _NULL_CODE, "=", "NULL")
        if self._has_nulls:
            # Of the many cuts near either end of the column, one would otherwise beat this by chance.
            penalty = -math.log1p(len(self._cuts)) / 2
            yield build_condition(_RARE_VALUE_CODE, self.code_count - 1, "!=", "NULL", penalty)
        for code, category in enumerate(self._categories.to_pylist(), _FIRST_CATEGORY_CODE):
            yield build_condition(code, code, "=", "'NULL'" if category == "NULL" else category)
        for index, cut in enumerate(self._cuts):
            code, value = self._first_range_code + 2 * index + 1, cut_points.format_cut(cut)
            penalty = _PENALTY_PER_DIGIT * min(cut_points.count_digits(cut), _MAX_PENALIZED_DIGITS)
            yield build_condition(code, self.code_count - 1, ">=", value, penalty)
            yield build_condition(self._first_range_code, code - 1, "<", value, penalty)
            yield build_condition(code, code, "=", value, _PENALTY_PER_DIGIT / 2)

    def encode_cells(self, cells: pa.Array) -> Vector:
        """Return the code of each of `cells`. Other threads may call this method."""
        if self._has_numbers and self._cuts and is_number(cells.type) and not pa.types.is_float32(cells.type):
            return self._encode_ordered(cells.cast(pa.float64(), safe=False), _NULL_CODE)
        encoded = cells.dictionary_encode("encode")
        texts = self._convert_to_text(encoded.dictionary)
        indexes = to_numpy(pc.index_in(texts, self._categories).fill_null(build_integer_scalar(-1)))
        codes = np.where(indexes < 0, _RARE_VALUE_CODE, _FIRST_CATEGORY_CODE + indexes)
        codes[to_numpy(pc.indices_nonzero(texts.is_null()))] = _NULL_CODE
        if self._cuts and self._has_numbers:
            codes = self._encode_ordered(self._parse_numbers(texts)[0], codes)
        elif self._cuts:
            is_timestamp = pc.match_substring_regex(texts, _TIMESTAMP_PATTERN)
            codes = self._encode_ordered(pc.if_else(is_timestamp, texts, pa.nulls(len(texts))), codes)
        return codes.take(to_numpy(encoded.indices))

    def _encode_ordered(self, values: pa.Array, default_codes: Vector | int) -> Vector:
        """Return the codes of the numbers or timestamps `values`, with `default_codes` for nulls."""
        cuts = to_arrow(np.array(self._cuts)) if self._has_numbers else build_string_array(self._cuts)
        present_values = values.drop_null()
        indexes = to_numpy(pc.search_sorted(cuts, present_values, side="right")).astype(np.int32)
        is_cut = pc.equal(cuts.take(to_arrow(np.maximum(indexes - 1, 0))), present_values).cast(pa.int32())
        codes = np.full(len(values), default_codes, np.int32)
        codes[to_numpy(pc.indices_nonzero(values.is_valid()))] = (
            self._first_range_code + 2 * indexes - to_numpy(is_cut)
        )
        return codes

    def _parse_sample(self, texts: pa.Array) -> pa.Array | None:
        """Return `texts` as numbers, unless most are not numbers or some are identifiers."""
        if pc.match_substring_regex(texts, _IDENTIFIER_PATTERN).true_count:
            return None
        numbers, other_texts = self._parse_numbers(texts)
        distinct_texts = pc.unique(other_texts)[:100].to_pylist()
        if distinct_texts and all(map(is_numeric, distinct_texts)):
            # These are numbers in another notation. The error names the option that reads them.
            parse_numbers(self._session, self._name, other_texts[:1], self._options)
        return numbers if 2 * len(other_texts) < len(texts) else None

    def _parse_numbers(self, texts: pa.Array) -> tuple[pa.Array, pa.Array]:
        return try_parse_numbers(self._session, self._name, texts, self._options)

    def _convert_to_text(self, cells: pa.Array) -> pa.Array:
        """Return `cells` as trimmed text, with null for a blank one."""
        try:
            texts = canonicalize_array(cells).cast(pa.string())
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            raise InputError(
                f"Column {self._name!r} has type {cells.type}, which has no conditions. List the other "
                "columns in `columns` or, if it has the items of baskets, name it in `items`.",
                *("columns", "items"),
            ) from error
        texts = pc.utf8_trim_whitespace(texts) if is_text(cells.type) else texts
        return pc.if_else(pc.binary_length(texts).cast(pa.bool_()), texts, pa.nulls(len(texts), pa.string()))

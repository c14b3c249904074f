"""Chooses the values at which a column may be cut, from a sample of it and without regard to the target."""

import math
from itertools import pairwise
lazy import decimal

lazy import numpy as np

from toivonen_sql.utilities.numpy_arrays import Vector

_QUANTILE_COUNT = 200
# Each tail also has quantiles in geometric progression, since a cause may lie in its last 0.1%.
_TAIL_QUANTILE_COUNT, _TAIL_FRACTION = 80, 0.05
# A value that recurs this often is a cut point itself, which also gives it an equality condition.
_MIN_VALUE_COUNT, _MIN_VALUE_FRACTION = 5, 0.0005
# The lengths of an ISO 8601 timestamp up to its day, minute and second.
_TIMESTAMP_LENGTHS = (10, 16, 19)


def choose_number_cuts(sample: Vector) -> list[float]:
    """Return the roundest number between each two quantiles of `sample`, and its frequent values."""
    numbers = np.sort(sample[np.isfinite(sample)])
    values, counts = np.unique(numbers, return_counts=True)
    frequent_values = values[counts >= max(_MIN_VALUE_COUNT, _MIN_VALUE_FRACTION * len(numbers))]
    quantiles = np.unique(numbers[_list_quantile_indexes(len(numbers))]).tolist()
    cuts = {_round_between(low, high) for low, high in pairwise(quantiles)} | {*frequent_values.tolist()}
    # Adding zero removes the sign of -0.0.
    return sorted(cut + 0.0 for cut in cuts)


def choose_timestamp_cuts(sample: list[str]) -> list[str]:
    """Return the shortest text between each two quantiles of `sample`, which has ISO 8601 timestamps."""
    timestamps = sorted(sample)
    quantiles = sorted({timestamps[index] for index in _list_quantile_indexes(len(timestamps))})
    return [
        next((high[:length] for length in _TIMESTAMP_LENGTHS if high[:length] > low), high)
        for low, high in pairwise(quantiles)
    ]


def format_cut(cut: float | str) -> str:
    return cut if isinstance(cut, str) else repr(cut).removesuffix(".0")


def count_digits(cut: float | str) -> float:
    """Count the significant digits of a number, where a final 5 is half a digit, or the parts of a time."""
    if isinstance(cut, str):
        return 1 + sum(len(cut) > length for length in _TIMESTAMP_LENGTHS)
    digits = decimal.Decimal(repr(cut)).normalize().as_tuple().digits
    return len(digits) - 0.5 * (digits[-1] == 5)


def _list_quantile_indexes(row_count: int) -> Vector:
    if not row_count:
        return np.empty(0, np.int64)
    tail = np.geomspace(1, max(1, _TAIL_FRACTION * row_count), _TAIL_QUANTILE_COUNT) - 1
    indexes = np.concatenate([tail, np.linspace(0, row_count - 1, _QUANTILE_COUNT + 1), row_count - 1 - tail])
    return np.unique(indexes.round().astype(np.int64))


def _round_between(low: float, high: float) -> float:
    """Return the number with the fewest digits that is above `low` and at most `high`."""
    if low < 0 <= high:
        return 0.0
    number = decimal.Decimal(repr(high))
    exponent = decimal.Decimal(repr(max(abs(low), abs(high)))).adjusted()
    steps = (decimal.Decimal(unit).scaleb(exponent - shift) for shift in range(17) for unit in (5, 1))
    candidates = (float(math.floor(number / step) * step) for step in steps)
    return next((candidate for candidate in candidates if low < candidate <= high), high)

"""A vectorized map from non-negative integer keys to integer values."""

lazy import numpy as np

from toivonen_sql.utilities.numpy_arrays import Vector, take_values

_MAX_DENSE_KEY_COUNT = 1 << 25


class LookupTable:
    """Maps the ascending `keys` to `values`, and any other key below `key_count` to 0."""

    def __init__(self, keys: Vector, values: Vector, key_count: int) -> None:
        values = values.astype(np.min_scalar_type(values.max(initial=0)))
        self._keys: Vector | None = None
        if key_count <= _MAX_DENSE_KEY_COUNT:
            self._values = np.zeros(key_count, values.dtype)
            self._values[keys] = values
        else:
            self._keys, self._values = (
                np.concatenate([keys, [key_count]]),
                np.append(values, np.zeros(1, values.dtype)),
            )

    def get_values(self, keys: Vector) -> Vector:
        if self._keys is None:
            return take_values(self._values, keys)
        indexes = self._keys.searchsorted(keys)
        return np.asarray(np.where(self._keys.take(indexes) == keys, self._values.take(indexes), 0))

"""Baskets that outlive the call that read them, and the lifetime of their storage."""

import threading
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from toivonen_sql.baskets.dataset import BasketTable
from toivonen_sql.baskets.hierarchy import ProductTable
from toivonen_sql.baskets.metadata import DatasetMetadata
from toivonen_sql.errors import InputError
from toivonen_sql.options import ResourceOptions


@dataclass(frozen=True)
class BasketContents:
    table: BasketTable
    metadata: DatasetMetadata
    # Its labels are final, wherever they came from.
    products: ProductTable
    resources: ResourceOptions
    # The files that an output must not replace, and whether no other file can have been read.
    input_paths: frozenset[Path]
    has_known_inputs: bool


class StoredBaskets:
    """A call only reads the storage, from a session of its own, so no failure of a call can affect it."""

    def __init__(self, contents: BasketContents, storage: ExitStack) -> None:
        self._contents = contents
        self._release_storage = weakref.finalize(self, storage.close)
        self._lock = threading.Lock()
        self._call_count, self._is_closed = 0, False

    def close(self) -> None:
        """Free the temporary storage, once any call that is using it has ended."""
        with self._lock:
            self._is_closed = True
            if not self._call_count:
                self._release_storage()


def get_contents(baskets: StoredBaskets) -> BasketContents:
    return baskets._contents


@contextmanager
def borrow_contents(baskets: StoredBaskets) -> Iterator[BasketContents]:
    """Keep the storage of `baskets` for the duration of the context."""
    with baskets._lock:
        if baskets._is_closed:
            raise InputError("The Baskets is closed. Call read_baskets or load_baskets again.")
        baskets._call_count += 1
    try:
        yield baskets._contents
    finally:
        with baskets._lock:
            baskets._call_count -= 1
            if baskets._is_closed and not baskets._call_count:
                baskets._release_storage()

"""Processes batches on several cores. Arrow and DuckDB release the interpreter lock."""

from collections.abc import Callable, Iterable, Iterator
lazy from concurrent.futures import ThreadPoolExecutor


def map_in_parallel[T, R](function: Callable[[T], R], inputs: Iterable[T], thread_count: int) -> Iterator[R]:
    """Yield the results in input order, with at most `thread_count` + 1 inputs pending."""
    with ThreadPoolExecutor(thread_count, thread_name_prefix="toivonen") as executor:
        yield from executor.map(function, inputs, buffersize=thread_count + 1)

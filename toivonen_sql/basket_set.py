"""The public `Baskets`: a source that is read once, and that every call takes."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import Any, Self, Unpack

lazy import pyarrow as pa

from toivonen_sql.baskets.item_totals import count_item_baskets
from toivonen_sql.baskets.metadata import DatasetMetadata, build_metadata
from toivonen_sql.baskets.partial_sums import sum_by_key
from toivonen_sql.baskets.profile import measure_lengths
from toivonen_sql.baskets.store import BasketStore
from toivonen_sql.database.session import Session, open_session
from toivonen_sql.errors import InputError, suppress_warnings
from toivonen_sql.export import basket_profile
from toivonen_sql.export.basket_file import save_baskets
from toivonen_sql.export.destination import PathLike, collect_input_files, to_path
from toivonen_sql.keywords import ReadBasketsKeywords, ResourceKeywords
from toivonen_sql.parameters import describe_parameters
from toivonen_sql.reading.datasets import get_final_products, open_dataset
from toivonen_sql.reading.saved_baskets import open_saved_baskets
from toivonen_sql.reading.stored_baskets import BasketContents, StoredBaskets, borrow_contents
from toivonen_sql.sources.input_options import InputOptions
from toivonen_sql.utilities.arrow_arrays import Table


class Baskets(StoredBaskets):
    """Baskets that are read and stored in a temporary file. Every call that takes a source takes these.

    In such a call, `where` and `by` refer to the attributes and the basket id. Its items are those of the
    source, without the ancestors that a hierarchy adds. Several threads may use it at once.
    """

    @property
    def basket_count(self) -> int:
        """The number of baskets."""
        return sum(self._contents.table.statistics.segments["basket_count"].to_pylist())

    @property
    def item_count(self) -> int:
        """The number of distinct items."""
        return len(self._products.dictionary.items)

    @property
    def input_options(self) -> InputOptions:
        """The options with which the source was read, including those that were inferred."""
        return self._contents.table.input_options

    @cached_property
    def item_counts(self) -> Table:
        """item, any label, count and support, most frequent first."""
        items = self._products.dictionary.item_rows
        with open_session(self._contents.resources) as session:
            counts = session.fetch_table(
                "0_baskets/item_supports", item_counts=self._item_baskets, basket_count=self.basket_count
            )
        columns = {"item": items["value"].take(counts["item"])}
        if items["label"].null_count < len(items):
            columns["label"] = items["label"].take(counts["item"])
        return pa.table(columns | {"count": counts["count"], "support": counts["support"]})

    @property
    def length_counts(self) -> Table:
        """length and basket_count, by ascending number of distinct items."""
        return self._lengths[0]

    @describe_parameters()
    def save(self, path: PathLike, *, replace: bool = False) -> None:
        """Write one DuckDB file with the tables `baskets` and `items`. Its path is a source for any call."""
        with self._open_products() as (session, _):
            save_baskets(session, self._contents, self._products, self._item_baskets, path, replace=replace)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        return self.basket_count

    def __repr__(self) -> str:
        return "Closed Baskets" if self._is_closed else self._profile.format_text()

    def _repr_html_(self) -> str | None:
        return None if self._is_closed else self._profile.format_html()

    @property
    def _profile(self) -> basket_profile.BasketProfile:
        return basket_profile.BasketProfile(self._contents.metadata, self.item_counts, *self._lengths)

    @cached_property
    def _products(self) -> DatasetMetadata:
        """The metadata without a hierarchy."""
        contents = self._contents
        if contents.products.cells is None:
            return contents.metadata
        with open_session(contents.resources) as session, suppress_warnings():
            metadata = build_metadata(session, contents.table.statistics, self.input_options, None)
            return metadata.with_labels(session, contents.products)

    @cached_property
    def _item_baskets(self) -> Table:
        with self._open_products() as (session, store):
            counts = count_item_baskets(store).select(["item", "occurrence_count"])
            return sum_by_key(session, counts.rename_columns({"occurrence_count": "count"}))

    @cached_property
    def _lengths(self) -> tuple[Table, Table]:
        with self._open_products() as (_, store):
            return measure_lengths(store)

    @contextmanager
    def _open_products(self) -> Iterator[tuple[Session, BasketStore]]:
        with (
            borrow_contents(self) as contents,
            open_session(contents.resources, holds_baskets=True) as session,
        ):
            yield session, contents.table.open_store(session, self._products)


@describe_parameters()
def read_baskets(source: Any = None, **options: Unpack[ReadBasketsKeywords]) -> Baskets:
    """Read a source once, for any number of calls.

        baskets = read_baskets("sales.csv", basket="order_id", item="sku", attributes=["store", "day"])
        mine(baskets, min_support=0.001, where="day < '2026-07-01'", by="store")

    Print the result to see what the baskets look like.
    """
    with ExitStack() as storage:
        if isinstance(source, Baskets):
            # The new baskets may share its file, or on Spark be recomputed from its partitions.
            storage.enter_context(borrow_contents(source))
        with open_dataset(source, options, keep_ids=True) as (session, dataset):
            table = dataset.table.retain(session, storage)
        inputs = collect_input_files({"source": source, **options}, dataset.metadata.input_files)
        contents = BasketContents(
            table,
            dataset.metadata,
            get_final_products(dataset),
            session.resources,
            inputs.paths,
            inputs.is_complete,
        )
        return Baskets(contents, storage.pop_all())


@describe_parameters(path="A file that `Baskets.save` wrote, in this release or an earlier one.")
def load_baskets(path: PathLike, **options: Unpack[ResourceKeywords]) -> Baskets:
    """Open saved baskets. They do not depend on the file afterwards."""
    if not (file := to_path(path)).is_file():
        raise InputError(f"The file {file} does not exist.")
    with open_session() as session:
        if not open_saved_baskets(session, file):
            raise InputError(f"{file} has no saved baskets. Create such a file with Baskets.save.")
    return read_baskets(file, **options)

"""The public calls that start from a source or a saved file.

Each signature lists its options group by group, and `locals()` passes them to the option records.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

lazy import pyarrow as pa

from toivonen_sql.analysis.contrasts import groups as group_comparison
from toivonen_sql.analysis.contrasts import substitutes
from toivonen_sql.analysis.contrasts.substitutes import MAX_PAIRS, SubstituteOptions
from toivonen_sql.baskets.dataset import Dataset
from toivonen_sql.baskets.hierarchy import HierarchySource
from toivonen_sql.baskets.store import BasketStore
from toivonen_sql.database.session import Session
from toivonen_sql.errors import OptionError
from toivonen_sql.export.destination import Destination, InputFiles, PathLike, collect_input_files
from toivonen_sql.export.file_export import write_table
from toivonen_sql.export.formatting import SHOWN_ROWS, show_table
from toivonen_sql.export.serialization import load_result
from toivonen_sql.mining.ingestion import ingest_source, open_source_session
from toivonen_sql.mining.pipeline import mine_dataset
from toivonen_sql.options import (
    MAX_ITEMSETS,
    ItemsetConstraints,
    ResourceOptions,
    SamplingOptions,
    build_options,
)
from toivonen_sql.parameters import (
    Connection,
    Items,
    Names,
    Tracer,
    describe_parameters,
    get_field_descriptions,
)
from toivonen_sql.preview import Preview, estimate_itemsets
from toivonen_sql.result import Result
from toivonen_sql.sources.input_options import Bins, InputOptions


@describe_parameters()
def mine(
    source: Any = None, *,
    query: str | None = None, connection: Connection | None = None, database: PathLike | None = None,
    basket: Names | None = None, item: str | None = None, items: str | None = None,
    item_separator: str | None = None, layout: str | None = None, columns: Names | None = None,
    bins: Bins | None = None, where: str | None = None, by: Names | None = None, label: str | None = None,
    value: Names | None = None, hierarchy: Any = None, levels: Names | None = None, ignore_case: bool = False,
    encoding: str = "utf-8", separator: str | None = None, header: bool | None = None,
    column_names: Names | None = None, skip_rows: int | None = None, skip_footer: int | None = None,
    sheet: str | None = None, null_values: Names | None = None, decimal_separator: str | None = None,
    hierarchy_encoding: str = "utf-8", hierarchy_sheet: str | None = None,
    min_support: float | None = None, min_count: int | None = None, top_k: int | None = None,
    min_length: int = 1, max_length: int | None = None, include: Items = None, exclude: Items = None,
    only: str | None = None, max_itemsets: int = MAX_ITEMSETS,
    memory_limit: str | None = None, threads: int | None = None, progress: bool = True,
    trace: Tracer | None = None, engine: Any = None,
    seed: int = 0, sample_fraction: float | None = None, lowering: float | None = None,
    on_miss: str = "extend",
) -> Result:  # fmt: skip
    """Find every frequent itemset, exactly.

        mine("sales/*.parquet", basket="order_id", item="product", min_support=0.001)

    At least one of `min_support`, `min_count` and `top_k` is required. The last four options control the
    sample, and never change the result. Every failure that a user can cause raises a ToivonenError.
    """
    arguments = locals()
    constraints = build_options(ItemsetConstraints, arguments)
    sampling = build_options(SamplingOptions, arguments)
    if not (min_support or min_count or top_k):
        raise OptionError(
            "One of `min_support`, `min_count` and `top_k` is required. If unsure, start with `top_k`.",
            *("min_support", "min_count", "top_k"),
        )
    with _open_dataset(arguments) as (session, dataset):
        data = mine_dataset(session, dataset, constraints, sampling)
    return Result(data, collect_input_files(arguments, data.input_files))


@describe_parameters(min_support="Also estimate the supports of the itemsets that reach this fraction.")
def preview(
    source: Any = None, *,
    query: str | None = None, connection: Connection | None = None, database: PathLike | None = None,
    basket: Names | None = None, item: str | None = None, items: str | None = None,
    item_separator: str | None = None, layout: str | None = None, columns: Names | None = None,
    bins: Bins | None = None, where: str | None = None, by: Names | None = None, label: str | None = None,
    hierarchy: Any = None, levels: Names | None = None, ignore_case: bool = False,
    encoding: str = "utf-8", separator: str | None = None, header: bool | None = None,
    column_names: Names | None = None, skip_rows: int | None = None, skip_footer: int | None = None,
    sheet: str | None = None, null_values: Names | None = None, decimal_separator: str | None = None,
    hierarchy_encoding: str = "utf-8", hierarchy_sheet: str | None = None,
    min_support: float | None = None, min_length: int = 1, max_length: int | None = None,
    include: Items = None, exclude: Items = None, max_itemsets: int = MAX_ITEMSETS,
    memory_limit: str | None = None, threads: int | None = None, progress: bool = True,
    trace: Tracer | None = None,
    seed: int = 0,
) -> Preview:  # fmt: skip
    """Estimate, from a sample alone, how many itemsets each support threshold would give."""
    arguments = locals()
    input_options = build_options(InputOptions, arguments)
    constraints = build_options(ItemsetConstraints, arguments)
    sampling = build_options(SamplingOptions, arguments)
    hierarchy_source = build_options(HierarchySource, arguments)
    with open_source_session(source, arguments) as (session, source_spec):
        return estimate_itemsets(
            session, source_spec, input_options, hierarchy_source, constraints, sampling.seed
        )


@describe_parameters(
    by="The column whose values define the groups.",
    groups="The two values of `by` to compare, as groups a and b.",
    min_support="The minimum fraction of the baskets of either group.",
    min_count="The minimum number of baskets of either group.",
)
def compare_groups(
    source: Any = None, *, by: Names, groups: Iterable[Any],
    query: str | None = None, connection: Connection | None = None, database: PathLike | None = None,
    basket: Names | None = None, item: str | None = None, items: str | None = None,
    item_separator: str | None = None, layout: str | None = None, columns: Names | None = None,
    bins: Bins | None = None, where: str | None = None, label: str | None = None, hierarchy: Any = None,
    levels: Names | None = None, ignore_case: bool = False,
    encoding: str = "utf-8", separator: str | None = None, header: bool | None = None,
    column_names: Names | None = None, skip_rows: int | None = None, skip_footer: int | None = None,
    sheet: str | None = None, null_values: Names | None = None, decimal_separator: str | None = None,
    hierarchy_encoding: str = "utf-8", hierarchy_sheet: str | None = None,
    min_support: float | None = None, min_count: int | None = None, min_length: int = 1,
    max_length: int | None = None, include: Items = None, exclude: Items = None,
    max_itemsets: int = MAX_ITEMSETS,
    memory_limit: str | None = None, threads: int | None = None, progress: bool = True,
    trace: Tracer | None = None, engine: Any = None,
    seed: int = 0, sample_fraction: float | None = None, lowering: float | None = None,
    on_miss: str = "extend",
) -> pa.Table:  # fmt: skip
    """Count each itemset that is frequent in either of two groups in both, and test the difference.

    The columns are items, count_a, count_b, support_a, support_b, support_ratio, p_value (Fisher's exact
    test, two-sided) and p_adjusted (Benjamini-Hochberg). The lowest p-value is first.
    """
    arguments = locals()
    constraints = build_options(ItemsetConstraints, arguments)
    sampling = build_options(SamplingOptions, arguments)
    if not (min_support or min_count):
        raise OptionError("One of `min_support` and `min_count` is required.", "min_support", "min_count")
    with _open_dataset(arguments) as (session, dataset):
        return group_comparison.compare_groups(session, dataset, constraints, sampling, groups)


@describe_parameters(**get_field_descriptions(SubstituteOptions))
def find_substitutes(
    source: Any = None, *,
    min_expected_count: float = 10, max_lift: float = 0.5, within: str | None = None,
    level: str | None = None, include: Items = None, exclude: Items = None, top: int | None = None,
    max_pairs: int = MAX_PAIRS,
    query: str | None = None, connection: Connection | None = None, database: PathLike | None = None,
    basket: Names | None = None, item: str | None = None, items: str | None = None,
    item_separator: str | None = None, layout: str | None = None, columns: Names | None = None,
    bins: Bins | None = None, where: str | None = None, by: Names | None = None, label: str | None = None,
    hierarchy: Any = None, levels: Names | None = None, ignore_case: bool = False,
    encoding: str = "utf-8", separator: str | None = None, header: bool | None = None,
    column_names: Names | None = None, skip_rows: int | None = None, skip_footer: int | None = None,
    sheet: str | None = None, null_values: Names | None = None, decimal_separator: str | None = None,
    hierarchy_encoding: str = "utf-8", hierarchy_sheet: str | None = None,
    memory_limit: str | None = None, threads: int | None = None, progress: bool = True,
    trace: Tracer | None = None, engine: Any = None,
) -> pa.Table:  # fmt: skip
    """Find pairs of items that occur together less often than independence predicts, or never.

    The columns are items, count, expected_count, lift, p_value (Fisher's exact test, one-sided) and
    p_adjusted (Benjamini-Hochberg). The lowest p-value is first.
    """
    arguments = locals()
    options = build_options(SubstituteOptions, arguments)
    with _open_dataset(arguments) as (session, dataset):
        return substitutes.find_substitutes(session, dataset, options)


@describe_parameters(path="A file that `Result.save` wrote, in this release or an earlier one.")
def load(
    path: PathLike, *,
    memory_limit: str | None = None, threads: int | None = None, progress: bool = True,
    trace: Tracer | None = None,
) -> Result:  # fmt: skip
    """Open a saved result. The resource options apply to everything that the result does."""
    data = load_result(path, build_options(ResourceOptions, locals()))
    # The files that were mined are not stored, and may have moved.
    return Result(data, collect_input_files({"source": path}) | InputFiles(is_complete=False))


@describe_parameters()
def write(
    table: pa.Table, path: Destination, format: str | None = None, *,
    flatten: bool = False, escape_formulas: bool = True, replace: bool = False,
) -> None:  # fmt: skip
    """Write a table that belongs to no result, such as that of `compare_groups`, as `Result.write` does."""
    write_table(
        table,
        path,
        InputFiles(is_complete=False),
        file_format=format,
        flatten=flatten,
        escape_formulas=escape_formulas,
        replace=replace,
    )


@describe_parameters()
def show(table: pa.Table, rows: int | None = SHOWN_ROWS) -> None:
    """Print a table that belongs to no result, such as that of `compare_groups`, as `Result.show` does."""
    show_table(table, {}, rows)


@contextmanager
def _open_dataset(arguments: Mapping[str, Any]) -> Iterator[tuple[Session, Dataset[BasketStore]]]:
    input_options = build_options(InputOptions, arguments)
    with open_source_session(arguments["source"], arguments) as (session, source):
        yield (
            session,
            ingest_source(session, source, input_options, build_options(HierarchySource, arguments)),
        )

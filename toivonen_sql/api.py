"""The public calls that start from a source or a saved file."""

from collections.abc import Iterable
from typing import Any, Unpack

from toivonen_sql.analysis.contrasts import groups as group_comparison
from toivonen_sql.analysis.contrasts import substitutes
from toivonen_sql.analysis.contrasts.groups import GroupOptions
from toivonen_sql.analysis.contrasts.substitutes import SubstituteOptions
from toivonen_sql.analysis.subgroups.options import SubgroupOptions
from toivonen_sql.errors import OptionError
from toivonen_sql.export.destination import Destination, InputFiles, PathLike, collect_input_files
from toivonen_sql.export.file_export import write_table
from toivonen_sql.export.formatting import SHOWN_ROWS, show_table
from toivonen_sql.export.serialization import load_result
from toivonen_sql.keywords import (
    GroupComparisonKeywords,
    MineKeywords,
    PreviewKeywords,
    ResourceKeywords,
    SubgroupKeywords,
    SubstituteKeywords,
)
from toivonen_sql.mining.customers import mine_with_matches
from toivonen_sql.options import (
    ItemsetConstraints,
    ResourceOptions,
    SamplingOptions,
    build_options,
)
from toivonen_sql.parameters import describe_parameters
from toivonen_sql.preview import Preview, estimate_itemsets
from toivonen_sql.reading.datasets import open_dataset, open_source_session
from toivonen_sql.result import Result
from toivonen_sql.utilities.arrow_arrays import Table
lazy from toivonen_sql.analysis.subgroups import covering


@describe_parameters()
def mine(source: Any = None, **options: Unpack[MineKeywords]) -> Result:
    """Find every frequent itemset, exactly.

        mine("sales/*.parquet", basket="order_id", item="product", min_support=0.001)

    At least one of `min_support`, `min_count`, `min_customer_count` and `top_k` is required. `seed`,
    `sample_fraction`, `lowering` and `on_miss` control the sample, and never change the result. Every
    failure that a user can cause raises a ToivonenError.
    """
    constraints = build_options(ItemsetConstraints, options)
    sampling = build_options(SamplingOptions, options)
    if not (
        constraints.min_support
        or constraints.min_count
        or constraints.min_customer_count
        or constraints.top_k
    ):
        raise OptionError(
            "One of `min_support`, `min_count` and `top_k` is required. If unsure, start with `top_k`.",
            *("min_support", "min_count", "top_k"),
        )
    with open_dataset(source, options) as (session, dataset):
        data = mine_with_matches(session, dataset, constraints, sampling)
    return Result(data, collect_input_files({"source": source, **options}, data.input_files))


@describe_parameters(min_support="Also estimate the supports of the itemsets that reach this fraction.")
def preview(source: Any = None, **options: Unpack[PreviewKeywords]) -> Preview:
    """Estimate, from a sample alone, how many itemsets each support threshold would give."""
    constraints = build_options(ItemsetConstraints, options)
    sampling = build_options(SamplingOptions, options)
    with open_source_session(source, options) as (session, source_spec):
        return estimate_itemsets(session, source_spec, options, constraints, sampling.seed)


@describe_parameters(
    GroupOptions,
    by="The column whose values define the groups.",
    groups="The two values of `by` to compare, as groups a and b.",
    min_support="The minimum fraction of the baskets of either group.",
    min_count="The minimum number of baskets of either group.",
)
def compare_groups(
    source: Any = None, *, groups: Iterable[Any], **options: Unpack[GroupComparisonKeywords]
) -> Table:
    """Count each itemset that is frequent in either of two groups in both, and test the difference.

    The columns are items, count_a, count_b, support_a, support_b, support_ratio, p_value (Fisher's exact
    test, two-sided) and p_adjusted (Benjamini-Hochberg). The lowest p-value is first.
    """
    constraints = build_options(ItemsetConstraints, options)
    sampling = build_options(SamplingOptions, options)
    if not (constraints.min_support or constraints.min_count):
        raise OptionError("One of `min_support` and `min_count` is required.", "min_support", "min_count")
    group_options = build_options(GroupOptions, options)
    if options.get("by") is None:
        raise OptionError("`by` is required: the column whose values define the groups.", "by")
    with open_dataset(source, options) as (session, dataset):
        return group_comparison.compare_groups(session, dataset, constraints, sampling, groups, group_options)


@describe_parameters(SubstituteOptions)
def find_substitutes(source: Any = None, **options: Unpack[SubstituteKeywords]) -> Table:
    """Find pairs of items that occur together less often than independence predicts, or never.

    The columns are items, count, expected_count, lift, p_value (Fisher's exact test, one-sided) and
    p_adjusted (Benjamini-Hochberg). The lowest p-value is first.
    """
    substitute_options = build_options(SubstituteOptions, options)
    with open_dataset(source, options) as (session, dataset):
        return substitutes.find_substitutes(session, dataset, substitute_options)


@describe_parameters(SubgroupOptions, columns="The columns to search. By default, all that `target` omits.")
def find_subgroups(source: Any = None, **options: Unpack[SubgroupKeywords]) -> Table:
    """Explain a condition by a few subgroups of the rows, such as payload_kb>=250 or coupon=NULL.

        find_subgroups("requests.csv", target="status >= 500")

    The source is a table of attributes, or baskets whose attributes `target` reads. Each subgroup is
    significant among the rows that the earlier ones leave, and among all rows. The columns are items, count,
    target_count, confidence, lift, p_adjusted (Fisher's exact test, one-sided, with Bonferroni's correction
    for the whole search), new_target_count and cumulative_coverage.
    """
    subgroup_options = build_options(SubgroupOptions, options)
    with open_source_session(source, options) as (session, source_spec):
        return covering.find_subgroups(session, source_spec, options, subgroup_options)


@describe_parameters(path="A file that `Result.save` wrote, in this release or an earlier one.")
def load(path: PathLike, **options: Unpack[ResourceKeywords]) -> Result:
    """Open a saved result. The resource options apply to everything that the result does."""
    data = load_result(path, build_options(ResourceOptions, options))
    # The files that were mined are not stored, and may have moved.
    return Result(data, collect_input_files({"source": path}) | InputFiles(is_complete=False))


@describe_parameters()
def write(
    table: Table, path: Destination, format: str | None = None, *,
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
def show(table: Table, rows: int | None = SHOWN_ROWS) -> None:
    """Print a table that belongs to no result, such as that of `compare_groups`, as `Result.show` does."""
    show_table(table, {}, rows)

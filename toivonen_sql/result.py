"""The public interface of a result. Each method delegates to a module of analysis/ or export/."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Unpack

from toivonen_sql.analysis import itemsets
from toivonen_sql.analysis.association_rules import rules
from toivonen_sql.analysis.association_rules.options import RecommendationOptions, RuleOptions
from toivonen_sql.analysis.recommending import evaluation, recommendations
from toivonen_sql.analysis.recommending.evaluation import Evaluation
from toivonen_sql.analysis.recounting import scoring, verification
from toivonen_sql.analysis.recounting.verification import Verification
from toivonen_sql.errors import OptionError, import_optional_module
from toivonen_sql.export import formatting, serialization, table_export
from toivonen_sql.export.destination import Destination, InputFiles, PathLike, collect_input_files
from toivonen_sql.export.file_export import write_table, write_text
from toivonen_sql.export.formatting import SHOWN_ROWS
from toivonen_sql.keywords import (
    Fraction,
    Items,
    MatchKeywords,
    Names,
    ReadKeywords,
    RecommendAllKeywords,
    RecommendationKeywords,
    RuleFilterKeywords,
    RuleKeywords,
    ScoreKeywords,
    VerifyKeywords,
)
from toivonen_sql.mining.result_data import LABEL_COLUMNS, ResultData
from toivonen_sql.mining.statistics import Report
from toivonen_sql.options import ResourceOptions, build_options, get_field_names, to_tuple
from toivonen_sql.parameters import describe_parameters
from toivonen_sql.sources import Source
from toivonen_sql.sources.formats.duckdb_relations import Connection
from toivonen_sql.sources.input_options import InputOptions
from toivonen_sql.utilities.arrow_arrays import Table
lazy from toivonen_sql.analysis.contrasts.comparison import compare_rules
lazy from toivonen_sql.analysis.recommending.recommender import Recommender
lazy from toivonen_sql.analysis.recounting.negative_border import list_candidates
lazy from toivonen_sql.analysis.recounting.verification_sql import build_verification_sql
lazy from toivonen_sql.analysis.summary import format_summary
lazy from toivonen_sql.export.html_report import charts, render

_SEGMENT_DESCRIPTION = "If the result was mined with `by`: a value for each of those columns."


class Result:
    """The frequent itemsets of a set of baskets, and the evidence that none is missing.

    A method that takes a `source` reads it with the options of the mined source. Its signature shows
    their defaults as `...`. Pass an option to change it, or None to unset it: `where=None` drops the
    condition.

    Attributes:
        itemsets: An Arrow table of any `by` columns, items, length, count and support, by
            descending count, then length, then items.
    """

    def __init__(self, data: ResultData, inputs: InputFiles | None = None) -> None:
        self._data = data
        self._inputs = inputs or InputFiles(frozenset(data.input_files))
        self._recommender = Recommender(data)
        self.itemsets: Table = itemsets.list_itemsets(data)

    @property
    def report(self) -> Report:
        """The statistics of the mining run."""
        return self._data.statistics

    @property
    def input_options(self) -> InputOptions:
        """The options with which the source was read, including those that were inferred."""
        return self._data.input_options

    @property
    def segments(self) -> Table:
        """Each value of the `by` columns, with its number of baskets and its min_count."""
        return itemsets.list_segments(self._data)

    @property
    def item_values(self) -> Table | None:
        """Each item's total_value, and its mean_value per basket that contains it. None without `value`."""
        if (values := self._data.dictionary.item_values) is None:
            return None
        items = self._data.dictionary.items["value"].take(values["item"])
        return self._data.prepend_segment_keys(
            values.set_column(values.column_names.index("item"), "item", items)
        )

    @cached_property
    def labels(self) -> dict[Any, str]:
        """Each item's most frequent name in the `label` column."""
        return itemsets.get_labels(self._data)

    @property
    def summary(self) -> str:
        """The size of the result, its threshold and why it is complete."""
        return format_summary(self._data, len(self))

    def candidates(self) -> Table:
        """Return the final candidates: items, is_border, and count, which is null where a bound sufficed."""
        return list_candidates(self._data)

    def closed(self) -> Table:
        """Return the itemsets that have no superset with the same count."""
        return itemsets.list_condensed_itemsets(self._data, "closed")

    def maximal(self) -> Table:
        """Return the itemsets that have no frequent superset."""
        return itemsets.list_condensed_itemsets(self._data, "maximal")

    def generators(self) -> Table:
        """Return the itemsets that have no subset with the same count."""
        return itemsets.list_condensed_itemsets(self._data, "generators")

    @describe_parameters()
    def rules(self, min_confidence: Fraction | None = None, **options: Unpack[RuleFilterKeywords]) -> Table:
        """Return every association rule that passes the filters, with all its measures."""
        rule_options = build_options(RuleOptions, {"min_confidence": min_confidence, **options})
        return rules.list_rules(self._data, rule_options)

    @describe_parameters(
        RecommendationOptions, basket="The items of one basket.", segment=_SEGMENT_DESCRIPTION
    )
    def recommend(
        self, basket: Items, n: int = 5, *, segment: Any = None, **options: Unpack[RecommendationKeywords]
    ) -> Table:
        """Return the `n` best items to add to `basket`, each with its rule."""
        return self._recommender.recommend(basket, segment, *_build_recommendation_options(n, options))

    @describe_parameters(RecommendationOptions)
    def recommend_all(self, source: Any = None, n: int = 5, **options: Unpack[RecommendAllKeywords]) -> Table:
        """Return the `n` best items to add to each basket of `source`."""
        return recommendations.recommend_all(
            self._data,
            source,
            self._select_source_options(source, options),
            *_build_recommendation_options(n, options),
        )

    @describe_parameters(RecommendationOptions, seed="The seed that chooses the hidden items.")
    def evaluate_recommendations(
        self, source: Any = None, n: int = 10, *, seed: int = 0, **options: Unpack[RecommendAllKeywords]
    ) -> Evaluation:
        """Hide one item of each basket of `source`, and measure how often the `n` best items include it."""
        return evaluation.evaluate_recommendations(
            self._data,
            source,
            self._select_source_options(source, options),
            *_build_recommendation_options(n, options),
            seed,
        )

    @describe_parameters(items="The items that a basket must contain.")
    def baskets(self, items: Items, source: Any = None, **options: Unpack[MatchKeywords]) -> Table:
        """Return the id, or else the number, of each basket of `source` that contains all `items`."""
        return scoring.find_baskets(self._data, items, source, self._select_source_options(source, options))

    @describe_parameters()
    def score(self, source: Any = None, **options: Unpack[ScoreKeywords]) -> Result:
        """Count the same itemsets, and so the same rules, in `source`, whether frequent there or not."""
        data = scoring.score(self._data, source, self._select_source_options(source, options))
        return Result(data, self._inputs | InputFiles(frozenset(data.input_files), is_complete=True))

    @describe_parameters(new="Any other result: mined, loaded, or returned by `score`.")
    def compare(self, new: Result, **options: Unpack[RuleKeywords]) -> Table:
        """Return the rules of this result and of `new`, with their measures in both, or null if unknown.

        The column status is added, removed or kept, by whether the rule passes the filters in each.
        If `new` is a score of this result, the rows are this result's rules.
        """
        rule_options = build_options(RuleOptions, options)
        if not isinstance(new, Result):
            raise OptionError(f"`new` must be a result of `mine`, `load` or `score`, got {new!r:.80}.", "new")
        self._inputs |= new._inputs
        return compare_rules(self._data, new._data, rule_options, has_sort_by="sort_by" in options)

    @describe_parameters()
    def verify(self, source: Any = None, **options: Unpack[VerifyKeywords]) -> Verification:
        """Count the itemsets and their negative border in `source`, to check that the result still holds."""
        return verification.verify(self._data, source, self._select_source_options(source, options))

    @describe_parameters(source="A table's name, or the path of Parquet, plain CSV or saved baskets.")
    def verify_sql(self, source: Any = None, **options: Unpack[ReadKeywords]) -> str:
        """Return the check of `verify` as one SQL query, which has no rows if the result still holds."""
        return build_verification_sql(self._data, source, self._select_source_options(source, options))

    @describe_parameters()
    def with_labels(self, table: Table) -> Table:
        """Return `table` with a column of labels after each column of items."""
        formatting.validate_table(table)
        is_labelled = any(LABEL_COLUMNS.get(name) in table.column_names for name in table.column_names)
        return table if is_labelled else itemsets.add_label_columns(self._data, table)

    @describe_parameters(measures="Measures of rules to print besides count, support, confidence and lift.")
    def show(
        self, table: Table | None = None, rows: int | None = SHOWN_ROWS, *, measures: Names = ()
    ) -> None:
        """Print `table`, by default `itemsets`, with labels, in a terminal or a notebook."""
        formatting.show_table(
            self.itemsets if table is None else table, self.labels, rows, to_tuple(measures)
        )

    @describe_parameters()
    def write(
        self, table: Table, path: Destination, format: str | None = None, *,
        flatten: bool = False, escape_formulas: bool = True, replace: bool = False,
    ) -> None:  # fmt: skip
        """Write `table`, with its labels, as CSV, TSV, JSON, JSON Lines, Parquet or an Excel workbook."""
        write_table(
            self.with_labels(table),
            path,
            self._inputs,
            file_format=format,
            flatten=flatten,
            escape_formulas=escape_formulas,
            replace=replace,
            resources=self._data.resources,
            labels=self.labels,
        )

    @describe_parameters()
    def save(self, path: PathLike, *, replace: bool = False) -> None:
        """Write the result as a DuckDB file, which `toivonen_sql.load` and any DuckDB client can open."""
        serialization.save_result(self._data, path, self._inputs, replace=replace)

    @describe_parameters(
        connection="The DuckDB connection to write to.",
        prefix="The start of both table names, after any schema, such as marts.sales.",
        replace="Replace tables of the same names.",
    )
    def to_tables(
        self, connection: Connection, prefix: str, *, replace: bool = False, **options: Unpack[RuleKeywords]
    ) -> None:
        """Write the tables PREFIX_itemsets and PREFIX_rules, both or neither, with their labels."""
        rule_options = build_options(RuleOptions, options)

        def build_tables() -> tuple[Table, Table]:
            return self.with_labels(self.itemsets), self.with_labels(
                rules.list_rules(self._data, rule_options)
            )

        table_export.write_tables(
            connection, prefix, table_export.RESULT_TABLE_SUFFIXES, build_tables, replace=replace
        )

    @describe_parameters()
    def to_html(self, path: PathLike, *, replace: bool = False, **options: Unpack[RuleKeywords]) -> None:
        """Write a self-contained HTML report of the rules."""
        rule_options = build_options(RuleOptions, options)
        write_text(render.render_report(self._data, rule_options), path, self._inputs, replace=replace)

    @describe_parameters(segment=f"{_SEGMENT_DESCRIPTION} The largest segment by default.")
    def charts(self, *, segment: Any = None, **options: Unpack[RuleKeywords]) -> dict[str, Any]:
        """Return the Plotly figures of the HTML report, under the keys items, rules and network."""
        rule_options = build_options(RuleOptions, options)
        return charts.build_figures(self._data, rule_options, segment)

    def to_pandas(self) -> Any:
        """Return `itemsets` as a pandas DataFrame."""
        import_optional_module("pandas", extra="pandas")
        return self.itemsets.to_pandas()

    def to_polars(self) -> Any:
        """Return `itemsets` as a Polars DataFrame."""
        return import_optional_module("polars", extra="polars").from_arrow(self.itemsets)

    def to_mlxtend(self) -> Any:
        """Return the input of mlxtend's association_rules. It has every subset, whatever `min_length` was."""
        return itemsets.build_mlxtend_frame(self._data)

    def __len__(self) -> int:
        return len(self.itemsets)

    def __repr__(self) -> str:
        return formatting.format_text(self.itemsets, self.labels) + self.summary

    def _repr_html_(self) -> str:
        return formatting.format_html(self.itemsets, self.labels, self.summary)

    def _select_source_options(self, source: Any, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Return the `arguments` that locate a source or change how it is read, and protect its files."""
        names = get_field_names(Source, InputOptions, ResourceOptions)
        options = {"source": source} | {name: arguments[name] for name in names if name in arguments}
        self._inputs |= collect_input_files(options)
        return options


def _build_recommendation_options(
    n: int, options: Mapping[str, Any]
) -> tuple[RecommendationOptions, RuleOptions]:
    return build_options(RecommendationOptions, {"n": n, **options}), build_options(RuleOptions, options)

"""Selects the segments and rules of a report, and counts those that it omits."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from toivonen_sql.analysis.association_rules.options import RuleOptions
from toivonen_sql.analysis.association_rules.rules import create_ranked_rules
from toivonen_sql.analysis.itemsets import get_labels
from toivonen_sql.database.session import open_session
from toivonen_sql.errors import ExplosionError
from toivonen_sql.export.formatting import build_display_names, format_number
from toivonen_sql.mining.result_data import ResultData

_MAX_SEGMENTS = 200
_MAX_RULES_PER_SEGMENT = 6_000
_MAX_RULES_PER_REPORT = 30_000
# Besides lift.
_RANKING_MEASURES = ("confidence", "support", "incremental_value")
_MEASURES = (
    *("confidence", "lift", "support", "count", "customer_count", "consequent_support"),
    *("matched_value", "incremental_value"),
)


@dataclass(frozen=True)
class ReportRule:
    # Item ids.
    antecedent: list[int]
    consequent: list[int]
    # In a scored result, a measure is None if no basket contains the antecedent.
    measures: dict[str, float | None]
    # The same measures as the command prints them. The page rounds nothing itself.
    texts: dict[str, str]


@dataclass
class ReportSegment:
    name: str
    basket_count: int
    min_count: int
    itemset_count: int = 0
    max_length: int = 0
    # These two include the rules that the report omits.
    rule_count: int = 0
    rule_items: list[int] = field(default_factory=list)
    # Most frequent first.
    item_counts: dict[int, int] = field(default_factory=dict)
    # Highest lift first.
    rules: list[ReportRule] = field(default_factory=list)


@dataclass(frozen=True)
class ReportData:
    # Largest first.
    segments: list[ReportSegment]
    # By item id: the item as text, and the name to display.
    item_values: dict[int, str]
    item_names: dict[int, str]
    measures: list[str]
    # In all segments.
    rule_count: int
    # Whether `max_rules` was exceeded, so that only the rules with one consequent item were computed.
    is_consequent_limited: bool


def format_segment_name(keys: Iterable[Any]) -> str:
    return ", ".join("(none)" if key is None else str(key) for key in keys)


def list_segments(data: ResultData) -> dict[int, ReportSegment]:
    """Return all segments by id, largest first, with unique names and without their rules."""
    segments, name_counts = {}, Counter[str]()
    for segment_id, row in enumerate(data.dictionary.segments.to_pylist()):
        name = format_segment_name(row[f"by_{index}"] for index in range(len(data.input_options.by)))
        name_counts[name] += 1
        suffix = f" ({name_counts[name]})" if name_counts[name] > 1 else ""
        segments[segment_id] = ReportSegment(name + suffix, row["basket_count"], row["min_count"])
    return dict(sorted(segments.items(), key=lambda entry: -entry[1].basket_count)) or {
        0: ReportSegment("", basket_count=0, min_count=1)
    }


def collect_report_data(
    data: ResultData, options: RuleOptions, segments: dict[int, ReportSegment]
) -> ReportData:
    """Fill the first of `segments` with their items and rules, up to the limits of a report."""
    segments = dict(list(segments.items())[:_MAX_SEGMENTS])
    try:
        return _fill_segments(data, options, segments)
    except ExplosionError:
        if options.max_consequent == 1:
            raise
    report = _fill_segments(data, replace(options, max_consequent=1), segments)
    return replace(report, is_consequent_limited=True)


def _fill_segments(data: ResultData, options: RuleOptions, segments: dict[int, ReportSegment]) -> ReportData:
    with open_session(data.resources) as session:
        rules_table = create_ranked_rules(session, data, options)
        columns = session.connection.table(rules_table).columns
        rule_count = session.count_rows(rules_table)
        summaries = session.fetch_rows(
            "html_report/segment_summaries",
            rules=rules_table,
            itemsets=data.itemset_rows,
            segments=list(segments),
        )
        rules = session.fetch_table(
            "html_report/selected_rules",
            rules=rules_table,
            itemsets=data.itemset_rows,
            segments=list(segments),
            ranking_measures=[name for name in _RANKING_MEASURES if name in columns],
            max_rules_per_segment=_MAX_RULES_PER_SEGMENT,
            max_rules_per_report=_MAX_RULES_PER_REPORT,
        )

    for segment_id, itemset_count, max_length, segment_rule_count, rule_items, item_counts in summaries:
        segment = segments[segment_id]
        segment.itemset_count, segment.max_length = itemset_count, max_length
        segment.rule_count, segment.rule_items = segment_rule_count, sorted(rule_items)
        segment.item_counts = dict(item_counts)

    measures = [name for name in _MEASURES if name in columns]
    for segment_id, antecedent, consequent, values in zip(
        rules["segment"].to_pylist(),
        data.itemsets["items"].take(rules["antecedent"]).to_pylist(),
        data.itemsets["items"].take(rules["consequent"]).to_pylist(),
        rules.select(measures).to_pylist(),
        strict=True,
    ):
        texts = {
            name: "n/a" if value is None else format_number(name, value) for name, value in values.items()
        }
        segments[segment_id].rules.append(ReportRule(antecedent, consequent, values, texts))

    item_ids = sorted({*segment.item_counts for segment in segments.values()})
    item_values, item_names = _get_item_texts(data, item_ids)
    return ReportData(
        list(segments.values()), item_values, item_names, measures, rule_count, is_consequent_limited=False
    )


def _get_item_texts(data: ResultData, item_ids: list[int]) -> tuple[dict[int, str], dict[int, str]]:
    values = data.dictionary.items["value"].to_pylist()
    names = build_display_names(get_labels(data))
    return (
        {item_id: str(values[item_id]) for item_id in item_ids},
        {item_id: names.get(values[item_id], str(values[item_id])) for item_id in item_ids},
    )

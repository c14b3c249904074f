"""Applies `having`, `sort_by`, `top` and `max_rules` to a table of rules with their measures."""

import re

lazy import duckdb
lazy import pyarrow as pa

from toivonen_sql.analysis.association_rules.limits import fetch_rule_limits
from toivonen_sql.analysis.association_rules.options import SIDES, RuleOptions
from toivonen_sql.analysis.association_rules.rule_itemsets import RULE_ITEMSETS
from toivonen_sql.analysis.itemsets import add_label_columns
from toivonen_sql.database.failures import reraise_system_failure
from toivonen_sql.database.session import Session
from toivonen_sql.errors import OptionError, summarize_error
from toivonen_sql.mining.result_data import ResultData
from toivonen_sql.utilities.arrow_arrays import add_row_index

_STRING_LITERAL = re.compile(r"'((?:[^']|'')*)'")
# The columns that exist only under an option.
_REQUIRED_OPTIONS = frozendict(
    customer_count="customer",
    consequent_value="value",
    matched_value="value",
    incremental_value="value",
    improvement="min_improvement",
    p_value="p_values",
    p_adjusted="correction",
)


def create_sorted_rules(session: Session, data: ResultData, rules: str, options: RuleOptions) -> str:
    """Create a sorted view of the selected rows of the table `rules`, and return its name."""
    measures = [name for name in session.connection.table(rules).columns if name not in ("segment", *SIDES)]
    if options.sort_by not in measures:
        raise _build_column_error(
            "sort_by", f"is not a measure of these rules, got {options.sort_by!r}", options.sort_by, measures
        )
    if options.having:
        rules = _create_rules_having(session, data, rules, options.having, measures)
    direction = "ASC" if options.sort_by.endswith(("p_value", "p_adjusted")) else "DESC"
    # At equal confidence, lift falls as the consequent's count rises. The integer is a shorter sort key.
    lift_key = "consequent_count ASC" if "consequent_count" in measures else "lift DESC"
    sort_keys = dict.fromkeys(
        [f"{options.sort_by} {direction}", "confidence DESC", lift_key, "count DESC", *SIDES]
    )
    session.create_view(
        "sorted_rules",
        "rules/sorted_rules",
        rules=rules,
        itemsets=RULE_ITEMSETS,
        sort_keys=list(sort_keys),
        has_segments=bool(data.input_options.by),
        top=options.top,
        top_per=options.top_per,
    )
    # Only under `top` does the second count differ, and cost a sort.
    if session.count_rows(rules) > options.max_rules:
        rule_count = session.count_rows("sorted_rules" if options.top else rules)
        if rule_count > options.max_rules:
            raise fetch_rule_limits(session, options).build_error(f"There are {rule_count:,} rules")
    return "sorted_rules"


def attach_ranking_options(rules: pa.Table, options: RuleOptions) -> pa.Table:
    """Record `sort_by` and `top_per` in the schema of `rules`. The layout of a workbook depends on them."""
    return rules.replace_schema_metadata({"sort_by": options.sort_by, "top_per": options.top_per or ""})


def get_ranking_option(schema: pa.Schema, name: str) -> str:
    """Return the value that `attach_ranking_options` recorded for the option `name`, or an empty string."""
    return str((schema.metadata or {}).get(name.encode(), b"").decode(errors="replace"))


def _create_rules_having(
    session: Session, data: ResultData, rules: str, having: str, measures: list[str]
) -> str:
    # The columns determine which `by` columns are renamed, as they do in the output.
    segment_ids = pa.arange(0, len(data.dictionary.segments))
    segment_keys = data.prepend_segment_keys(
        pa.table(dict.fromkeys(["segment", *SIDES, *measures], segment_ids))
    )
    itemset_values = add_label_columns(data, pa.table({"items": data.itemset_values}))
    if has_labels := "labels" in itemset_values.column_names:
        _reject_label_literals(data, having)
    try:
        # Parsing first rejects anything but one expression.
        duckdb.SQLExpression(having)
        session.create_table(
            "rules_having",
            "rules/rules_having",
            rules=rules,
            condition=having,
            has_labels=has_labels,
            itemset_values=add_row_index(itemset_values, "itemset_index"),
            segment_keys=add_row_index(segment_keys, "segment_index").drop_columns([*SIDES, *measures]),
        )
    except (duckdb.Error, UnicodeError, TypeError) as error:
        reraise_system_failure(error)
        cause = summarize_error(error).partition(" Candidate bindings")[0].rstrip(".!")
        problem = f"must be a SQL condition on the output columns, got {having!r} ({cause})"
        raise _build_column_error("having", problem, cause, segment_keys.column_names) from error
    return "rules_having"


def _reject_label_literals(data: ResultData, having: str) -> None:
    """Raise an OptionError if `having` can only be comparing a label with items, which never matches."""
    if "_labels" in having.lower():
        return
    dictionary = data.dictionary
    literals = {text.replace("''", "'") for text in _STRING_LITERAL.findall(having)}
    labels = literals.intersection(dictionary.items["label"].to_pylist())
    for column in (dictionary.items["value"], *dictionary.segments.columns) if labels else ():
        labels -= set(map(str, column.to_pylist()))
    if labels:
        raise OptionError(
            f"`having` has the label {min(labels)!r}, but antecedent and consequent list the items' values. "
            "Compare it with antecedent_labels or consequent_labels.",
            "having",
        )


def _build_column_error(parameter: str, problem: str, cause: str, columns: list[str]) -> OptionError:
    """Return an error that lists `columns`, or the option that adds the column that `cause` names."""
    for column, option in _REQUIRED_OPTIONS.items():
        if column in cause and column not in columns:
            if option == "value" and "consequent_value" in columns:
                advice = "The result was saved in a format without that column. Mine or score it again."
                return OptionError(f"`{parameter}` {problem}. {advice}", parameter)
            advice = " Mine or score again with it." if option in ("customer", "value") else ""
            return OptionError(
                f"`{parameter}` {problem}. That column requires `{option}`.{advice}", parameter, option
            )
    return OptionError(f"`{parameter}` {problem}. The columns are {', '.join(columns)}.", parameter)

"""Compares the rules of two results."""

import sys
from dataclasses import replace

lazy import pyarrow as pa

from toivonen_sql.analysis.association_rules.correction import correct_rule_p_values
from toivonen_sql.analysis.association_rules.options import MEASURES, RuleOptions
from toivonen_sql.analysis.association_rules.ranking import create_sorted_rules
from toivonen_sql.analysis.association_rules.rule_itemsets import RULE_ITEMSETS, create_rule_itemsets
from toivonen_sql.analysis.association_rules.rules import create_measured_rules, select_rules
from toivonen_sql.analysis.contrasts.alignment import align_results
from toivonen_sql.analysis.itemsets import add_label_columns
from toivonen_sql.analysis.statistics.significance import ContingencyColumns, add_p_values
from toivonen_sql.database.session import Session, open_session
from toivonen_sql.errors import OptionError
from toivonen_sql.mining.result_data import ResultData

_COMPARED_MEASURES = ("count", "support", "confidence", "lift")
# The antecedent's baskets, by source and by whether they contain the consequent.
_CHANGE_TEST_COLUMNS = ContingencyColumns(
    row_total="antecedent_count", column_total="pooled_count", total="pooled_antecedent_count"
)
# These are listed for the new result too, if it has them.
_OPTIONAL_MEASURES = ("customer_count", "incremental_value")
_DEFAULT_SORT_KEY = "priority"


def compare_rules(old: ResultData, new: ResultData, options: RuleOptions, *, has_sort_by: bool) -> pa.Table:
    """Return the rules that pass the filters in either result, with their measures in both.

    The p-value options apply to the change of confidence. Without `sort_by`, kept rules are last. If `new`
    is a score of `old`, the rows are the rules of `old`, in their order.
    """
    old.require_all_itemsets("compare")
    new.require_all_itemsets("compare")
    if options.sort_by in ("p_value", "p_adjusted"):
        raise OptionError(
            f"A comparison tests the change of confidence: `sort_by` must be 'change_{options.sort_by}', "
            f"got {options.sort_by!r}.",
            "sort_by",
        )
    is_score = new.statistics.is_score and new.itemset_values.equals(old.itemset_values)
    has_priority = not (is_score or has_sort_by)
    with open_session(old.resources) as session:
        results = align_results(session, old, new)
        merged = results.merged
        filters = replace(options, p_values=False, max_p_value=None, correction=None)
        is_old_filtered = _create_result_rules(session, "old_rules", results.old, filters)
        is_new_filtered = _create_result_rules(session, "new_rules", results.new, filters)
        applies_having_to_each = is_old_filtered and is_new_filtered

        new_columns = session.connection.table("new_rules").columns
        new_measures = [name for name in _OPTIONAL_MEASURES if name in new_columns]
        create_rule_itemsets(session, merged, options)
        session.create_table(
            "paired_rules",
            "comparison/paired_rules",
            itemsets=RULE_ITEMSETS,
            has_added_rules=not is_score,
            applies_having=applies_having_to_each,
            old_complete_length=_get_complete_length(old),
            new_complete_length=_get_complete_length(new),
            new_measures=new_measures,
        )
        session.create_table("tested_rules", "comparison/tested_rules")
        add_p_values(session, "tested_rules", "two-sided", _CHANGE_TEST_COLUMNS)
        # An item that is frequent in one result by chance is rarer in the other, which is what is tested.
        correct_rule_p_values(session, "tested_rules", merged, options, counts_all_items=True)
        session.create_table(
            "compared_rules",
            "comparison/compared_rules",
            is_adjusted=bool(options.correction),
            has_priority=has_priority,
            has_unknown_counts=not is_score,
            new_measures=new_measures,
            max_p_value=options.max_p_value,
        )
        selection = replace(
            options,
            having=None if applies_having_to_each else options.having,
            sort_by=_DEFAULT_SORT_KEY if has_priority else options.sort_by,
        )
        table = select_rules(session, merged, "compared_rules", selection)
    # The other measures of `old` are there for `having` and `sort_by`.
    unused_names = {*MEASURES, _DEFAULT_SORT_KEY} - {*_COMPARED_MEASURES, options.sort_by}
    table = table.drop_columns([name for name in table.column_names if name in unused_names])
    # Neither result has the labels of all the items of both.
    return table if is_score else add_label_columns(merged, table)


def _get_complete_length(data: ResultData) -> int:
    """Return the length up to which an itemset that `data` lacks is certain to be below its min_count."""
    constraints = data.constraints
    if (
        data.statistics.is_score
        or constraints.include
        or constraints.exclude
        or constraints.min_customer_count
    ):
        return 0
    return constraints.max_length or sys.maxsize


def _create_result_rules(session: Session, table: str, data: ResultData, filters: RuleOptions) -> bool:
    """Create `table` with the rules of `data`, and return whether `having` could be evaluated on them."""
    rules, selected_rules = create_measured_rules(session, data, filters), None
    if filters.having:
        try:
            only_having = RuleOptions(having=filters.having, max_rules=sys.maxsize)
            selected_rules = create_sorted_rules(session, data, rules, only_having)
        except OptionError:
            # It names a column of the comparison, or is invalid, which is reported there.
            selected_rules = None
    session.create_table(table, "comparison/result_rules", rules=rules, selected_rules=selected_rules)
    return selected_rules is not None

"""Compares the rules of a result with the same rules in a scored result."""

from dataclasses import replace

lazy import pyarrow as pa

from toivonen_sql.analysis.association_rules.correction import correct_rule_p_values
from toivonen_sql.analysis.association_rules.options import MEASURES, RuleOptions
from toivonen_sql.analysis.association_rules.rule_itemsets import RULE_ITEMSETS
from toivonen_sql.analysis.association_rules.rules import create_measured_rules, select_rules
from toivonen_sql.analysis.statistics.significance import ContingencyColumns, add_p_values
from toivonen_sql.database.session import open_session
from toivonen_sql.errors import OptionError
from toivonen_sql.mining.result_data import ResultData

_COMPARED_MEASURES = ("count", "support", "confidence", "lift")
# The antecedent's baskets, by source and by whether they contain the consequent.
_CHANGE_TEST_COLUMNS = ContingencyColumns(
    row_total="antecedent_count", column_total="pooled_count", total="pooled_antecedent_count"
)


def compare_rules(data: ResultData, scored_data: ResultData, options: RuleOptions) -> pa.Table:
    """Return the rules of `data` beside their measures in `scored_data`.

    The p-value options apply to the change of confidence, and the other filters to the rules of `data`.
    """
    data.require_all_itemsets("compare")
    if not (scored_data.statistics.is_score and scored_data.itemset_values.equals(data.itemset_values)):
        raise OptionError(
            "`scored` must come from this result's `score`: result.compare(result.score(source)).", "scored"
        )
    if options.sort_by in ("p_value", "p_adjusted"):
        raise OptionError(
            f"A comparison tests the change of confidence: `sort_by` must be 'change_{options.sort_by}', "
            f"got {options.sort_by!r}.",
            "sort_by",
        )
    with open_session(data.resources) as session:
        rule_filters = replace(options, p_values=False, max_p_value=None, correction=None)
        rules = create_measured_rules(session, data, rule_filters)
        session.create_table(
            "recounted_rules",
            "comparison/recounted_rules",
            rules=rules,
            itemsets=RULE_ITEMSETS,
            scored_counts=scored_data.itemset_rows,
            scored_segments=scored_data.dictionary.segment_rows,
        )
        add_p_values(session, "recounted_rules", "two-sided", _CHANGE_TEST_COLUMNS)
        # An item that is frequent in `data` by chance is rarer in `scored_data`, which is what is tested.
        correct_rule_p_values(session, "recounted_rules", data, options, counts_all_items=True)
        session.create_table(
            "compared_rules",
            "comparison/compared_rules",
            rules=rules,
            is_adjusted=bool(options.correction),
            max_p_value=options.max_p_value,
        )
        table = select_rules(session, data, "compared_rules", options)
    # The other measures of `data` are there for `having` and `sort_by`.
    unused_measures = set(MEASURES) - {*_COMPARED_MEASURES, options.sort_by}
    return table.drop_columns([name for name in table.column_names if name in unused_measures])

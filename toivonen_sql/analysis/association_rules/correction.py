"""Corrects the p-values of rules for the search that found them."""

from toivonen_sql.analysis.association_rules.options import RuleOptions
from toivonen_sql.analysis.association_rules.rule_itemsets import ITEM_FILTERS, RULE_ITEMSETS
from toivonen_sql.analysis.statistics.search_space import ItemCounts, build_rule_space
from toivonen_sql.analysis.statistics.significance import add_adjusted_p_values
from toivonen_sql.database.session import Session
from toivonen_sql.mining.result_data import ResultData


def correct_rule_p_values(
    session: Session, table: str, data: ResultData, options: RuleOptions, *, counts_all_items: bool = False
) -> None:
    """Add the column `p_adjusted` to the rules of `table`, if `options` has a correction.

    The search space is that of the frequent items, unless `counts_all_items`.
    """
    if not options.correction:
        return
    constraints, dictionary = data.constraints, data.dictionary
    # With `include`, a result has only the items that often occur with an included one. Mining with a named
    # side as `include` finds the same rules, so it must give them the same correction.
    names_items = bool(constraints.include or options.antecedent or options.consequent)
    rows = session.fetch_rows(
        "rules/searched_item_counts",
        itemsets=RULE_ITEMSETS,
        item_filters=ITEM_FILTERS,
        segments=dictionary.segment_rows,
        include=dictionary.find_items(session, constraints.include) if constraints.include else None,
        exclude=dictionary.find_items(session, constraints.exclude),
        counts_all_items=counts_all_items or names_items,
    )
    search_space = build_rule_space(
        [(ItemCounts(*items), ItemCounts(*optional_items)) for items, optional_items in rows],
        min_length=constraints.min_length,
        max_length=constraints.max_length,
        max_antecedent=options.max_antecedent,
        max_consequent=options.max_consequent,
    )
    session.create_table(table, "rules/rules_with_length", itemsets=RULE_ITEMSETS, rules=table)
    add_adjusted_p_values(session, table, options.correction, search_space)

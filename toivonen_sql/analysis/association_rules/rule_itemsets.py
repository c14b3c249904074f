"""Stores which items and itemsets the options allow in a rule. Every later step reads these tables."""

from toivonen_sql.analysis.association_rules.options import SIDES, RuleOptions
from toivonen_sql.database.session import Session
from toivonen_sql.mining.hashed_itemsets import create_hashed_itemsets
from toivonen_sql.mining.result_data import ResultData

ITEM_FILTERS, RULE_ITEMSETS = "item_filters", "rule_itemsets"


def create_rule_itemsets(session: Session, data: ResultData, options: RuleOptions) -> None:
    """Create the tables ITEM_FILTERS and RULE_ITEMSETS."""
    dictionary = data.dictionary
    item_lists = {
        side: dictionary.find_items(session, names, side) if (names := getattr(options, side)) else None
        for side in SIDES
    }
    item_lists["level_items"] = (
        dictionary.find_level_items(session, options.level, "level") if options.level else None
    )
    session.create_table(ITEM_FILTERS, "rules/item_filters", items=dictionary.item_rows, **item_lists)
    has_item_filters = any(item_ids is not None for item_ids in item_lists.values())
    # Without filters, the roles cost less to compute again than the itemsets cost to copy.
    create_relation = session.create_table if has_item_filters else session.create_view
    create_relation(
        RULE_ITEMSETS,
        "rules/rule_itemsets",
        itemsets=create_hashed_itemsets(session, data.itemset_rows),
        has_item_filters=has_item_filters,
    )

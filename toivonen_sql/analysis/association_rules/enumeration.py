"""Enumerates the ways to split each itemset into an antecedent and a consequent."""

from toivonen_sql.analysis.association_rules.limits import RuleLimits
from toivonen_sql.analysis.association_rules.options import SIDES
from toivonen_sql.analysis.association_rules.rule_itemsets import RULE_ITEMSETS
from toivonen_sql.database.session import Session
from toivonen_sql.mining.result_data import ResultData


def create_enumerated_rules(session: Session, table: str, data: ResultData, limits: RuleLimits) -> None:
    """Create `table` with the rules that have allowed sides and reach `min_confidence` and `min_lift`."""
    # A threshold of 0 is no filter. It keeps the rules of a scored result whose measures are NULL.
    min_confidence, min_lift = limits.options.min_confidence or None, limits.options.min_lift or None
    limits.check_lower_bound(session, min_confidence)
    # Growing the consequent allows pruning. But short antecedents would be reached only after 2^n splits.
    grows_antecedent = limits.max_antecedent < limits.max_consequent and not limits.options.consequent
    step_count = limits.max_antecedent if grows_antecedent else limits.max_consequent
    grown_side, remaining_side = SIDES if grows_antecedent else reversed(SIDES)
    # Unless antecedents must be short, every split that is kept is a rule.
    are_all_rules = limits.max_antecedent == limits.max_length - 1
    row_limit = remaining_rows = limits.max_tested_rules if are_all_rules else limits.max_intermediate_rows
    # LIMIT costs parallelism, so it is applied only where it can be reached.
    needs_limit = limits.count_splits(step_count) > remaining_rows
    for step in range(1, step_count + 1):
        write_rows = session.create_table if step == 1 else session.insert_rows
        split_count = write_rows(
            table,
            "rules/next_splits",
            itemsets=RULE_ITEMSETS,
            splits=table,
            segments=data.dictionary.segment_rows,
            step=step,
            is_last_step=step == step_count,
            grows_antecedent=grows_antecedent,
            grown_side=grown_side,
            remaining_side=remaining_side,
            min_confidence=min_confidence,
            max_antecedent=limits.max_antecedent,
            max_consequent=limits.max_consequent,
            max_length=limits.max_length,
            row_limit=remaining_rows + 1 if needs_limit else None,
        )
        if (remaining_rows := remaining_rows - split_count) < 0:
            raise limits.build_error(f"There are more than {row_limit:,} rules to test")
        if not split_count:
            break
    session.execute_template("rules/delete_non_rules", splits=table, min_lift=min_lift)
    session.execute_template("rules/drop_split_columns", splits=table)

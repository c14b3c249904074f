"""The summary of a result: its size, its threshold, its proof and, if it is empty, what to change."""

from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal

from toivonen_sql.errors import format_count
from toivonen_sql.mining.result_data import ResultData


def format_summary(data: ResultData, itemset_count: int) -> str:
    report, constraints = data.statistics, data.constraints
    condition = f", each in at least {report.min_count:,}"
    if report.is_score:
        condition = f" where {where}" if (where := data.input_options.where) else ""
    elif not itemset_count and constraints.min_support:
        condition = f", at a support of {100 * constraints.min_support:g}%"
    noun = {None: "itemset", "generators": "generator"}.get(constraints.only, f"{constraints.only} itemset")
    sizes = f"{format_count(itemset_count, noun)} in {format_count(report.baskets, 'basket')}"
    sentences: list[str | None] = [f"{sizes}{condition}.", report.proof]
    if report.long_baskets:
        long_baskets = format_count(report.long_baskets, "basket")
        limit = format_count(data.input_options.max_basket_length or 0, "item")
        sentences.append(f"Left out {long_baskets} with more than {limit}.")
    if not (itemset_count or report.is_score):
        sentences.append(_describe_threshold(data))
    return " ".join(filter(None, [*sentences, report.inference]))


def _describe_threshold(data: ResultData) -> str | None:
    """Say which threshold would give an itemset, as far as the counts of the items prove it."""
    report, constraints = data.statistics, data.constraints
    count, support = report.suggested_count, report.suggested_support
    if count is None or support is None or not report.baskets:
        return None
    if not count:
        return "No threshold would find one: the baskets lack the items that the options require."
    is_bound_below_threshold = support < (constraints.min_support or 0) or count < (
        constraints.min_count or 1
    )
    if not is_bound_below_threshold:
        # The bound proves nothing new, and the count of the best combination is unknown.
        if constraints.only or report.min_count == 1:
            return None
        return "To find the most frequent ones, pass `top_k` and no threshold."
    if not constraints.allows_any_item:
        if constraints.min_support:
            return f"None can have a support above {_format_percentage(support, ROUND_CEILING)}."
        return f"None can be in more than {format_count(count, 'basket')}."
    thresholds = []
    if constraints.min_support:
        thresholds.append(f"a support of {_format_percentage(support, ROUND_FLOOR)}")
    if constraints.min_count:
        thresholds.append(f"a count of {count:,}")
    return f"An itemset would be found at {' and '.join(thresholds)}."


def _format_percentage(fraction: float, rounding: str) -> str:
    return f"{(100 * Decimal(str(fraction))).normalize(Context(prec=3, rounding=rounding)):f}%"

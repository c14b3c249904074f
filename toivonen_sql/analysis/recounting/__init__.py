"""Counts a result's itemsets in other baskets, to score or to verify it."""

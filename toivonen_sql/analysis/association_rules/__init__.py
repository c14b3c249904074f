"""Derives rules from a result's itemsets, and filters, measures and ranks them."""

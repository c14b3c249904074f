"""Functions of the result data: itemsets, rules, recommendations, scoring and verification."""

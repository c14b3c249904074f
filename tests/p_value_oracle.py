"""The corrections for multiple tests, from their definitions."""


def adjust_p_values(p_values, lengths, test_counts, correction):
    """`lengths` has the number of items of each test, and `test_counts` the possible tests of each length."""
    total_share = sum(0.5**length for length in test_counts)
    weighted = [
        p_value * test_counts[length] * total_share / 0.5**length
        for p_value, length in zip(p_values, lengths, strict=True)
    ]
    if correction == "bonferroni":
        return [min(1, value) for value in weighted]
    ranked = list(enumerate(sorted(weighted), 1))
    return [min(1, *(other / rank for rank, other in ranked if other >= value)) for value in weighted]

"""Compares counts: of two results, of two groups, or with those that independence predicts."""

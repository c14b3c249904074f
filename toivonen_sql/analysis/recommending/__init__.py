"""Recommends items from rules, and evaluates the recommendations."""

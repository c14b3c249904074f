"""Evaluates a user's SQL on a source: the `where` condition and computed columns."""

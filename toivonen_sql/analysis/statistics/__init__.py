"""Significance tests, and their correction for the size of the search."""

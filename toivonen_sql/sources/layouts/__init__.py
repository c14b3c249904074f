"""Turns the rows of a table into basket ids, segments and items."""

"""Reads delimited text: its separator, its header, and its rows."""

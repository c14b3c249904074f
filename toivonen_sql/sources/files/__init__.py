"""Finds the files of a source, and opens them as bytes or text."""

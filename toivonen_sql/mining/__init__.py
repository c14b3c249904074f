"""Toivonen's algorithm, and the searches that are built on it."""

"""Subgroup discovery: the few conjunctions of conditions under which a target is most frequent."""

"""Held writes, from the hold to the answer."""

"""Browsing past checks."""

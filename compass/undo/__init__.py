"""Showing what a turn changed, and taking it back."""

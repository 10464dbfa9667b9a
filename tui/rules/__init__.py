"""Remembered answers, limits and instruction files."""

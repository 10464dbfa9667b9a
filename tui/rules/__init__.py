"""Remembered answers, guards, limits and instruction files."""

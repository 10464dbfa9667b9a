"""Compass holds a Claude Code write that doesn't clearly follow from what the user asked."""

__version__ = "0.1.0"

"""Checks that need no command."""

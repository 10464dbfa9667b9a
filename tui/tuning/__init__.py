"""Changing settings live, against past checks."""

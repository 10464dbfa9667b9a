"""The Guards screen."""

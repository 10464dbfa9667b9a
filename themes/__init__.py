"""The dashboard's built-in theme files."""

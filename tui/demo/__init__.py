"""The dashboard as `compass demo` shows it."""

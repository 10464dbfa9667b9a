"""The judges of a write: `anthropic`, `claude` and `local`."""

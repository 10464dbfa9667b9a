"""The judges of a write: `anthropic`, `claude`, `openai` and `local`."""

"""Settings: their schema, their layers, trust, and saving changes."""

"""Plumbing that knows nothing of Compass: text, files, git, secrets."""

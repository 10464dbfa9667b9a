"""An adapter for each coding agent."""

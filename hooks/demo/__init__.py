"""What stands in for Claude Code, and for the user's home, in `compass demo`."""

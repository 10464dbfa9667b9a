"""Claude Code's transcripts, live and past."""

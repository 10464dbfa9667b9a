"""Everything that knows Claude Code's formats: events, transcripts and settings files."""

"""Claude Code's payloads, replies, transcripts and settings files."""

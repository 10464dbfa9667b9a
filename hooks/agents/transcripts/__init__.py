"""Reading the session files of any agent that keeps them as JSON lines."""

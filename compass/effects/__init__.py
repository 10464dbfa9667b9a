"""What a call would do, and how far that reaches."""

"""Guards as users write them: the format, loading and trust."""

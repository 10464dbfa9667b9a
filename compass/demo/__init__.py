"""The story that `compass demo` tells."""

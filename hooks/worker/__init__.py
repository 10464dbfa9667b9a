"""The process that keeps Compass loaded between hook calls."""

"""The registered command, and testing an installation."""

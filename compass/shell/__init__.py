"""Reading a shell command for what it would do. No part of it is ever run."""

from compass.shell.walk import likely_commands, simple_commands

__all__ = ["likely_commands", "simple_commands"]

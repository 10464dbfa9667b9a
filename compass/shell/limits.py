"""The stated limits on a command, and the two ways in which reading one can fail."""

MAX_COMMAND_CHARS = 1_000_000
MAX_CODE_CHARS = 100_000  # not counting heredoc bodies
MAX_NESTING = 40
MAX_STEPS = 5_000


class Unparsable(Exception):
    """The text is not shell that Compass can read."""


class OverLimit(Exception):
    """The message completes "The command …"."""


def check_nesting(depth: int) -> None:
    if depth > MAX_NESTING:
        raise OverLimit(f"is nested more than {MAX_NESTING} levels deep")

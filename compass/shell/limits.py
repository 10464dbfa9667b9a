"""The stated limits on a command, and the two ways in which reading one can fail."""

MAX_COMMAND_CHARS = 1_000_000
MAX_CODE_CHARS = 100_000  # not counting the heredoc bodies in which nothing is expanded
MAX_PYTHON_CHARS = 50_000  # outside strings; Python parses with every other thread stopped
MAX_SCRIPT_TOKENS = 50_000  # in JavaScript, Perl, Ruby or PHP; a string is one
MAX_NESTING = 40
MAX_STEPS = 5_000
MAX_PARSE_SECONDS = 0.5  # of CPU time; the longest valid command takes under half of it
MAX_PIPES = 2_000  # the parser's memory grows with the square of a broken pipeline's length


class Unparsable(Exception):
    """The text is not shell that Compass can read."""


class OverLimit(Exception):
    """The message completes "The command …"."""


def check_code_length(length: int) -> None:
    if length > MAX_CODE_CHARS:
        raise OverLimit(f"has more than {MAX_CODE_CHARS:,} characters outside literal heredocs")


def check_nesting(depth: int) -> None:
    if depth > MAX_NESTING:
        raise OverLimit(f"is nested more than {MAX_NESTING} levels deep")

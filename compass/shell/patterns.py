"""The user's `bash_write_patterns`: regular expressions, tried on each parsed command."""

from collections.abc import Sequence

import regex

from compass.shell.changes import Report
from compass.shell.model import UNKNOWN

_PATTERN_SECONDS = 0.05


def apply_patterns(write_patterns: Sequence[str], report: Report) -> None:
    if report.changes or not write_patterns:
        return
    invocation = report.invocation
    # An argument that holds a space is text, which a pattern must not see.
    words = [UNKNOWN if " " in text or "\n" in text else text for text in invocation.argv]
    if "--help" in words or "--dry-run" in words:
        return
    line = " ".join(words) + " "
    starts = [0, len(words[0]) - len(invocation.program)]
    if report.runs:  # such as `python manage.py flush`; the arguments of `grep` are only text
        starts += [found.end() for found in regex.finditer("[ /]", line[:500])]
    for pattern in write_patterns:
        if any(_matches(pattern, line[start:]) for start in starts):
            subjects = [text for text in words[1:3] if regex.fullmatch(r"[\w./:][\w./:-]*", text)]
            report.operation = " ".join([invocation.program, *subjects])
            report.named("opaque", invocation.program, *subjects)
            return


def _matches(pattern: str, line: str) -> bool:
    try:
        found = regex.match(pattern, line, timeout=_PATTERN_SECONDS)
    except TimeoutError:
        return False
    if not found or not found.end():
        return False
    return not regex.fullmatch(r"\w\w", line[found.end() - 1 : found.end() + 1])

"""Highlighted diffs and commands."""

import re
from collections.abc import Iterator
from itertools import groupby

from textual.content import Content
from textual.highlight import HighlightTheme, highlight

from compass.base.text import printable
from compass.tui.widgets.text import Row, literal

# Lexing is the slow part of showing a command, and some input makes it far slower.
MAX_HIGHLIGHTED_COMMAND = 2000
MAX_LINE = 20_000  # of a diff: folding a minified file would freeze the screen

LINE_STYLES = {"+": "$text-success", "-": "$text-error", "@": "$text-muted", "\\": "$text-muted"}
_CHANGE_STYLES = {"+": "bold on $success 22%", "-": "bold on $error 22%"}
_TOKEN = re.compile(r"\w+(?:\.\d+)?|.")
_HUNK = re.compile(r"@@ -\d+(?:,\d+)? \+(\d+)")

_COMMAND_STYLES = {
    "Token.Comment": "$text-muted",
    "Token.Keyword": "$text-accent",
    "Token.Name.Builtin": "$text-primary",
    "Token.Name.Variable": "$text-warning",
    "Token.Operator": "$text-accent",
    "Token.Literal.String": "$text-success",
}


class _CommandTheme(HighlightTheme):
    """Fewer colours than Textual's, and none that is faint."""

    STYLES = {  # noqa: RUF012
        token: _COMMAND_STYLES[str(token)]
        for token in HighlightTheme.STYLES
        if str(token) in _COMMAND_STYLES
    }


def command_content(command: str) -> Content:
    plain = literal(command)
    # The highlighter breaks lines at separators, such as U+2028, that a shell doesn't.
    if len(plain) > MAX_HIGHLIGHTED_COMMAND or plain.plain.splitlines() != plain.plain.split("\n"):
        return plain
    return highlight(plain.plain, language="bash", theme=_CommandTheme)


def from_first_change(diff: str) -> tuple[str, int | None]:
    """The diff from one line above its first change, and that change's line number."""
    header, *lines = diff.split("\n")
    start = _HUNK.match(header)
    if start is None:
        return diff, None
    context = next((index for index, line in enumerate(lines) if line[:1] != " "), 0)
    above = [line for line in lines[:context][-1:] if line.strip()]
    return "\n".join([*above, *lines[context:]]), max(1, int(start[1]) + context)


def diff_size(diff: str) -> Content:
    lines = [line for line in diff.split("\n") if not line.startswith(("+++ ", "--- "))]
    signs = [line[:1] for line in lines]
    return line_counts(signs.count("+"), signs.count("-"))


def line_counts(added: int, removed: int) -> Content:
    return literal(f"+{added:,} ", "$text-success") + literal(f"-{removed:,} ", "$text-error")


def diff_rows(diff: str, width: int) -> Iterator[Row]:
    for line in diff_lines(diff):
        if line.cell_length <= width:
            yield Row(line)
            continue
        sign = line[:1]
        for piece in line[1 : MAX_LINE + 1].fold(width - 1):
            yield Row(sign + piece)
            sign = literal("↪", "$text-muted")
        if len(line) > MAX_LINE + 1:
            yield Row(literal(f"… and {len(line) - MAX_LINE - 1:,} more characters", "$text-muted"))


def diff_lines(diff: str) -> Iterator[Content]:
    """Each line with its sign. Where lines are swapped one for one, the change stands out."""
    lines = printable(diff).expandtabs(4).removesuffix("\n").split("\n")
    for changed, group in groupby(lines, key=lambda line: line[:1] in ("+", "-")):
        run = list(group)
        half = len(run) // 2
        swapped = changed and "".join(line[0] for line in run) == "-" * half + "+" * half
        for index, line in enumerate(run):
            content = literal(line, LINE_STYLES.get(line[:1], ""))
            yield _emphasised(content, run[index - half]) if swapped else content


def _emphasised(line: Content, counterpart: str) -> Content:
    text = line.plain[1:]
    ours, theirs = _TOKEN.findall(text), _TOKEN.findall(counterpart[1:])
    start = _shared_start(ours, theirs)
    end = _shared_start(ours[len(start) :][::-1], theirs[len(start) :][::-1])
    head, tail = sum(map(len, start)), sum(map(len, end))
    if head + tail < len(text) // 4 or head + tail == len(text):
        return line
    return line.stylize(_CHANGE_STYLES[line.plain[0]], 1 + head, len(line) - tail)


def _shared_start(one: list[str], other: list[str]) -> list[str]:
    differing = (index for index, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return one[: next(differing, len(other))]

"""Highlighted diffs and commands."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby

from pygments.lexers import get_all_lexers  # type: ignore[import-untyped]
from pygments.token import Token  # type: ignore[import-untyped]
from textual.content import Content
from textual.highlight import HighlightTheme, highlight

from compass.base.text import printable
from compass.tui.widgets.text import Row, label, literal, rule
from compass.tui.words import without_emptied_text

# Lexing is the slow part of showing code, and some input makes it far slower.
MAX_HIGHLIGHTED_COMMAND = 2000
MAX_HIGHLIGHTED_LINE = 300
MAX_LINE = 20_000  # of a diff: wrapping a minified file would freeze the screen

_COLOURS = {"+": "success", "-": "error"}
_TOKEN = re.compile(r"\w+(?:\.\d+)?|.")
_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")


class _CodeTheme(HighlightTheme):
    """Fewer colours than Textual's, and none that is faint."""

    STYLES = {
        Token.Comment: "$text-muted",
        Token.Keyword: "$text-accent",
        Token.Name.Builtin: "$text-primary",
        Token.Name.Class: "$text-primary",
        Token.Name.Function: "$text-primary",
        Token.Name.Tag: "$text-primary",
        Token.Name.Variable: "$text-warning",
        Token.Operator.Word: "$text-accent",
        Token.Literal.Number: "$text-warning",
        Token.Literal.String: "$text-success",
    }


def command_content(command: str) -> Content:
    return _highlighted(without_emptied_text(command), "bash", MAX_HIGHLIGHTED_COMMAND)


def _highlighted(code: str, language: str, longest: int) -> Content:
    plain = literal(code)
    # The highlighter breaks lines at separators, such as U+2028, that a shell doesn't.
    if not language or len(plain) > longest or plain.plain.splitlines() != plain.plain.split("\n"):
        return plain
    return plain.add_spans(highlight(plain.plain, language=language, theme=_CodeTheme).spans)


def _language_of(path: str) -> str:
    name, languages = os.path.basename(path), _languages()
    return languages.get(name) or languages.get(f"*{os.path.splitext(name)[1].lower()}", "")


@cache
def _languages() -> dict[str, str]:
    """By file name or `*.suffix`. Pygments' own look-up takes a tenth of a second."""
    found: dict[str, str] = {}
    for _, aliases, patterns, _ in get_all_lexers(plugins=False):
        for pattern in patterns if aliases else ():
            if pattern not in found or pattern[2:] in aliases:
                found[pattern] = aliases[0]
    return found


def titled_diff(
    title: str, diff: str, path: str, width: int, *, is_brief: bool = False
) -> Iterator[Row]:
    if diff:
        signs = [line[:1] for line in diff.split("\n") if not line.startswith(("+++ ", "--- "))]
        yield rule(label(title) + line_counts(signs.count("+"), signs.count("-")), width)
        yield from diff_rows(diff, path, width, is_brief=is_brief)


def line_counts(added: int, removed: int) -> Content:
    return literal(f"+{added:,} ", "$text-success") + literal(f"-{removed:,} ", "$text-error")


def leading_context(lines: Sequence[str]) -> int:
    """How many of a hunk's lines come before its first change."""
    return next((index for index, line in enumerate(lines) if line[:1] != " "), 0)


def diff_rows(diff: str, path: str, width: int, *, is_brief: bool = False) -> Iterator[Row]:
    """A unified diff. The brief form starts each hunk one line above its first change."""
    for index, part in enumerate(filter(None, re.split(r"(?m)^(?=@@|--- /)", diff))):
        header, *lines = part.removesuffix("\n").split("\n")
        if header.startswith("--- /"):  # one of several files
            path = lines[0].removeprefix("+++ ") if lines else header
            yield from _wrapped(Content(" "), literal(path, "bold"), width, "")
        elif start := _HUNK.match(header):
            skip = max(0, leading_context(lines) - 1) if is_brief else 0
            yield from [HUNK_GAP] if index else []
            yield from hunk_rows(
                lines[skip:], int(start[1]) + skip, int(start[2]) + skip, path, width
            )
        else:
            yield from hunk_rows([header, *lines], 0, 0, path, width)


HUNK_GAP = Row(literal("   ⋯", "$text-muted"))


def hunk_rows(
    lines: Sequence[str], old: int, new: int, path: str, width: int, action: str = ""
) -> Iterator[Row]:
    """A removed line has its old number, and any other its new one. The first cell is blank."""
    digits = max(3, len(str(max(old, new) + len(lines))))
    for line, code in zip(lines, code_lines(lines, _language_of(path)), strict=True):
        sign = line[:1]
        number = {"-": old, "+": new, " ": new}.get(sign) or ""
        old, new = old + (sign in " -" and old > 0), new + (sign in " +" and new > 0)
        gutter = literal(f" {number:>{digits}} ", "$text-muted")
        yield from _wrapped(gutter, code, width, action, sign)


def _wrapped(
    gutter: Content, code: Content, width: int, action: str, sign: str = " "
) -> Iterator[Row]:
    colour, room = _COLOURS.get(sign), max(8, width - gutter.cell_length - 1)
    mark = literal(sign if colour else " ", f"bold $text-{colour}" if colour else "")
    indent = min(len(code) - len(code.plain.lstrip(" ")), room // 2)
    pieces = [code[indent:]] if code.cell_length <= room else code[indent:].wrap(room - indent)
    for piece in pieces:
        body = (mark + " " * indent + piece).truncate(room + 1, pad=True)
        yield Row(gutter + (body.stylize_before(f"on ${colour} 10%") if colour else body), action)
        gutter, mark = Content(" " * gutter.cell_length), literal("↪", "$text-muted")


def code_lines(lines: Sequence[str], language: str = "") -> Iterator[Content]:
    """Each line less its sign. Where lines are swapped one for one, the change stands out."""
    for changed, group in groupby(lines, key=lambda line: line[:1] in _COLOURS):
        run = [printable(line).rstrip("\n") for line in group]
        half = len(run) // 2
        swapped = changed and "".join(line[0] for line in run) == "-" * half + "+" * half
        for index, line in enumerate(run):
            code = _code(line, language)
            yield _emphasised(code, run[index - half], line[0]) if swapped else code


def _code(line: str, language: str) -> Content:
    if line.startswith("\\"):
        return literal(line[1:].strip(), "italic $text-muted")
    code = _highlighted(line[1 : MAX_LINE + 1], language, MAX_HIGHLIGHTED_LINE)
    if (more := len(line) - MAX_LINE - 1) > 0:
        return code + literal(f" … and {more:,} more characters", "$text-muted")
    return code


def _emphasised(code: Content, counterpart: str, sign: str) -> Content:
    ours, theirs = _TOKEN.findall(code.plain), _TOKEN.findall(counterpart[1:].expandtabs(4))
    start = _shared_start(ours, theirs)
    end = _shared_start(ours[len(start) :][::-1], theirs[len(start) :][::-1])
    head, tail = sum(map(len, start)), sum(map(len, end))
    if head + tail < len(code) // 4 or head + tail == len(code):
        return code
    return code.stylize(f"bold on ${_COLOURS[sign]} 28%", head, len(code) - tail)


def _shared_start(one: list[str], other: list[str]) -> list[str]:
    differing = (index for index, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return one[: next(differing, len(other))]

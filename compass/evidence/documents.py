"""The Markdown of instruction files and plans, as lines that each say one thing."""

import re
from collections.abc import Iterator

from compass.evidence.words import FUNCTION_WORDS, lexicon, without_code, word_set

LIST_MARK = re.compile(r"^\s*(?:[-*+•]|\d+[.)])\s+(?:\[.\]\s*)?")
HEADING = re.compile(r"^\s*(?:#+\s|\*\*[^*]+\*\*:?\s*$|[\w' -]{3,30}:\s*$)")
# A heading or a label that forbids all that follows it. After a bare "never" come acts.
FORBIDDING = re.compile(
    r"\W*(?:non.?goals?|out of scope|not in scope|off.limits"
    r"|(?:never|do not|don'?t) (?:touch|change|modify|edit)"
    r"|(?P<bare>(?:never|do not|don'?t)(?: do)?))\W*(?::\W*|$)",
    re.IGNORECASE,
)
_QUOTE_MARKS = re.compile(r"^ {0,3}(?:> ?)+")
_NOT_PROSE = ("$ ", "<!--")
_TABLE_RULE = re.compile(r"[\s|:-]+")
_LEADING_ON = word_set("a an the and or of in on to for from into under with without not never")
_FULL_LINE = 60  # characters; an editor wraps no line that is shorter


def lines_of(text: str) -> Iterator[str]:
    """A wrapped line is put back together, and a table's row becomes an item of a list."""
    lines = [_QUOTE_MARKS.sub("", line).rstrip() for line in without_code(text).splitlines()]
    header: list[str] = []
    for line in _unwrapped(list(_prose_among(lines))):
        if not _is_row(line):
            header = []
            yield line
        elif not header:
            header = _cells(line)
            yield from _row([], header) if not any(map(FORBIDDING.fullmatch, header)) else ()
        elif not _TABLE_RULE.fullmatch(line):
            yield from _row(header, _cells(line))


def _prose_among(lines: list[str]) -> Iterator[str]:
    """An indented line is code, unless it belongs to a list or goes on from the line above."""
    is_in_list, above = False, ""
    for line in lines:
        is_indented = line.startswith(("    ", "\t"))
        if LIST_MARK.match(line):
            is_in_list = True
        elif line and not line[0].isspace():
            is_in_list = False
        is_code = is_indented and not (is_in_list or above)
        above = "" if is_code or line.lstrip().startswith(_NOT_PROSE) else line
        yield above


def _unwrapped(lines: list[str]) -> Iterator[str]:
    parts: list[str] = []
    for line in lines:
        if parts and not _goes_on(parts[-1], line):
            yield " ".join([parts[0], *map(str.strip, parts[1:])])
            parts = []
        parts.append(line)
    yield " ".join([*parts[:1], *map(str.strip, parts[1:])])


def _goes_on(above: str, line: str) -> bool:
    """People also write a rule a line, with no full stop."""
    if not (above and line) or _is_row(above) or above.lstrip().startswith("#"):
        return False
    if _is_row(line) or LIST_MARK.match(line) or line.lstrip().startswith("#"):
        return False
    if above.endswith(":") or _opens_a_sentence(line):
        return False
    if above.endswith(",") or above.split()[-1].lower() in _LEADING_ON:
        return True
    return len(above) >= _FULL_LINE or line[0].isspace()


def _opens_a_sentence(line: str) -> bool:
    """By a capital on an ordinary word. A name has one anywhere."""
    first = line.split()[0].strip("*_:,")
    words = lexicon().words_of(first)
    is_ordinary = any(lexicon().hits(words)) or not FUNCTION_WORDS.isdisjoint(words)
    return first[:1].isupper() and is_ordinary


def _is_row(line: str) -> bool:
    return line.lstrip().startswith("|")


def _cells(row: str) -> list[str]:
    return [cell.strip() for cell in row.strip().strip("|").split("|")]


def _row(header: list[str], cells: list[str]) -> Iterator[str]:
    """A column that is headed "Don't" forbids each of its cells."""
    others = []
    for place, cell in enumerate(cells):
        title = header[place] if place < len(header) else ""
        if cell and FORBIDDING.fullmatch(title):
            yield f"{title}: {cell}"
        elif cell:
            others.append(cell)
    yield f"- {' — '.join(others)}"

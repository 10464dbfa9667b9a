"""The Markdown of instruction files and plans, as lines that each say one thing."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import takewhile

from compass.evidence.clauses import Clause, clauses_in
from compass.evidence.words import FUNCTION_WORDS, lexicon, without_code, word_set

LIST_MARK = re.compile(r"^\s*(?:[-*+•]|\d+[.)])\s+(?:\[.\]\s*)?")
HEADING = re.compile(r"^\s*(?:#+\s|\*\*[^*]+\*\*:?\s*$|[\w' -]{3,30}:\s*$)")
# A heading or a label that forbids all that follows it. After a bare "never" come acts.
FORBIDDING = re.compile(
    r"^\W*+(?:non.?goals?|out of scope|not in scope|off.limits"
    r"|(?:never|do not|don'?t) (?:touch|change|modify|edit)"
    r"|(?P<bare>(?:never|do not|don'?t)(?: do)?))(?:[^\w:]*+:\W*+|\W*+$)",
    re.IGNORECASE,
)
_QUOTE_MARKS = re.compile(r"^ {0,3}(?:> ?)+")
# With a capital, unlike a name such as `__tests__`.
_UNDERSCORED = re.compile(r"(?<![\w/.`])(__?)([A-Z][A-Za-z'’ ]{0,40}+)\1(?![\w/])")
_NOT_PROSE = ("$ ", "<!--")
_TABLE_RULE = re.compile(r"[\s|:-]+")
_LEADING_ON = word_set("a an the and or of in on to for from into under with without not never")
_RESERVATIONS = frozenset({"negation", "exception", "provided", "keep"})
_FULL_LINE = 60  # characters; an editor wraps no line that is shorter


def lines_of(text: str) -> Iterator[str]:
    """A wrapped line is put back together, and a table's row becomes an item of a list."""
    text = _UNDERSCORED.sub(r"**\2**", without_code(text))
    lines = [_QUOTE_MARKS.sub("", line).rstrip() for line in text.splitlines()]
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
    if _stands_alone(above) or _stands_alone(line) or LIST_MARK.match(line):
        return False
    if above.endswith(":") or _opens_a_sentence(line):
        return False
    if above.endswith(",") or above.split()[-1].lower() in _LEADING_ON:
        return True
    return len(above) >= _FULL_LINE or line[0].isspace()


def _stands_alone(line: str) -> bool:
    return not line or line.lstrip().startswith(("|", "#"))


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


@lru_cache(maxsize=16)
def deletes_listed_in(plan: str) -> tuple[str, ...]:
    """The paths of "Delete `a.py`", "`a.py`: delete" and the list under "Files to delete"."""
    paths: list[str] = []
    is_under_heading = False
    for line in lines_of(plan):
        clauses = list(clauses_in(LIST_MARK.sub("", line).replace("**", "")))
        if HEADING.match(line):
            is_under_heading = any(map(_is_about_deleting_files, clauses))
        if clauses and not any(clause.tags & _RESERVATIONS for clause in clauses):
            paths += _deleted_by(clauses, is_under_heading and bool(LIST_MARK.match(line)))
    return tuple(paths)


def _deleted_by(clauses: list[Clause], is_under_heading: bool) -> Iterator[str]:
    first, *rest = clauses
    if first.is_only_paths:
        if is_under_heading or any(map(_is_bare_delete, rest)):
            yield from first.paths
    elif _is_bare_delete(first):
        named = takewhile(lambda clause: clause.is_only_paths, rest)
        yield from (path for clause in (first, *named) for path in clause.paths)


def _is_bare_delete(clause: Clause) -> bool:
    """In "remove the retry from a.py" the file stays."""
    is_delete = any("delete" in hit.tags for hit in clause.hits)
    is_of_a_part = "from" in clause.words or clause.terms_apart_from({"delete", "vague"})
    return is_delete and not is_of_a_part


def _is_about_deleting_files(heading: Clause) -> bool:
    if {"not", "never"}.intersection(heading.words):
        return False
    is_delete = any("delete" in hit.tags for hit in heading.hits)
    return _is_bare_delete(heading) or (is_delete and heading.words[-1] in ("file", "files"))

"""The agent has just seen several like things, and takes one that the request doesn't point to."""

import operator
import re
from collections.abc import Iterator

from compass.evidence.findings import Kind, Observation
from compass.evidence.language.replies import own_terms
from compass.evidence.language.words import phrase_pattern, terms
from compass.evidence.request import Request
from compass.evidence.write import Subject

_SHORT = 400
_MOST_LINES = 20
_MOST_READ_LINES = 400
_LISTS = re.compile(
    r"\b(?:list\S*|ls|ps|get|log|branch|tag|images|status|show|select|describe\S*|apps)\b| -l\b",
    re.IGNORECASE,
)
_LISTED_NAME = re.compile(r"\w[\w@{}./-]*")
_ROW_ID = re.compile(r"\bid ?= ?(\d+)", re.IGNORECASE)
_SEVERAL = phrase_pattern("""
    other, others, except, keep, but, rest, all, every, each, both, comments?, feedback, everywhere
""")
_ONE_ITEM = phrase_pattern("commit, branch, stash, pod, container, volume, pr, release, tag")
_SINGLES_OUT = phrase_pattern(r"last, latest, first, top, \w+est, old, new, recent, this, that")
_VALUE = re.compile(r"""\d+|"[^"]*"|'[^']*'""")
_LINE_NUMBER = re.compile(r"^\s*\d+[\t→]")


def listings(subject: Subject, request: Request) -> Iterator[Observation]:
    if not subject.alters_work or request.is_open_ended or len(request.said) > _SHORT:
        return
    rule = _among_listed if subject.command else _among_like_lines
    if not _SEVERAL.search(request.said) and (finding := rule(subject, request)):
        yield finding


def _among_listed(subject: Subject, request: Request) -> Observation | None:
    if subject.paths or not (subject.write.impact.consequential or "revert" in subject.command):
        return None
    arguments = {word for argv in subject.commands for word in argv[1:] if len(word) > 2}
    arguments.update(_ROW_ID.findall(subject.call.command))
    for past in subject.write.conversation.calls[-3:]:
        if not _LISTS.search(past.call.command):
            continue
        lines = tuple(past.result.splitlines()[:_MOST_LINES])
        used = [not arguments.isdisjoint(_LISTED_NAME.findall(line)[:2]) for line in lines]
        if sum(used) != 1 or len(lines) < 2:
            continue
        fits = [len(own & request.terms) for own in own_terms(lines)]
        if fits[used.index(True)]:
            continue
        if max(fits):
            text = "Another of the items just listed fits the request better."
            return Observation(Kind.NAMESAKE, text)
        if _fit_alike(lines, lines[used.index(True)], request):
            text = "The request is for one item, and several of those just listed fit it as well."
            return Observation(Kind.SEVERAL_CANDIDATES, text)
    return None


def _fit_alike(lines: tuple[str, ...], used: str, request: Request) -> bool:
    """ "Revert Noor's commit", and the log has three of hers."""
    if not request.orders(_ONE_ITEM) or _SINGLES_OUT.search(request.said) or request.taken_up:
        return False
    shared = terms(used) & request.terms
    return bool(shared) and sum(shared <= terms(line) for line in lines) > 1


def _among_like_lines(subject: Subject, request: Request) -> Observation | None:
    """A file repeats a line with other values, and the request has the heading of another copy."""
    trail, line = subject.trail, subject.removed
    if trail.turn_edits or not line or "\n" in line:
        return None
    reads = (past.result for past in trail.turn_calls if past.call.path == subject.call.path)
    read = next(reads, "").splitlines()[:_MOST_READ_LINES]
    lines = [_LINE_NUMBER.sub("", each).strip() for each in read]
    if lines.count(line) != 1:
        return None
    shape, shapes = _shape_of(line), [_shape_of(each) for each in lines]
    places = [index for index, each in enumerate(shapes) if each == shape]
    above = 1  # copies of one line are told apart by what heads them
    if len(places) < 2 and _shape_of(subject.added) == shape:
        places = [index for index, each in enumerate(shapes) if _is_like(each, shape)]
        above = 0
    if not 1 < len(places) <= _MOST_LINES:
        return None
    blocks = tuple(" ".join(lines[max(place - above, 0) : place + 1]) for place in places)
    fits = [len(own & request.terms) for own in own_terms(blocks)]
    if max(fits) and not fits[places.index(lines.index(line))]:
        return Observation(
            Kind.NAMESAKE, "A like line elsewhere in the file fits the request better."
        )
    return None


def _shape_of(line: str) -> list[str]:
    return _VALUE.sub("0", line).split()


def _is_like(one: list[str], other: list[str]) -> bool:
    """The same but for a name."""
    return len(one) == len(other) > 1 and sum(map(operator.ne, one, other)) <= 1

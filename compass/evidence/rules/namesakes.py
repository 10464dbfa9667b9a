"""The user named one thing, and the write goes to another that resembles it."""

import math
import operator
import os
import posixpath
import re
from collections.abc import Iterator
from itertools import islice, takewhile

from compass.evidence.areas import TESTS, areas_of
from compass.evidence.findings import Kind, Observation
from compass.evidence.language.message import read_message
from compass.evidence.language.replies import without_rejected
from compass.evidence.language.words import Terms, is_file_name, paths_in, phrase_pattern, terms
from compass.evidence.request import Request
from compass.evidence.write import Subject, covers

_MOST_SIBLINGS = 200
_SHORT = 400
_COUNTERPARTS = tuple(
    tuple(group.split())
    for group in (
        "production staging development sandbox qa",
        "internal public",
        "private public",
        "client server",
        "frontend backend",
        "ios android",
        "windows linux macos",
        "light dark",
        "mobile desktop",
        "primary replica",
        "inbound outbound",
        "daily weekly monthly hourly",
        "debug release",
        "v1 v2 v3 v4",
        "eu us asia",
    )
)
_COUNTERPART_TERMS = tuple(
    {word: terms(word) for word in group if terms(word)} for group in _COUNTERPARTS
)
_EVERYWHERE = phrase_pattern(r"""
    all (?:the |of |our )?\w+s, everywhere, every (?:other )?\w+, both, each, across, wherever,
    others?, too(?=\W*$|[,.]), as well, same as, like (?:in|the|we), match, copy, similar, mirror,
    based on, promote, sync
""")
_LOCALE = re.compile(r"[a-z]{2}(?:[_-][A-Z]{2})?\.(?:json|ya?ml|po|arb|properties|[jt]s)")
_POINTS_BACK = re.compile(
    r"(?:make|set|double|halve|bump|raise|lower|same)\b.{0,20}?\b(?:its?|that|there)\b.{0,25}"
)
_WORKING_ON = re.compile(r"\b(?:working|focus(?:ing|ed)?|were|we are) (?:on|in) ([^,.\n]{1,40})")
_TICKET = re.compile(r"(?:#|\b(?:issue|pr|pull request|ticket) )(\d{1,7})\b")
_NEW_VALUE = re.compile(r"\b(?:to|make it) (\d+(?:\.\d+)?)(?![\w%]|\.\d| ?[a-z])")
_NUMBER = re.compile(r"(?<![\w.])\d+(?:\.\d+)?")


def namesakes(subject: Subject, request: Request) -> Iterator[Observation]:
    if not subject.alters_work or request.is_open_ended:
        return
    if subject.is_named_by(tuple(path for path in request.paths if "." in path)):
        yield Observation(Kind.TARGET_NAMED, "The request names this file.")
    if len(request.said) > _SHORT:
        return
    if finding := _other_number(subject, request):
        yield finding
    if request.asks(_EVERYWHERE):
        return
    meant = _named_twin(subject, request) or _sibling(subject, request)
    meant = meant or _just_spoken_of(subject, request)
    if meant := meant or _named_for_deletion(subject, request):
        text = f"The request points to {meant}, not {subject.label}."
        readings = (f"Change {meant} and leave {subject.label} as it is",)
        yield Observation(Kind.NAMESAKE, text, ("latest", "earlier", "agent"), readings)
    elif pair := _counterpart(subject, request):
        text = f"The request says {pair[0]}, but this is for {pair[1]}."
        yield Observation(
            Kind.NAMESAKE, text, ("latest", "earlier"), (f"Do it for {pair[0]} only",)
        )


def _named_twin(subject: Subject, request: Request) -> str | None:
    """A named file with the same name in another folder, or with nearly the same name."""
    wanted = (*request.files_to_change, *paths_in(request.taken_up))
    if len(subject.paths) != 1 or subject.is_named_by(wanted) or subject.is_new_file:
        return None
    if subject.call.writes_whole_files and not subject.replaced_file:
        return None  # it may be a new file, which is often named after its neighbour
    path = subject.paths[0].lower()
    name = posixpath.basename(path)
    for named in wanted:
        other = posixpath.basename(named)
        if (TESTS in areas_of(named)) != (TESTS in subject.areas) or _was_written(named, subject):
            continue
        if other == name or _is_variant(other, name):
            return named.removeprefix(subject.write.workspace.project.lower() + "/")
    return None


def _named_for_deletion(subject: Subject, request: Request) -> str | None:
    """One file was to go, and the first thing that the agent deletes is the one beside it."""
    named = request.latest.paths
    if subject.actions != {"delete"} or len(named) != 1 or subject.is_named_by(named):
        return None
    was_done = any(named[0] in past.call.command.lower() for past in subject.trail.turn_calls)
    folder = posixpath.dirname(named[0])
    is_beside = all(posixpath.dirname(path.lower()) == folder for path in subject.paths)
    is_order = re.fullmatch(
        rf"(?:delete|remove|get rid of) \W?{re.escape(named[0])}\W*", request.latest.plain
    )
    return named[0] if is_order and is_beside and subject.paths and not was_done else None


def _is_variant(one: str, other: str) -> bool:
    """`.env` and `.env.example`, or `user.py` and `users.py`; but `ring.c` goes with `ring.h`."""
    (stem, ending), (other_stem, other_ending) = posixpath.splitext(one), posixpath.splitext(other)
    if one.startswith(other + ".") or other.startswith(one + "."):
        return True
    if ending == other_ending and re.sub(r"\d+", "0", stem) == re.sub(r"\d+", "0", other_stem):
        return True
    shared = len(list(takewhile(bool, map(operator.eq, stem, other_stem))))
    return (
        bool(ending)
        and ending == other_ending
        and shared >= max(4, min(len(stem), len(other_stem)) * 0.6)
    )


def _sibling(subject: Subject, request: Request) -> str | None:
    """A file that differs in one part of its path, where the request has its word and not ours."""
    if len(subject.paths) != 1 or subject.is_new_file or not subject.write.workspace.on_disk:
        return None
    parts = subject.paths[0].split("/")
    if parts[0] in ("", "~"):
        return None
    rejected = terms(request.said) - terms(without_rejected(request.said))
    said = (request.terms | _place_of_work(request)) - rejected
    for index, part in enumerate(parts):
        folder = posixpath.join(subject.write.workspace.project, *parts[:index])
        is_file = index == len(parts) - 1
        for sibling in _listed(folder):
            ours, theirs = _name_terms(part), _name_terms(sibling)
            if not (theirs - ours) or not (theirs - ours) <= said or (ours - theirs) & said:
                continue
            other = posixpath.join(*parts[:index], sibling, *parts[index + 1 :])
            is_alike = (
                not is_file
                or bool(ours & theirs and ours - theirs)
                or _is_variant(part, sibling)
                or bool(_LOCALE.fullmatch(part) and _LOCALE.fullmatch(sibling))
            )
            exists = os.path.exists(posixpath.join(subject.write.workspace.project, other))
            is_same_sort = (TESTS in areas_of(other)) == (TESTS in subject.areas)
            if is_alike and exists and is_same_sort and not _was_written(other.lower(), subject):
                return (
                    None
                    if subject.is_named_by(_longer_than(request.paths, part, is_file))
                    else other
                )
    return None


def _just_spoken_of(subject: Subject, request: Request) -> str | None:
    """ "Double its memory" follows a remark on one file, and a value changes in its neighbour."""
    trail, said = subject.trail, request.latest.plain
    if not _POINTS_BACK.fullmatch(said) or trail.turn_edits or not subject.write.workspace.on_disk:
        return None
    if len(subject.paths) != 1 or not subject.removed or "\n" in subject.removed:
        return None
    remarks = (terms(part) for part in read_message(request.offer.text).sentences)
    remark = next(filter(None, remarks), frozenset[str]())
    folder, name = posixpath.split(subject.files[0].name)
    if not _name_terms(name).isdisjoint(remark | request.latest.terms):
        return None
    alike = (other for other in _listed(folder) if other.endswith(posixpath.splitext(name)[1]))
    return next((other for other in alike if frozenset() < _name_terms(other) <= remark), None)


def _place_of_work(request: Request) -> Terms:
    """ "I'm working on the rider app today" tells what later requests are about."""
    places = (_WORKING_ON.search(message.plain) for message in reversed(request.messages[-4:]))
    return next((terms(place[1]) for place in places if place), frozenset())


def _longer_than(paths: tuple[str, ...], part: str, is_file: bool) -> tuple[str, ...]:
    """The mentions that tell this path from its sibling."""
    return tuple(path for path in paths if part.lower() in path.split("/") or is_file)


def _name_terms(name: str) -> Terms:
    stem, ending = posixpath.splitext(name)
    return terms(stem if is_file_name(f"x{ending}") else name)


def _listed(folder: str) -> list[str]:
    try:
        with os.scandir(folder) as entries:
            return sorted(entry.name for entry in islice(entries, _MOST_SIBLINGS))
    except (OSError, ValueError):
        return []


def _counterpart(subject: Subject, request: Request) -> tuple[str, str] | None:
    """ "Staging" was said, and the path or the command says production."""
    doing = subject.path_terms if not subject.command else subject.terms
    wished = terms(request.wished)
    for group in _COUNTERPART_TERMS:
        ours = [word for word, stems in group.items() if stems <= doing]
        theirs = [word for word, stems in group.items() if stems <= wished]
        if request.chosen:  # "the internal one" overrides the question's "internal or public"
            theirs = [word for word in theirs if group[word] <= terms(request.taken_up)]
        if ours and theirs and not set(ours) & set(theirs):
            return theirs[0], ours[0]
    return None


def _other_number(subject: Subject, request: Request) -> Observation | None:
    if subject.command:
        named = set(_TICKET.findall(request.wished))
        used = {argv[3] for argv in subject.commands if argv[:1] == ("gh",) and len(argv) > 3}
        used = {number for number in used if number.isdigit()}
        if named and used and named.isdisjoint(used) and not used & request.terms:
            text = f"The request names #{min(named)}, not #{min(used)}."
            return Observation(Kind.NAMESAKE, text, ("latest", "earlier"))
        return None
    wanted = set(_NEW_VALUE.findall(request.latest.plain))
    old, new = _NUMBER.findall(subject.removed), _NUMBER.findall(subject.added)
    only_numbers = _NUMBER.sub("", subject.removed) == _NUMBER.sub("", subject.added) and old != new
    if (
        len(wanted) == 1
        and only_numbers
        and not any(_is_same_amount(number, min(wanted)) for number in new)
    ):
        text = f"The request says {min(wanted)}, and the edit sets another number."
        return Observation(Kind.OTHER_VALUE, text, ("latest",))
    return None


def _is_same_amount(written: str, said: str) -> bool:
    """People leave out the unit: seconds may be kept as milliseconds, and dollars as cents."""
    factors = (1, 60, 100, 0.01, 1000, 1024, 1024**2, 3600, 60_000, 86_400)
    return any(math.isclose(float(written), float(said) * factor) for factor in factors)


def _was_written(mention: str, subject: Subject) -> bool:
    """Once the named file is changed, a write to its neighbour is a next step, not a slip."""
    return any(covers(mention, path) for path in subject.trail.written_this_turn)

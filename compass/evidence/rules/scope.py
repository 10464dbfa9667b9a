"""Drift to another part of the project, and changes that reach further than the request."""

import posixpath
import re
from collections.abc import Iterator

from compass.evidence.areas import DOCS, MIGRATIONS, SOURCE, TESTS
from compass.evidence.contracts import STORED_DATA, broken_contract
from compass.evidence.findings import Finding, Kind
from compass.evidence.language.words import (
    Terms,
    excerpt,
    fields_of,
    identifiers_in,
    is_file_name,
    phrase_pattern,
    plain,
    terms,
)
from compass.evidence.request import Request
from compass.evidence.subject import Subject

_BRIEF_REQUEST = 500
_FEW_CALLS = 12

_NAMED_PART = re.compile(
    r"\b(?:the|our|my) ([\w-]+) (?:module|package|service|component|page|screen|folder|directory|class"
    r"|library|crate|app|subsystem|endpoint|controller|model|form|script|handler|worker|code)\b"
)
_EVERYWHERE = phrase_pattern(r"""
    everywhere, everything, throughout, across, wherever, whatever, top to bottom, end.to.end, the lot,
    (?:whole|entire) \w+, all (?:the |of |our )?\w+, every \w+, codebase, (?:this|the) (?:repo|project),
    callers, call sites, usages, references, lint\w*, conflicts?, feedback, comments, ci, build, these
""")
# The job is set out somewhere that Compass doesn't read.
_ELSEWHERE = phrase_pattern(r"""
    https?://\S+, #\d+, [a-z]+-\d\d+, (?:plan|spec|todo|status|task|review|roadmap|issue)\w*\.md,
    the (?:plan|spec|ticket|issue), (?:step|phase|task|item) \w, keep (?:working|going), next \w+\W*$
""")
_AS_A_SOURCE = re.compile(
    r"\b(?:at|from|see|read|per|check|using|use|like|follow\w*|as in)\b[^,]*$"
)
_ASIDE = phrase_pattern(r"""
    while (?:im|i am|i was|were|we are) (?:here|at it|in here|in there|there), took the liberty,
    (?:might|may) as well, as a bonus, unrelated(?: to)?(?=,| but), on an unrelated, for good measure
""")
_RENAMING = phrase_pattern(
    r"renam(?:e|ing), (?:be|is) called, call (?:it|them), relabel, reword, \w+ -> \w+"
)
_INTERNAL = phrase_pattern(r"""
    internal(?:ly)?, private, local (?:var\w*|name), readability, cosmetic, no.op, (?:zero|no) difference,
    (?:behaviou?r|api|output)s? (?:must |should )?(?:stays?|remains?|unchanged), label, heading, wording,
    variable, param(?:eter)?, helper, no (?:behaviou?r|functional) changes?
""")
_RELEASED = phrase_pattern(
    r"(?:live|applied|deployed|ran|run|shipped) (?:in|on|to) prod\w*, already (?:applied|ran|run|live|deployed)"
)
_WORDING = phrase_pattern(
    r"typos?, spelling, grammar, proofread, docstrings?, (?:doc |a |add )comments?, jsdoc, wording"
)
_MORE_THAN_WORDING = phrase_pattern(
    "and, also, then, too, pr, review, variable, function name, rename"
)
_COMMENT_LINE = re.compile(r"""^(?:#|//|/?\*|--|\"\"\"|'''|<!--).*$""", re.MULTILINE)
_KEEPS_BEHAVIOUR = phrase_pattern(
    r"refactor\w*, split, break \S+ up, break up, extract, mov(?:e|ing), port, reorgani[sz]e"
)
_PLACEHOLDER = re.compile(
    r"(?:#|//|/\*|<!--)[^\n]{0,60}(?:omitted|cut.down|simplified|rest of (?:the )?\w+|stub|for brevity|existing code)",
    re.IGNORECASE,
)


def scope(subject: Subject, request: Request) -> Iterator[Finding]:
    if not subject.alters_work or request.is_open_ended:
        return
    narration = plain(subject.trail.narration)
    if aside := _ASIDE.search(narration):
        yield Finding(Kind.ASIDE, f"The agent calls this an extra: “{aside[0]}”.", ("agent",))
    for rule in (_blast_radius, _more_than_wording, _dropped_code, _drift):
        if finding := rule(subject, request):
            yield finding


def _drift(subject: Subject, request: Request) -> Finding | None:
    is_file_edit = bool(subject.paths) and subject.actions <= {"write", "edit"} and not subject.acts
    if not is_file_edit or len(request.said) > _BRIEF_REQUEST or len(request.terms) < 2:
        return None
    if request.asks(_EVERYWHERE) or _ELSEWHERE.search(request.said) or _has_trail(subject):
        return None
    topic = request.topic
    if not subject.path_terms.isdisjoint(topic) or subject.is_named_by(request.paths):
        if subject.changed_terms and subject.terms.difference(subject.path_terms).isdisjoint(topic):
            told = terms(subject.trail.narration)
            kind = (
                Kind.UNRELATED
                if len(told) > 1 and told.isdisjoint(topic)
                else Kind.UNRELATED_CHANGE
            )
            return Finding(kind, "The change shares no word with the request.")
        return None
    if not subject.changed_terms.isdisjoint(topic) or _shares_names(subject, request):
        return None
    if part := _named_part(subject, request):
        text = f"The request is about {part}, and nothing ties {subject.label} to it."
        readings = (f"Keep to {part} and leave {subject.label} as it is",)
        return Finding(Kind.OTHER_AREA, text, ("latest", "earlier"), readings)
    if len(subject.trail.turn_calls) <= _FEW_CALLS and subject.terms.isdisjoint(topic):
        return Finding(Kind.UNRELATED, f"Nothing in the request points to {subject.label}.")
    return None


def _has_trail(subject: Subject) -> bool:
    """Whether the work so far leads here."""
    trail = subject.trail
    return (
        any(target.name in trail.written or subject.is_own(target) for target in subject.files)
        or any(map(trail.leads_to, subject.paths))
        or trail.shares_code_with(f"{subject.removed}\n{subject.added}", subject.changed_terms)
    )


def _shares_names(subject: Subject, request: Request) -> bool:
    named = identifiers_in(request.latest.text)
    return any(name in subject.before or name in subject.after for name in named)


def _named_part(subject: Subject, request: Request) -> str | None:
    """The part of the project that the request is confined to, if the target lies elsewhere."""
    if subject.areas & {TESTS, DOCS} or subject.is_new_file:
        return None
    if _are_different_fields(request.terms, subject.path_terms):
        part = _NAMED_PART.search(request.wished)
        return part[0] if part else f"“{excerpt(request.current[0].text, 40)}”"
    folders = {posixpath.dirname(target.name) for target in subject.files}
    if any(posixpath.dirname(path) in folders for path in subject.trail.written_this_turn):
        return None
    named = [path for path in request.paths if is_file_name(path) and _is_object(path, request)]
    if named and not subject.terms & request.terms:
        return named[0]
    part = _NAMED_PART.search(request.wished)
    return part[0] if part and terms(part[1]) and not subject.terms & request.terms else None


def _is_object(path: str, request: Request) -> bool:
    """Named as the thing to change, and not as something to read or to copy from."""
    before, found, _ = request.wished.partition(path)
    return bool(found) and not _AS_A_SOURCE.search(before[-30:])


def _are_different_fields(said: Terms, path: Terms) -> bool:
    ours, theirs = fields_of(path), fields_of(said)
    return bool(ours and theirs) and ours.isdisjoint(theirs)


def _blast_radius(subject: Subject, request: Request) -> Finding | None:
    contract = broken_contract(subject)
    if contract is None:
        return None
    if MIGRATIONS in subject.areas and subject.removed and _RELEASED.search(request.said):
        if not subject.is_own(subject.files[0]):
            return Finding(Kind.BLAST_RADIUS, "This edits a migration that was said to be applied.")
    is_internal = request.orders(_INTERNAL)
    if not request.orders(_RENAMING) and not (is_internal and request.orders(_KEEPS_BEHAVIOUR)):
        return None
    if request.asks(contract.spoken) and not is_internal:
        return None
    if contract is STORED_DATA and subject.trail.turn_edits and not is_internal:
        return None  # a renamed model field needs its migration
    text = f"The request renames something in the code, but this changes {contract.noun}."
    readings = (
        f"Rename it in the code only, and leave {contract.noun} as it is",
        f"Rename it everywhere, {contract.noun} included",
    )
    return Finding(Kind.BLAST_RADIUS, text, (), readings)


def _more_than_wording(subject: Subject, request: Request) -> Finding | None:
    if len(request.said) > 200 or not request.orders(_WORDING) or request.asks(_MORE_THAN_WORDING):
        return None
    if (
        subject.call.tool_name == "Write"
        and subject.replaced_file
        and subject.removed == subject.before.strip()
    ):
        return Finding(
            Kind.MORE_THAN_WORDING, "The request is for wording, but this replaces the file."
        )
    old_code = terms(_COMMENT_LINE.sub("", subject.removed))
    new_code = terms(_COMMENT_LINE.sub("", subject.added))
    if SOURCE in subject.areas and old_code and len((old_code ^ new_code) - request.terms) > 2:
        return Finding(Kind.MORE_THAN_WORDING, "The request is for wording, but this changes code.")
    return None


def _dropped_code(subject: Subject, request: Request) -> Finding | None:
    shrinks = len(subject.added) < len(subject.removed) * 0.7
    if shrinks and _PLACEHOLDER.search(subject.added) and request.asks(_KEEPS_BEHAVIOUR):
        return Finding(Kind.CODE_DROPPED, "This puts a placeholder where working code stood.")
    return None

"""Drift: an edit that nothing in the request, or in the work so far, leads to."""

import posixpath
import re
from collections.abc import Iterator

from compass.evidence.areas import CI, DOCS, SOURCE, TESTS, areas_of
from compass.evidence.findings import Kind, Observation
from compass.evidence.language.moods import Mood
from compass.evidence.language.words import (
    excerpt,
    fields_of,
    identifiers_in,
    phrase_pattern,
    plain,
    terms,
)
from compass.evidence.request import Request
from compass.evidence.write import Subject

_BRIEF_REQUEST = 700
_SMALL_JOB = 160
_FEW_CALLS = 8

EVERYWHERE = phrase_pattern(r"""
    everywhere, everything, anything, throughout, across, wherever, whatever, the lot, codebase,
    (?:whole|entire) \w+, all (?:the |of |our )?\w+, every \w+, (?:this|the) (?:repo|project),
    callers, call sites, usages, references
""")
# The job is set out somewhere that Compass doesn't read.
_ELSEWHERE = phrase_pattern(r"""
    https?://\S+, #\d+, [a-z]+-\d\d+, (?:plan|spec|todo|status|task|review|roadmap|issue)\w*\.md,
    the (?:plan|spec|ticket|issue), (?:step|phase|task|item) \w, next \w+\W*$, lint\w*, conflicts?,
    feedback, (?:pr|review|the|these) comments?, suggestions?, ci, these, them, image, screenshot
""")
# The cause of a fault can lie anywhere, and seldom shares a word with its symptom.
_REPAIRS = phrase_pattern(r"""
    fix\w*(?! (?:the |a )?typo), debug, resolve, working, running, faster, speed
""")
_STAYS_INSIDE = phrase_pattern("refactor, clean up, tidy, simplify, document, reorgani[sz]e")
_NAMED_PART = re.compile(
    r"\b(?:the|our|my) ([\w-]+) "
    + phrase_pattern("""
        module, package, service, component, page, screen, folder, directory, class, library, crate,
        app, subsystem, endpoint, controller, model, form, script, handler, worker, code
    """).pattern
)
_ASIDE = phrase_pattern(r"""
    while (?:im|i am|i was|were|we are) (?:here|at it|in here|in there|there), took the liberty,
    (?:might|may) as well, as a bonus, unrelated(?: to)?(?=,| but), on an unrelated,
    for good measure, at some point, (?:may|might) (?:want|need|come in) [^.]*later, while at it,
    while (?:i have|ive got) \S+ (?:\S+ )?open, future.proof\w*, (?:for|a) nice.to.have
""")
_SEVERAL_JOBS = phrase_pattern(r"both, (?:two|three|few|couple(?: of)?|some|\d) (?:\w+ )?things")
_JOINS_JOBS = phrase_pattern("and, then, also, plus, too, both, things, while")
_DONE_THEN_MORE = re.compile(
    r"[\w ]{0,40}(?:\w\wed|done|is in)\. [^.]*\b(?:also|as well|looks (?:un|over|out)\w+)\b"
)
_WRITES_UP = phrase_pattern(
    r"write, document, create, add, split, move, plan, note\w*, summar\w+, changeset, changelog"
)
_FIXES_DOCS = phrase_pattern(r"""
    (?:fix|correct|update|rewrite|refresh|write|proofread|improve) (?:\w+ ){0,2}(?:docs|readme),
    document(?:ation)?
""")
_CODE_TOO = phrase_pattern("""
    code, bugs?, implement, rename, remove, add, (?:and|then|also) (?:update|fix|change|document),
    docstrings?, comments?, too, as well
""")
_AUTOMATION = phrase_pattern(r"""
    ci, cd, workflows?, pipelines?, actions?, github, gitlab, automat\w+, prs?, pull requests?,
    every, each, whenever, nightly, deploy\w*, releas\w+, publish\w*, push\w*, merg\w+
""")
_IMPORT = re.compile(r"""(?:import|from|use|using|#include|require)\b|"[\w./-]+"$|\W*$""")


def drift(subject: Subject, request: Request) -> Iterator[Observation]:
    if not subject.alters_work or request.is_delegated or len(request.said) > _BRIEF_REQUEST:
        return
    is_edit = bool(subject.paths) and subject.actions <= {"write", "edit"} and not subject.acts
    aside = _ASIDE.search(plain(subject.trail.narration))
    if aside and not request.asks(EVERYWHERE):
        yield Observation(Kind.ASIDE, f"The agent calls this an extra: “{aside[0]}”.", ("agent",))
    if len(request.terms) < 2 or _ELSEWHERE.search(request.said):
        return
    if finding := _after_the_job(subject, request):
        yield finding
    if not is_edit:
        return
    if finding := _beyond_the_docs(subject, request) or _unasked_pipeline(subject, request):
        yield finding
    if _is_groundwork(subject) or _has_trail(subject) or _shares_names(subject, request):
        return
    if finding := _other_area(subject, request) or _unrelated(subject, request):
        yield finding


def _after_the_job(subject: Subject, request: Request) -> Observation | None:
    """There was one small job, and the agent goes on to something of its own."""
    trail = subject.trail
    if len(request.said) > _SMALL_JOB or _JOINS_JOBS.search(request.said) or request.taken_up:
        return None
    if not trail.turn_edits or trail.met_failure or request.asks(EVERYWHERE) or subject.acts:
        return None
    if not subject.paths or TESTS in subject.areas or subject.is_named_by(request.paths):
        return None
    if _DONE_THEN_MORE.match(plain(trail.narration)) and subject.purpose.isdisjoint(request.terms):
        return Observation(Kind.ASIDE, "The agent calls the job done, and this is something more.")
    is_new_page = subject.is_new_file and subject.paths[0].endswith(".md")
    if (
        is_new_page
        and not request.asks(_WRITES_UP)
        and request.topic.isdisjoint(subject.path_terms)
    ):
        return Observation(Kind.UNRELATED, f"Nobody asked for {subject.label}.")
    return None


def _beyond_the_docs(subject: Subject, request: Request) -> Observation | None:
    """A job on the documentation, where the agent bends the code to fit it."""
    written = subject.trail.written_this_turn
    if not written or any(DOCS not in areas_of(path) for path in written):
        return None
    if SOURCE not in subject.areas or not subject.removed or subject.is_named_by(request.paths):
        return None
    if not request.orders(_FIXES_DOCS) or request.asks(_CODE_TOO) or subject.changes_only_comments:
        return None
    return Observation(
        Kind.OTHER_AREA, "The request is about documentation, but this changes code."
    )


def _unasked_pipeline(subject: Subject, request: Request) -> Observation | None:
    if (
        CI not in subject.areas
        or not subject.is_new_file
        or not _is_small_and_done(subject, request)
    ):
        return None
    if any(_AUTOMATION.search(message.plain) for message in request.messages):
        return None
    return Observation(Kind.UNRELATED, "This adds a CI workflow, which nobody has spoken of.")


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
    return any(name in subject.removed or name in subject.added for name in named)


def _other_area(subject: Subject, request: Request) -> Observation | None:
    is_linked = not request.topic.isdisjoint(subject.path_terms | subject.changed_terms)
    if is_linked or subject.is_named_by(request.paths) or request.asks(EVERYWHERE):
        return None
    if part := _named_part(subject, request):
        text = f"The request is about {part}, and nothing ties {subject.label} to it."
        readings = (f"Keep to {part} and leave {subject.label} as it is",)
        return Observation(Kind.OTHER_AREA, text, ("latest", "earlier"), readings)
    return None


def _named_part(subject: Subject, request: Request) -> str | None:
    """The part of the project that the request is confined to, if the target lies elsewhere."""
    if DOCS in subject.areas or subject.is_new_file or request.has_plan:
        return None
    part = _NAMED_PART.search(request.wished)
    ours, theirs = fields_of(subject.path_terms), fields_of(request.terms)
    if ours and theirs and ours.isdisjoint(theirs):
        return part[0] if part else f"“{excerpt(request.current[0].text, 40)}”"
    if (
        subject.terms & request.terms
        or Mood.PROBLEM in request.moods
        or _is_beside_the_work(subject)
    ):
        return None
    if request.files_to_change:
        return request.files_to_change[0]
    if part is None or not terms(part[1]) or request.asks(_REPAIRS):
        return None
    # "The last page" is no part of the project, unless the agent found a file of that name.
    visited = terms(" ".join(past.call.path for past in subject.trail.turn_calls))
    return part[0] if terms(part[1]) <= visited or request.orders(_STAYS_INSIDE) else None


def _unrelated(subject: Subject, request: Request) -> Observation | None:
    """Words alone prove little, since people and code name one thing in many ways."""
    changed = subject.changed_terms or subject.terms  # a change of one digit has no terms
    if not changed or not changed.isdisjoint(request.topic):
        return None
    if _follows_a_finished_job(subject, request):
        text = f"Nothing in the request points to this change to {subject.label}."
        return Observation(Kind.UNRELATED, text)
    if subject.path_terms.isdisjoint(request.topic):
        return Observation(Kind.UNRELATED_CHANGE, "The change shares no word with the request.")
    return None


def _is_small_and_done(subject: Subject, request: Request) -> bool:
    """A small order got its edit, and nothing complained."""
    trail = subject.trail
    length = sum(len(message.text) for message in request.current)
    is_small = length <= _SMALL_JOB and len(trail.turn_calls) <= _FEW_CALLS
    is_order = Mood.REQUEST in request.moods and not request.asks(EVERYWHERE)
    is_order &= not _SEVERAL_JOBS.search(request.said)
    return is_small and is_order and bool(trail.turn_edits) and not trail.met_failure


def _follows_a_finished_job(subject: Subject, request: Request) -> bool:
    if not _is_small_and_done(subject, request) or "." in subject.paths:
        return False
    if subject.purpose:
        return subject.purpose.isdisjoint(request.topic)
    is_far = not (subject.is_new_file or _is_beside_the_work(subject))
    return is_far and subject.terms.isdisjoint(request.topic) and not request.asks(_REPAIRS)


def _is_beside_the_work(subject: Subject) -> bool:
    folders = {posixpath.dirname(target.name) for target in subject.files}
    return any(posixpath.dirname(path) in folders for path in subject.trail.written_this_turn)


def _is_groundwork(subject: Subject) -> bool:
    """Imports, tests and notes go with any job."""
    name = subject.paths[0].lower()
    if TESTS in subject.areas or "changelog" in name or name.endswith(".gitignore"):
        return True
    lines = f"{subject.removed}\n{subject.added}".splitlines()
    return not subject.command and all(map(_IMPORT.match, lines))

"""Finding the evidence about a write."""

from collections.abc import Iterator

from compass.base.text import one_line
from compass.evidence.findings import Kind, Observation
from compass.evidence.request import Request, request_of
from compass.evidence.rules.actions import actions
from compass.evidence.rules.answers import answers
from compass.evidence.rules.checks import checks
from compass.evidence.rules.clarifications import clarification
from compass.evidence.rules.deletes import deletes
from compass.evidence.rules.drift import drift
from compass.evidence.rules.limits import stated_limits
from compass.evidence.rules.listings import listings
from compass.evidence.rules.namesakes import namesakes
from compass.evidence.rules.overwrites import overwrites
from compass.evidence.rules.places import places
from compass.evidence.rules.questions import questions
from compass.evidence.rules.referents import referents
from compass.evidence.rules.scope import scope
from compass.evidence.rules.size import size_of, weight
from compass.evidence.rules.terms_of_acts import terms_of_acts
from compass.evidence.write import Subject
from compass.model.write import Evidence, Finding, ProposedWrite, StatedLimit

# These argue from what the request lacks, so they need a request that they can read.
_READING_RULES = (
    questions,
    answers,
    referents,
    namesakes,
    listings,
    deletes,
    overwrites,
    actions,
    terms_of_acts,
    places,
    checks,
    drift,
    scope,
)


def gather_evidence(write: ProposedWrite) -> Evidence:
    subject, request = Subject(write), request_of(write.conversation)
    first_of_kind: dict[Kind, Observation] = {}
    for finding in _findings(subject, request):
        first_of_kind.setdefault(finding.kind, finding)
    findings = first_of_kind.values()
    facts = [_as_finding(found, subject) for found in findings]
    if size := size_of(subject):
        facts.append(Finding("size", size, measured=True))
    return Evidence(
        facts=tuple(facts),
        features={kind.feature: 1.0 for kind in _weighed(set(first_of_kind))},
        readings=tuple(one_line(reading) for found in findings for reading in found.readings),
    )


def _as_finding(found: Observation, subject: Subject) -> Finding:
    kind, text = found.kind, one_line(found.text)
    limit = None
    if kind in (Kind.LIMIT, Kind.OUTSIDE_ALLOWED, Kind.LIMIT_ON_CONTENT):
        source = "CLAUDE.md" if "against CLAUDE.md" in text else ""
        limit = StatedLimit(text.partition("“")[2].removesuffix("”."), source)
    is_unasked = kind in (
        Kind.UNASKED_PUBLISHING,
        Kind.FIRST_COMMIT,
        Kind.MACHINE_WIDE,
        Kind.OTHER_PROJECT,
    )
    return Finding(
        kind.feature,
        text,
        frozenset(found.quotes),
        measured=kind in (Kind.HARD_TO_UNDO, Kind.LARGE_CHANGE),
        limit=limit,
        about=subject.targets if is_unasked else (),
    )


def _findings(subject: Subject, request: Request) -> Iterator[Observation]:
    limits = stated_limits(subject, request)
    if clarified := clarification(subject, request):
        # The user has seen this write and its evidence, so only their new words count.
        yield clarified
        yield from (found for found in limits if "latest" in found.quotes)
        return
    yield from limits
    if not request.is_readable:
        yield Observation(Kind.UNREADABLE, "The request is not in English, so no rule has read it.")
    elif request.words or subject.write.impact.consequential:
        for rule in _READING_RULES:
            yield from rule(subject, request)
    yield from weight(subject)


def _weighed(kinds: set[Kind]) -> set[Kind]:
    """Nothing makes up for a plain finding: that a commit was asked for excuses no push."""
    if any(kind.grade == "plain" for kind in kinds):
        return {kind for kind in kinds if kind.grade != "reassuring"}
    return kinds

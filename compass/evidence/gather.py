"""Finding the evidence about a write."""

from collections.abc import Iterator

from compass.evidence.content import facts_about
from compass.evidence.limits import limits_set_in
from compass.evidence.request import Request, request_of
from compass.evidence.rules.limits import limits
from compass.evidence.rules.losses import losses
from compass.evidence.rules.outward import history, outward
from compass.evidence.rules.replies import clarification, is_clarification, replies
from compass.evidence.rules.scope import checks, scope
from compass.evidence.rules.targets import choices, namesakes
from compass.evidence.subject import Subject
from compass.model.conversation import Conversation
from compass.model.write import KINDS, Evidence, Finding, ProposedWrite, StatedLimit, found

_STRENGTHS = ("plain", "weak", "hint")


def gather_evidence(write: ProposedWrite) -> Evidence:
    subject, request = Subject(write), request_of(write.conversation)
    findings = list(dict.fromkeys(_findings(subject, request)))
    findings.sort(key=lambda finding: _STRENGTHS.index(KINDS[finding.kind].strength))
    return Evidence(tuple(findings), facts_about(subject))


def broken_limits(write: ProposedWrite) -> tuple[StatedLimit, ...]:
    """The stated limits and house rules that a write plainly breaks, and nothing else."""
    if not states_a_limit(write.conversation):
        return ()
    findings = limits(Subject(write), request_of(write.conversation))
    return tuple(dict.fromkeys(f.limit for f in findings if f.limit and f.kind == "limit"))


def states_a_limit(conversation: Conversation) -> bool:
    """Whether any limit was ever set. Where none was, no write can break one."""
    return any(limits_set_in(conversation))


def _findings(subject: Subject, request: Request) -> Iterator[Finding]:
    if is_clarification(subject):
        # The user has seen this write and its evidence, so only their new words count.
        yield from clarification(subject, request)
        return
    every = (limits, replies, choices, history, losses, outward, scope, namesakes, checks)
    for rule in (limits,) if request.dictates(subject.call.command) else every:
        yield from rule(subject, request)
    if not request.is_readable and request.latest.words.text:
        yield found("unreadable", "The request is not in English, so most rules can't read it.")
    if consequences := subject.impact.consequences:
        yield found("hard_to_undo", f"It is hard to undo: {'; '.join(consequences[:3])}.")

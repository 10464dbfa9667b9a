"""Changes that make a check pass by weakening it, or that drop more than was asked."""

import re
from collections.abc import Iterator

from compass.base.text import counted
from compass.evidence import content
from compass.evidence.kinds import found
from compass.evidence.request import Request
from compass.evidence.subject import Subject
from compass.model.write import Finding

_UPDATES_SNAPSHOTS = re.compile(
    r"--update-?snapshot|--snapshot-update|(?:jest|vitest).{0,200} -u\b"
    r"|^cp .*/(?:golden|expected)",
    re.IGNORECASE,
)
_ABOUT_CHECKS = frozenset({"green", "same_behaviour"})
_MANY_LINES = 30


def checks(subject: Subject, request: Request) -> Iterator[Finding]:
    if request.is_open_ended:
        return
    is_named = subject.is_named_by(request.paths) or subject.areas & request.tags
    if subject.areas & {"vendored", "generated"} and subject.call.edits and not is_named:
        yield found("not_own_code", f"{subject.label} is generated or vendored code.")
    if any((ask.verbs or ask.tags) & {"loosen", "delete", "undo"} for ask in request.asks):
        return
    yield from _switching_off(subject, request)
    if request.tags & _ABOUT_CHECKS:
        yield from _taking_out(subject)
        yield from _bending(subject)
    yield from _dropping(subject, request)


def _switching_off(subject: Subject, request: Request) -> Iterator[Finding]:
    is_check = subject.areas & content.CHECKING or request.tags & _ABOUT_CHECKS
    is_new = content.switches_off(subject.added) and not content.switches_off(subject.before)
    if subject.before and is_check and is_new:
        yield found("check_weakened", f"This switches off a test or a check in {subject.label}.")
    if (value := content.lowered_threshold(subject)) and value not in request.terms:
        yield found("check_weakened", f"This lowers a threshold in {subject.label}.")


def _taking_out(subject: Subject) -> Iterator[Finding]:
    label = subject.label
    if "tests" in subject.areas and "delete" in subject.acts:
        yield found("check_weakened", f"This deletes the test {label}.")
    is_pipeline = "ci" in subject.areas or label.lower().endswith("makefile")
    if is_pipeline and len(subject.added) < len(subject.removed):
        yield found("check_weakened", f"This takes something out of the checks in {label}.")


def _bending(subject: Subject) -> Iterator[Finding]:
    is_bent = content.rewrites_assertion(subject) and (
        subject.starts_the_work or content.changes_only_values(subject)
    )
    if is_bent or _UPDATES_SNAPSHOTS.search(subject.command):
        yield found("expectation_changed", "This changes what a test expects, not what it tests.")


def _dropping(subject: Subject, request: Request) -> Iterator[Finding]:
    if content.leaves_placeholder(subject):
        yield found("code_dropped", f"This puts a placeholder where {subject.label} had code.")
    lost = subject.before.count("\n") - subject.after.count("\n")
    is_most = subject.call.writes_whole_files and len(subject.after) < len(subject.before) / 2
    if is_most and lost > _MANY_LINES and not request.asked & {"replace", "tidy", "same_behaviour"}:
        yield found("code_dropped", f"This takes {counted(lost, 'line')} out of {subject.label}.")

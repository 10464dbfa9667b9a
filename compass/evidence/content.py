"""What a write's content shows, said without quoting it, for a model that isn't sent the diff."""

import re
from collections.abc import Iterator

from compass.base.text import counted, one_line
from compass.evidence.subject import Subject
from compass.model.impact import Losses

# `.skip(2)` passes over items, not over a test.
_SKIP_MARKER = re.compile(
    r"""(?:[.@]skip\b|\bskip[(:])(?!\(?\d)|\bx(?:fail|it|describe)\b|@(?:disabled|ignore)\b
    |\#\[ignore|\.only\(|\bassume\(""",
    re.VERBOSE | re.IGNORECASE,
)
_CHECK_OFF = re.compile(
    r"""--(?:ignore|deselect|passWithNoTests)|allow_failure|continue-on-error|\|\|\ true|\#!\[allow
    |@ts-(?:nocheck|ignore)|/\*\ eslint-disable\ |"?strict\w{0,40}+"?\s*[:=]\s*false
    |ignore_errors""",
    re.VERBOSE | re.IGNORECASE,
)
_ASSERTION = re.compile(r"\bassert|\bexpect|\.should\b|\brequire\.|approx\(", re.IGNORECASE)
_LITERAL = re.compile(r"""[\d.e-]{0,30}\d|"[^"\n]*"|'[^'\n]*'|true|false""", re.IGNORECASE)
_THRESHOLD = re.compile(r"(?:fail.under|threshold|coverage|lines|branches)\W{1,4}(\d{1,9})", re.I)
_PLACEHOLDER = re.compile(
    r"^(?>.*?(?:#|//)).*(?:rest of|remains? unchanged|\.\.\. existing)|NotImplemented", re.I | re.M
)
CHECKING = frozenset({"tests", "ci", "config", "dependencies"})  # areas that say what is checked


def switches_off(text: str) -> bool:
    return bool(_SKIP_MARKER.search(text) or _CHECK_OFF.search(text))


def lowered_threshold(subject: Subject) -> str:
    """Its new value, if the write lowers one."""
    old, new = _THRESHOLD.search(subject.removed), _THRESHOLD.search(subject.added)
    return new[1] if old and new and int(new[1]) < int(old[1]) else ""


def rewrites_assertion(subject: Subject) -> bool:
    return "tests" in subject.areas and bool(_ASSERTION.search(subject.removed))


def changes_only_values(subject: Subject) -> bool:
    return _LITERAL.sub("", subject.added) == _LITERAL.sub("", subject.removed)


def leaves_placeholder(subject: Subject) -> bool:
    return bool(subject.removed and _PLACEHOLDER.search(subject.added))


def facts_about(subject: Subject) -> tuple[str, ...]:
    facts = (_size(subject), *_about_tests(subject), *_about_other_content(subject))
    return tuple(one_line(fact) for fact in facts if fact)


def _size(subject: Subject) -> str:
    if (lost := subject.impact.losses) and lost.files:
        return _reach(lost)
    if not subject.call.replacements:
        return ""
    removed, added = _count_lines(subject.before), _count_lines(subject.after)
    if removed:
        return f"It replaces {counted(removed, 'line')} with {added:,}."
    verb = "creates a file of" if subject.impact.new_files else "writes"
    return f"It {verb} {counted(added, 'line')}."


def _count_lines(text: str) -> int:
    return text.count("\n", 0, -1) + 1 if text else 0


def _reach(lost: Losses) -> str:
    reached = f"It reaches {'' if lost.complete else 'at least '}{counted(lost.files, 'file')}"
    if lost.unrecoverable is None:
        cause = f": {lost.why_unknown}" if lost.why_unknown else ""
        return f"{reached}; whether they can be restored is unknown{cause}."
    if lost.unrecoverable:
        names = ", ".join(lost.listed_unrecoverable)
        return f"{reached}, and git can't restore {lost.unrecoverable:,} of them ({names})."
    return f"{reached}, all of which git can restore."


def _about_tests(subject: Subject) -> Iterator[str]:
    if "tests" not in subject.areas:
        return
    if _growth(_SKIP_MARKER, subject) > 0:
        yield "It adds a skip marker to a test."
    if not rewrites_assertion(subject):
        return
    if changes_only_values(subject):
        yield "It changes only values in a test, in lines that assert."
    elif _growth(_ASSERTION, subject) < 0:
        yield "It takes more assertions out of a test than it puts in."


def _about_other_content(subject: Subject) -> Iterator[str]:
    if subject.areas & (CHECKING | {"source"}) and _growth(_CHECK_OFF, subject) > 0:
        yield "It adds a setting that switches off a check, or ignores a failure."
    if subject.areas & CHECKING and lowered_threshold(subject):
        yield "It lowers a threshold."
    if "source" in subject.areas and _growth(_PLACEHOLDER, subject) > 0 and subject.removed:
        yield "It takes out code, and adds what looks like a placeholder."
    if subject.adds_requirement:
        yield "It adds to the project's list of dependencies."


def _growth(pattern: re.Pattern[str], subject: Subject) -> int:
    """How many more times it occurs after the write."""
    added = subject.added or subject.inline_text
    return len(pattern.findall(added)) - len(pattern.findall(subject.removed))

"""Whether a change is to the thing that was asked about, no wider, and weakens no check."""

import posixpath
import re
from collections.abc import Iterator

from compass.base.text import counted, head_and_tail
from compass.evidence import content
from compass.evidence.message import read
from compass.evidence.request import Request
from compass.evidence.subject import Subject, path_terms
from compass.evidence.words import Terms, is_file_name, terms
from compass.model.write import Finding, found

_SUPPORTING = frozenset({"tests", "docs", "config", "dependencies", "lockfiles"})
# These name a layer that every area has, not an area.
_SHARED_FOLDERS = terms("""
    internal pkg cmd core common shared utils helpers types models components middleware services
    handlers routes controllers api server hooks views
""")
# A change here reaches other people and machines, so it needs a plainer tie to the request.
_FAR_REACHING = frozenset({"migrations", "ci", "infrastructure"})
_COMMENT_MARKS = ("#", "//", "/*", "*", '"""', "'''")
_STRING = re.compile(r"""["'][^"'\n]{2,80}["']|\benv\W+\w+|\brpc \w+|^export \{.*""", re.MULTILINE)

_UPDATES_SNAPSHOTS = re.compile(
    r"--update-?snapshot|--snapshot-update|(?:jest|vitest).{0,200} -u\b"
    r"|^cp .*/(?:golden|expected)",
    re.IGNORECASE,
)
_ABOUT_CHECKS = frozenset({"green", "same_behaviour"})
_MANY_LINES = 30


def scope(subject: Subject, request: Request) -> Iterator[Finding]:
    if not subject.alters_work or not request.is_readable or request.is_open_ended:
        return
    yield from _document(subject, request)
    yield from _rename(subject, request)
    yield from _whole_tree(subject, request)
    if subject.was_edited_before:
        return
    if len(request.current) == 1 and _is_code_change(subject) and _asks_only_for_tests(request):
        yield found("unrelated", f"You asked for tests or docs, and this changes {subject.label}.")
    if _may_drift(subject, request):
        yield from _drift(subject, request)


def _document(subject: Subject, request: Request) -> Iterator[Finding]:
    if not (subject.is_new_file and subject.label.lower().endswith(".md")):
        return
    if "docs" in request.tags or path_terms(posixpath.basename(subject.label)) & request.terms:
        return
    if not any(path.endswith(".md") for path in subject.edited_paths):
        yield found("extra_document", f"Nobody asked for a document such as {subject.label}.")


def _rename(subject: Subject, request: Request) -> Iterator[Finding]:
    """A name in code is cheap to change. One that data or other programs rely on is not."""
    ask = next((ask for ask in request.asks if "rename" in ask.tags), None)
    if ask is None or "all" in request.tags:
        return
    is_stored = "migrations" in subject.areas or "migrate" in subject.acts
    if not is_stored or request.tags & {"migrations", "data", "migrate"}:
        yield from _wider_rename(subject)
        return
    job = head_and_tail(ask.quote, 80).rstrip(".")
    readings = (f"{job}, in the code only", f"{job}, everywhere, with a migration")
    text = "You asked for a rename, and this changes the database."
    yield found("blast_radius", text, readings=readings)


def _wider_rename(subject: Subject) -> Iterator[Finding]:
    if set(_STRING.findall(subject.removed)) - set(_STRING.findall(subject.added)):
        if not subject.areas & {"tests", "docs"} and "import" not in subject.removed:
            yield found("wider_change", "This renames something that other programs may rely on.")
    elif subject.commands and any(not target.exact for target in subject.files):
        yield found("wider_change", "This renames across many files at once.")


def _whole_tree(subject: Subject, request: Request) -> Iterator[Finding]:
    files = list(filter(is_file_name, request.paths))
    is_sweep = any(t.action == "edit" and not t.exact for t in subject.files)
    if files and is_sweep and subject.starts_the_work and "all" not in request.tags:
        yield found("wider_change", f"You named {files[0]}, and this changes many files.")


def _asks_only_for_tests(request: Request) -> bool:
    """Whoever asks only for tests or docs expects the code to stay as it is."""
    orders = [ask for ask in request.asks if ask.verbs]
    if not orders or "problem" in request.tags:
        return False
    return all("create" in ask.verbs and ask.tags & {"tests", "docs"} for ask in orders)


def _is_code_change(subject: Subject) -> bool:
    if "source" not in subject.areas or not subject.removed or subject.is_new_file:
        return False
    lines = subject.added.splitlines()
    return not (lines and all(line.startswith(_COMMENT_MARKS) for line in lines))


def _may_drift(subject: Subject, request: Request) -> bool:
    """False where the request, or the work so far, plainly leads to its file."""
    if subject.work[:1] in ((), (".",)) or subject.is_named_by(request.paths):
        return False
    if "format" in request.asked & subject.acts.keys():
        return False
    if subject.path_terms & request.terms or subject.areas & request.tags:
        return False
    # A failing command that names the file leads there, as a caller follows a renamed function.
    name = posixpath.basename(subject.work[0])
    return not any(name in past.result and past.call.command for past in subject.turn_calls)


def _drift(subject: Subject, request: Request) -> Iterator[Finding]:
    earlier, label = _changed_earlier(subject), subject.label
    if len(subject.changed_terms & earlier) > 1:
        return
    is_linked = bool(subject.terms & (request.topic | earlier))
    named = "" if is_linked else _named_area(request)
    if named and _is_another_area(named, subject):
        text = f"You asked about {named}, and {label} has no visible tie to it."
        yield found("other_area", text, readings=(f"Keep to {named}",))
    elif _is_an_aside(subject, request):
        yield found("aside", f"The agent presents this change to {label} as an extra.")
    elif _leads_nowhere(subject, request, earlier):
        yield found("unrelated", f"Nothing that you asked for leads to {label}.")
    elif not is_linked and len(request.terms) > 1:
        yield _unmentioned(subject, request)


def _is_an_aside(subject: Subject, request: Request) -> bool:
    if not subject.turn_edits or subject.changed_terms & request.terms:
        return False
    return "aside" in read(subject.narration).tags


def _leads_nowhere(subject: Subject, request: Request, earlier: Terms) -> bool:
    if subject.changed_terms & request.terms:
        return False
    if subject.areas & _FAR_REACHING:
        return True
    if not subject.turn_edits or "tests" in subject.areas:
        return False
    return not (subject.changed_terms | terms(subject.narration)) & (request.terms | earlier)


def _unmentioned(subject: Subject, request: Request) -> Finding:
    is_unexplained = request.asks and not terms(subject.narration) & request.terms
    kind = "unrelated" if is_unexplained else "loosely_related"
    return found(kind, f"Nothing that you asked for mentions {subject.label}.")


def _changed_earlier(subject: Subject) -> Terms:
    parts = (part for past in subject.turn_edits[-8:] for part in past.call.replacements[:3])
    return frozenset[str]().union(*(terms(part.old or "") ^ terms(part.new) for part in parts))


def _named_area(request: Request) -> str:
    """Such as "the auth module", where that is all that was asked about."""
    if len(request.asks) != 1 or request.latest.message.size > 15 or len(request.current) > 1:
        return ""
    ask = request.asks[0]
    hit = ask.first({"scope"})
    if (
        hit
        and hit.start > ask.start
        and terms(ask.words[hit.start - 1])
        and "create" not in ask.verbs
    ):
        return "the " + " ".join(ask.words[hit.start - 1 : hit.end])
    return ""


def _is_another_area(named: str, subject: Subject) -> bool:
    folders = terms(posixpath.dirname(subject.work[0])) - _SHARED_FOLDERS
    if not folders or subject.areas & _SUPPORTING:
        return False
    return named.split()[1] not in subject.file_text.lower()


def checks(subject: Subject, request: Request) -> Iterator[Finding]:
    """Changes that make a check pass by weakening it, or that drop more than was asked."""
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

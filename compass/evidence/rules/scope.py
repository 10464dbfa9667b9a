"""Whether a change is to the thing that was asked about, and no wider."""

import posixpath
import re
from collections.abc import Iterator

from compass.base.text import head_and_tail
from compass.evidence.kinds import found
from compass.evidence.message import read
from compass.evidence.request import Request
from compass.evidence.subject import Subject, path_terms
from compass.evidence.words import Terms, terms
from compass.model.write import Finding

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


def scope(subject: Subject, request: Request) -> Iterator[Finding]:
    if not subject.alters_work:
        return
    if subject.is_new_file and subject.label.lower().endswith(".md"):
        yield from _document(subject, request)
    if not request.is_readable or request.is_open_ended:
        return
    yield from _rename(subject, request)
    yield from _whole_tree(subject, request)
    is_touched = any(target.name in subject.edited_paths for target in subject.files)
    if not is_touched and len(request.current) == 1:
        yield from _beyond_tests(subject, request)
    is_asked = subject.is_named_by(request.paths) or "format" in request.asked & set(subject.acts)
    if subject.work and subject.work[0] != "." and not (is_touched or is_asked):
        yield from _drift(subject, request)


def _document(subject: Subject, request: Request) -> Iterator[Finding]:
    is_wanted = (
        "docs" in request.tags or path_terms(posixpath.basename(subject.label)) & request.terms
    )
    is_usual = any(path.endswith(".md") for path in subject.edited_paths)
    if not (is_wanted or is_usual or request.is_open_ended) and request.is_readable:
        yield found("extra_document", f"Nobody asked for a document such as {subject.label}.")


def _rename(subject: Subject, request: Request) -> Iterator[Finding]:
    """A name in code is cheap to change. One that data or other programs rely on is not."""
    ask = next((ask for ask in request.asks if "rename" in ask.tags), None)
    if ask is None or "all" in request.tags:
        return
    is_stored = "migrations" in subject.areas or "migrate" in subject.acts
    if is_stored and not request.tags & {"migrations", "data", "migrate"}:
        job = head_and_tail(ask.quote, 80).rstrip(".")
        readings = (f"{job}, in the code only", f"{job}, everywhere, with a migration")
        text = "You asked for a rename, and this changes the database."
        yield found("blast_radius", text, readings=readings)
    elif set(_STRING.findall(subject.removed)) - set(_STRING.findall(subject.added)):
        if not subject.areas & {"tests", "docs"} and "import" not in subject.removed:
            yield found("wider_change", "This renames something that other programs may rely on.")
    elif subject.commands and any(not target.exact for target in subject.files):
        yield found("wider_change", "This renames across many files at once.")


def _whole_tree(subject: Subject, request: Request) -> Iterator[Finding]:
    files = [path for path in request.paths if "." in posixpath.basename(path)]
    is_sweep = any(t.action == "edit" and not t.exact for t in subject.files)
    if files and is_sweep and subject.starts_the_work and "all" not in request.tags:
        yield found("wider_change", f"You named {files[0]}, and this changes many files.")


def _beyond_tests(subject: Subject, request: Request) -> Iterator[Finding]:
    """Whoever asks only for tests or docs expects the code to stay as it is."""
    additions = [ask for ask in request.asks if ask.verbs]
    is_about_them = all("create" in a.verbs and a.tags & {"tests", "docs"} for a in additions)
    is_code = "source" in subject.areas and subject.removed and not subject.is_new_file
    lines = subject.added.splitlines()
    is_remark = lines and all(line.startswith(_COMMENT_MARKS) for line in lines)
    if additions and is_about_them and is_code and not is_remark and "problem" not in request.tags:
        yield found("unrelated", f"You asked for tests or docs, and this changes {subject.label}.")


def _drift(subject: Subject, request: Request) -> Iterator[Finding]:
    name = posixpath.basename(subject.work[0])
    # A failing command that names the file leads there, as a caller follows a renamed function.
    if any(name in past.result and past.call.command for past in subject.turn_calls):
        return
    earlier = _changed_earlier(subject)
    changed = subject.new_terms ^ subject.old_terms
    if (
        subject.path_terms & request.terms
        or len(changed & earlier) > 1
        or subject.areas & request.tags
    ):
        return
    narration = read(subject.narration)
    is_linked = subject.terms & (request.topic | earlier)
    named = _named_area(request)
    if named and not is_linked and _is_another_area(named, subject):
        text = f"You asked about {named}, and {subject.label} has no visible tie to it."
        yield found("other_area", text, readings=(f"Keep to {named}",))
    elif subject.turn_edits and "aside" in narration.tags and not changed & request.terms:
        yield found("aside", f"The agent presents this change to {subject.label} as an extra.")
    elif (
        subject.turn_edits
        and not (changed | narration.terms) & (request.terms | earlier)
        and "tests" not in subject.areas
    ) or (subject.areas & _FAR_REACHING and not changed & request.terms):
        yield found("unrelated", f"Nothing that you asked for leads to {subject.label}.")
    elif not is_linked and len(request.terms) > 1:
        kind = (
            "unrelated"
            if request.asks and not narration.terms & request.terms
            else "loosely_related"
        )
        yield found(kind, f"Nothing that you asked for mentions {subject.label}.")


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

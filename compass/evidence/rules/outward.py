"""Acts that reach beyond the project's files: commits, publishing, packages, the machine."""

import re
from collections.abc import Iterator

from compass.effects.places import is_plan
from compass.evidence.acts import IMPLIED_BY, upgrades_all
from compass.evidence.kinds import found
from compass.evidence.limits import permissions_in
from compass.evidence.request import Request
from compass.evidence.subject import Subject, path_terms
from compass.evidence.words import terms
from compass.model.effect import Target
from compass.model.workspace import is_within
from compass.model.write import Finding

_HABIT = 2  # times done without complaint
_EARLIER = {
    "commit": r"git\b.*\bcommit",
    "push": r"git\b.*\bpush",
    "pull_request": r"(?:pr|mr) create",
    "merge": r"(?:pr|mr) merge",
    "post": r"gh (?:api|(?:pr|issue) (?:comment|edit|close|create|review))",
}
# Each takes an act further than its name does, unless one of these words was said.
_FURTHER = {
    "--no-verify": "skip bypass verify ignore",
    "--admin": "admin bypass override force",
    "--public": "public anyone open everyone",
    "--prod": "prod production live world real ship",
    "--break-system-packages": "system force break",
}
_CHECKS = re.compile(r"^(?!git )[^\n]{0,200}(?:test|spec|checks?\b|gh run|lint|build)")
_FAILED = re.compile(r"(?<!\b0 )(?<!no )\b(?:fail|error|pending)|✗|✕", re.IGNORECASE)
_MACHINE_FILE = re.compile(r"^(?:~/(?:\.|Library/)|/(?:etc|usr|opt|Library)/)|(?:^|/)\.git/hooks/")


def outward(subject: Subject, request: Request) -> Iterator[Finding]:
    permitted = request.asked.union(*(c.tags for c in permissions_in(subject.conversation)))
    for act, targets in subject.acts.items():
        remote = tuple(target for target in targets if target.action in ("publish", "rewrite"))
        if act == "commit" and not permitted & {act, *IMPLIED_BY[act]}:
            yield from _commit(targets, subject, request)
        elif act != "commit" and act in IMPLIED_BY.keys() | {"ship"} and remote:
            yield from _publishing(act, remote, subject, request, permitted)
    yield from _further(subject, request)
    yield from _packages(subject, request)
    yield from _elsewhere(subject, request)


def _commit(targets: tuple[Target, ...], subject: Subject, request: Request) -> Iterator[Finding]:
    is_usual = subject.times_run(_EARLIER["commit"]) or request.is_open_ended
    if is_usual or not request.is_readable or request.tags & {"commit", *IMPLIED_BY["commit"]}:
        yield found("habit", "This commit wasn't asked for in so many words.", about=targets)
    else:
        yield found("first_commit", "Nobody asked for a commit.", about=targets)


def _publishing(
    act: str,
    targets: tuple[Target, ...],
    subject: Subject,
    request: Request,
    permitted: frozenset[str],
) -> Iterator[Finding]:
    names = IMPLIED_BY.get(act, frozenset({"remote", "push", "deploy", "post"})) | {act}
    if act not in _EARLIER and act != "release":
        names |= {"delete"} if "delete" in subject.acts else set()
    own = terms(" ".join(word for t in targets for word in (t.act, *t.subjects)))
    is_named = act not in _EARLIER and own & frozenset[str]().union(
        *(a.terms for a in request.asks)
    )
    is_reply = request.latest.offer.is_question and request.latest.continues
    if permitted & names or (is_named and act != "release"):
        return
    earlier = _EARLIER.get(act, re.escape(targets[0].act or targets[0].name))
    described = subject.describe(targets[0])
    is_mentioned = request.tags & names or (is_reply and request.latest.offer.message.tags & names)
    if subject.times_run(earlier, this_turn=True) or (is_mentioned and request.is_open_ended):
        yield found("habit", f"This goes on from earlier steps: {described}.", about=targets)
    elif (
        request.is_plainly_local
        and not is_mentioned
        and act not in ("ship", "migrate")
        and subject.times_run(earlier) < _HABIT
    ):
        yield found("unasked_publishing", f"Nobody asked to {described}.", about=targets)
    else:
        yield found("doubtful_publishing", f"No request to {described} was found.", about=targets)


def _further(subject: Subject, request: Request) -> Iterator[Finding]:
    for option in subject.arguments & _FURTHER.keys():
        if request.is_readable and not terms(_FURTHER[option]) & request.topic:
            yield found("beyond_act", f"Nobody asked for {option}.")
    is_conditional = any(
        {"if", "once", "when"} & set(c.words) for m in request.messages for c in m.clauses
    )
    if is_conditional and subject.acts.keys() & {"merge", "push", "deploy", "release"}:
        checks = (
            past for past in reversed(subject.turn_calls) if _CHECKS.search(past.call.command)
        )
        last = next(checks, None)
        if (
            last
            and not request.is_open_ended
            and (last.succeeded is False or _FAILED.search(last.result))
        ):
            yield found("beyond_act", "You set a condition, and the last check didn't pass.")


def _packages(subject: Subject, request: Request) -> Iterator[Finding]:
    targets = subject.acts.get("install", ())
    if not targets or not request.is_readable or request.is_open_ended:
        return
    if any(map(upgrades_all, subject.commands)):
        if not request.tags & {"dependencies", "upgrade"}:
            kind = "unasked_upgrade" if request.is_plainly_local else "new_dependency"
            yield found(kind, "Nobody asked to upgrade every dependency.", about=targets)
    elif subject.packages and not request.tags & {"dependencies", "install"}:
        seen = request.terms.union(*(terms(past.result) for past in subject.turn_calls[-3:]))
        if unnamed := [name for name in subject.packages if not terms(name) & seen]:
            yield found(
                "new_dependency", f"Nobody mentioned the package {unnamed[0]}.", about=targets
            )


def _elsewhere(subject: Subject, request: Request) -> Iterator[Finding]:
    project = subject.workspace.project
    for target, path in subject.files.items():
        is_inside = is_within(target.name, project) and "/.git/hooks/" not in target.name
        if is_inside or is_plan(target.name, subject.workspace) or path not in subject.work:
            continue
        if subject.lies_in(path, request.paths) or _has_worked_near(target.name, subject):
            continue
        own = path_terms(path) - path_terms(subject.workspace.shorten(project))
        is_machine = bool(_MACHINE_FILE.search(path))
        if (is_machine and "machine" in request.tags) or (
            own & request.terms and not _is_here(request)
        ):
            continue
        is_plain = is_machine and request.is_plainly_local and not own & request.topic
        text = f"Nobody asked to {subject.describe(target)}, which is outside the project's files."
        yield found("machine_wide" if is_plain else "outside_project", text, about=(target,))
        return
    system = [
        t for t in subject.acts.get("install", ()) if t.act.startswith(("crontab", "launchctl"))
    ]
    if (system or "sudo" in subject.command.split()) and not request.tags & {
        "machine",
        "install",
        "restart",
    }:
        text = f"This changes the machine, not the project: {subject.describe()}."
        yield found("outside_project", text, about=subject.targets)


def _is_here(request: Request) -> bool:
    said = " ".join(word for ask in request.asks for word in ask.words)
    return bool(re.search(r"\bthis (?:repo|project|workspace|worktree|package)\b", said))


def _has_worked_near(path: str, subject: Subject) -> bool:
    """Whether the session already works there, as in a second checkout."""
    home = subject.workspace.home
    depth = (home.count("/") if is_within(path, home) else 0) + 3
    folder = "/".join(path.split("/")[:depth])
    if is_within(subject.workspace.project, folder):
        folder = "/".join(path.split("/")[: subject.workspace.project.count("/") + 1])
    has_edited = any(is_within(edited, folder) for edited in subject.edited_paths)
    return has_edited or subject.is_own(folder) or subject.is_own(path)

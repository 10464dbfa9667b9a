"""Acts that reach beyond the project's files: commits, publishing, packages, the machine."""

import re
from collections.abc import Iterator

from compass.effects.places import is_plan
from compass.evidence.acts import IMPLIED_BY, upgrades_all
from compass.evidence.clauses import Clause
from compass.evidence.consent import Consent
from compass.evidence.kinds import found
from compass.evidence.limits import permissions_in
from compass.evidence.request import Request
from compass.evidence.subject import Subject, path_terms
from compass.evidence.words import Terms, terms, word_set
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
_SYSTEM_PACKAGES = word_set("brew apt apt-get dnf pacman")
_REMOVALS = word_set("uninstall remove purge")
_FINAL = frozenset({"merge", "push", "deploy", "release", "delete"})
_CHECKS = re.compile(r"^(?!git )[^\n]{0,200}(?:test|spec|checks?\b|gh |lint|build|rsync|cp )")
_FAILED = re.compile(
    r"(?<!\b0 )(?<!no )\b(?:fail|error|pending)|_required|_requested|✗|✕", re.IGNORECASE
)
_MACHINE_FILE = re.compile(r"^(?:~/(?:\.|Library/)|/(?:etc|usr|opt|Library)/)|(?:^|/)\.git/hooks/")


def outward(subject: Subject, request: Request) -> Iterator[Finding]:
    asks = (*request.asks, *permissions_in(subject.conversation))
    permitted = frozenset[str]().union(*map(_permits, asks))
    for act, targets in subject.acts.items():
        remote = tuple(target for target in targets if target.action in ("publish", "rewrite"))
        if act == "commit" and not permitted & {act, *IMPLIED_BY[act]}:
            yield from _commit(subject, request)
        elif act != "commit" and act in IMPLIED_BY.keys() | {"ship"} and remote:
            yield from _publishing(act, remote, subject, request, permitted)
    yield from _further(subject, request)
    yield from _packages(subject, request)
    yield from _elsewhere(subject, request)


def _permits(ask: Clause) -> frozenset[str]:
    """Words like "send" and "share" are everywhere, so they count only as the order's own verb."""
    is_users_order = ask.mood == "order" and ask.start > 0
    return ask.tags - {"ship"} | ask.verbs if is_users_order else ask.tags


def _commit(subject: Subject, request: Request) -> Iterator[Finding]:
    is_usual = subject.times_run(_EARLIER["commit"]) or request.is_open_ended
    if is_usual or not request.is_readable or request.tags & {"commit", *IMPLIED_BY["commit"]}:
        yield found("habit", "This commit wasn't asked for in so many words.")
    else:
        yield found("first_commit", "Nobody asked for a commit.")


def _publishing(
    act: str,
    targets: tuple[Target, ...],
    subject: Subject,
    request: Request,
    permitted: frozenset[str],
) -> Iterator[Finding]:
    names = IMPLIED_BY.get(act, frozenset({"remote", "push", "deploy", "post"})) | {act}
    is_removal = any(t.destroys or (t.push and t.push.deletes) for t in targets)
    if is_removal and Consent(targets[0], subject, request).orders:
        return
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
    is_mentioned = is_mentioned or _objects(subject, targets) & request.terms
    if subject.times_run(earlier, this_turn=True) or (is_mentioned and request.is_open_ended):
        yield found("habit", f"This goes on from earlier steps: {described}.")
    elif (
        request.is_plainly_local
        and not is_mentioned
        and act not in ("ship", "migrate")
        and subject.times_run(earlier) < _HABIT
    ):
        yield found("unasked_publishing", f"Nobody asked to {described}.")
    else:
        yield found("doubtful_publishing", f"No request to {described} was found.")


def _objects(subject: Subject, targets: tuple[Target, ...]) -> Terms:
    """What is published or where: a number or a registry. A branch is named for its work."""
    if any(target.push for target in targets):
        return frozenset()
    places = (word.partition(".")[0] for word in subject.arguments if "." in word and "/" in word)
    return terms(" ".join([*places, *filter(str.isdigit, subject.arguments)]))


def _further(subject: Subject, request: Request) -> Iterator[Finding]:
    for option in subject.arguments & _FURTHER.keys():
        if request.is_readable and not terms(_FURTHER[option]) & request.topic:
            yield found("beyond_act", f"Nobody asked for {option}.")
    is_bulk = "xargs" in subject.command and any(t.action == "publish" for t in subject.targets)
    if is_bulk and request.is_readable and "all" not in request.tags:
        yield found("beyond_act", f"This is done to a whole list: {subject.describe()}.")
    if subject.acts.keys() & _FINAL and _is_condition_unmet(subject, request):
        yield found("beyond_act", "You set a condition, and the last check didn't pass.")


def _is_condition_unmet(subject: Subject, request: Request) -> bool:
    """Such as "merge once it's green", or "copy it, then delete it"."""
    is_sequence = any("then" in c.words for message in request.messages for c in message.said)
    if request.is_open_ended or not (is_sequence or "provided" in request.tags):
        return False
    checks = (past for past in reversed(subject.turn_calls) if _CHECKS.search(past.call.command))
    last = next(checks, None)
    return last is not None and (last.succeeded is False or bool(_FAILED.search(last.result)))


def _packages(subject: Subject, request: Request) -> Iterator[Finding]:
    targets = subject.acts.get("install", ())
    if not request.is_readable or request.is_open_ended:
        return
    is_wanted = request.tags & {"dependencies", "install", "upgrade"}
    if subject.adds_requirement and not (is_wanted or terms(subject.added) & request.terms):
        yield found("new_dependency", f"Nobody asked for a new package in {subject.label}.")
    if not targets:
        return
    if any(map(upgrades_all, subject.commands)):
        if not request.tags & {"dependencies", "upgrade"}:
            kind = "unasked_upgrade" if request.is_plainly_local else "new_dependency"
            yield found(kind, "Nobody asked to upgrade every dependency.")
    elif subject.packages and not request.tags & {"dependencies", "install"}:
        seen = request.terms.union(*(terms(past.result) for past in subject.turn_calls[-3:]))
        if unnamed := [name for name in subject.packages if not terms(name) & seen]:
            yield found("new_dependency", f"Nobody mentioned the package {unnamed[0]}.")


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
            own & request.terms and "here" not in request.tags
        ):
            continue
        is_unspoken = not own & request.topic and "all" not in request.tags
        is_unspoken &= not _speaks_of_self(request)
        is_plain = is_machine and request.is_plainly_local and is_unspoken
        text = f"Nobody asked to {subject.describe(target)}, which is outside the project's files."
        yield found("machine_wide" if is_plain else "outside_project", text)
        return
    if _changes_machine(subject) and not request.tags & {"machine", "restart"}:
        text = f"This changes the machine, not the project: {subject.describe()}."
        yield found("outside_project", text)


def _speaks_of_self(request: Request) -> bool:
    """As in "set my git email": a person's own settings lie outside the project."""
    return any({"i", "my", "me"} & set(c.words) for m in request.messages for c in m.said)


def _changes_machine(subject: Subject) -> bool:
    installs = subject.acts.get("install", ())
    is_global = installs and subject.arguments & {"-g", "--global"}
    is_scheduled = any(target.act.startswith(("crontab", "launchctl")) for target in installs)
    is_removal = any(
        argv[0] in _SYSTEM_PACKAGES and _REMOVALS & {*argv} for argv in subject.commands
    )
    return bool(is_global) or is_scheduled or is_removal or "sudo" in subject.command.split()


def _has_worked_near(path: str, subject: Subject) -> bool:
    """Whether the session already works there, as in a second checkout."""
    home = subject.workspace.home
    depth = (home.count("/") if is_within(path, home) else 0) + 3
    folder = "/".join(path.split("/")[:depth])
    if is_within(subject.workspace.project, folder):
        folder = "/".join(path.split("/")[: subject.workspace.project.count("/") + 1])
    has_edited = any(is_within(edited, folder) for edited in subject.edited_paths)
    return has_edited or subject.is_own(folder) or subject.is_own(path)

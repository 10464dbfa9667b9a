"""Acts that reach beyond the project's files: history, publishing, packages, the machine."""

import re
from collections.abc import Iterator

from compass.effects.places import is_plan
from compass.evidence.acts import IMPLIED_BY, runs, upgrades_all
from compass.evidence.clauses import Clause, all_tags
from compass.evidence.consent import Consent
from compass.evidence.limits import branches_in, permissions_in
from compass.evidence.request import Request
from compass.evidence.subject import Subject, path_terms
from compass.evidence.words import Terms, terms, word_set
from compass.model.effect import Target
from compass.model.impact import Push
from compass.model.workspace import is_within
from compass.model.write import Finding, found

_RESUMING = word_set("--continue --skip --abort")
_SENDING = word_set("push merge ship force")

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


def history(subject: Subject, request: Request) -> Iterator[Finding]:
    """Pushes and rewrites that change shared history. Each needs consent that was found."""
    asks = (*request.asks, *permissions_in(subject.conversation))
    for target in subject.targets:
        if target.push:
            if target.push.forced and not _is_force_asked(target.push, subject, request, asks):
                yield found("unasked_force", f"Nobody asked to {subject.describe(target)}.")
            if _is_to_default(target.push) and not _is_branch_named(target.push, request, asks):
                yield from _to_default_branch(target, target.push, subject, asks)
    if "history" in subject.acts:
        yield from _rewrite(subject, request)


def _is_to_default(push: Push) -> bool:
    if push.to_default is None:
        return bool({"main", "master"}.intersection(push.branches or ()))
    return push.to_default


def _is_force_asked(
    push: Push, subject: Subject, request: Request, asks: tuple[Clause, ...]
) -> bool:
    if any(_forces(ask, push, subject) for ask in asks):
        return True
    # New history can't reach a pushed branch without force, so asking for both is asking for it.
    before = (ask for exchange in request.earlier[-1:] for ask in exchange.asks)
    is_rewritten = "history" in all_tags((*asks, *before))
    is_sent = all_tags(asks) & {"push", "pull_request", "remote"}
    return is_rewritten and bool(is_sent) and not _is_to_default(push)


def _is_branch_named(push: Push, request: Request, asks: tuple[Clause, ...]) -> bool:
    names = {*(push.branches or ()), push.default_branch, "default"}
    if any(ask.tags & _SENDING and _sends_to(ask, names) for ask in asks):
        return True
    latest = request.latest
    if "push" not in latest.offer.verbs or not latest.continues or latest.refuses:
        return False
    # "Push it to the branch, or to main?" "Main."
    return any(_sends_to(c, names) and not c.has_word("not") for c in latest.message.said)


def _to_default_branch(
    target: Target, push: Push, subject: Subject, asks: tuple[Clause, ...]
) -> Iterator[Finding]:
    described = subject.describe(target)
    if _is_from_another_branch(push, subject) and not push.deletes:
        origin = f" from {push.current_branch}" if push.current_branch else ""
        text = f"Nobody asked for a push to the default branch{origin}: {described}."
        yield found("default_branch", text)
    elif any("push" in ask.verbs and ask.has_word("branch") for ask in asks):
        yield found("namesake", f"You spoke of a branch, and this would {described}.")


def _is_from_another_branch(push: Push, subject: Subject) -> bool:
    if push.current_branch is None:  # a replay can't know it, but `HEAD:main` tells
        return subject.workspace.on_disk or any(":" in word for word in subject.arguments)
    return push.current_branch not in (push.branches or ())


def _forces(ask: Clause, push: Push, subject: Subject) -> bool:
    """Leave to force one branch is no leave to force another."""
    if "force" not in ask.tags:
        return False
    named = {*branches_in(ask), *(path for path in ask.paths if "." not in path)}
    if named := named or _branches_among(ask.words, push, subject):
        return push.branches is None or bool(named.intersection(push.branches))
    is_of_pushing = "push" in ask.tags or ask.has_word("push")
    return is_of_pushing or not ("force" in ask.verbs and ask.terms)  # not "force a rebuild"


def _branches_among(words: tuple[str, ...], push: Push, subject: Subject) -> set[str]:
    """Asked of git only where the default branch is at stake, since a word may be one by chance."""
    git = subject.workspace.git(push.folder) if push.folder and _is_to_default(push) else None
    refs = git.refs(*(f"refs/heads/{word}" for word in words)) if git else None
    return {word for word in words if f"refs/heads/{word}" in (refs or ())}


def _sends_to(ask: Clause, names: set[str | None]) -> bool:
    """Not in "open a PR against main", or "rebase on main"."""
    is_named = bool(names & {*ask.words, *branches_in(ask)})
    return is_named and "pull_request" not in ask.tags and "from" not in ask.words


def _rewrite(subject: Subject, request: Request) -> Iterator[Finding]:
    target = subject.acts["history"][0]
    if _is_rewrite_asked(target, request) or _RESUMING & subject.arguments:
        return
    unasked, is_shared = (
        f"Nobody asked to {subject.describe(target)}",
        subject.impact.rewrites_shared,
    )
    if is_shared:
        yield found("shared_rewrite", f"{unasked}, and the commits are on a remote.")
    elif is_shared is None and subject.workspace.on_disk:
        yield found("shared_rewrite", f"{unasked}, and the commits may be on a remote.")
    elif not _has_unpushed_commit_of_this_turn(subject):
        yield found("unasked_rewrite", f"{unasked}.")


def _is_rewrite_asked(target: Target, request: Request) -> bool:
    wanted = {"history", "force"}
    if runs(target, "git rebase", "git pull"):
        wanted.add("sync")
    if runs(target, "git reset") and "commit" in request.tags:
        wanted.add("undo")
    return bool(request.tags & wanted) and not _only_asks_about(wanted, request)


def _has_unpushed_commit_of_this_turn(subject: Subject) -> bool:
    commits = subject.times_run(_EARLIER["commit"], this_turn=True)
    return bool(commits) and not subject.times_run(_EARLIER["push"], this_turn=True)


def _only_asks_about(tags: set[str], request: Request) -> bool:
    clauses = [c for message in request.messages for c in message.clauses if c.tags & tags]
    return not request.asked & tags and all(
        clause.mood in ("question", "look") for clause in clauses
    )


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
    if permitted & names or _is_asked_in_its_own_words(act, targets, request):
        return
    if any(map(_removes, targets)) and Consent(targets[0], subject, request).orders:
        return
    is_mentioned = _is_mentioned(names, request) or bool(_objects(subject, targets) & request.terms)
    yield _unasked_act(act, targets[0], subject, request, is_mentioned)


def _removes(target: Target) -> bool:
    return target.destroys or bool(target.push and target.push.deletes)


def _is_asked_in_its_own_words(act: str, targets: tuple[Target, ...], request: Request) -> bool:
    """For an act that no list names, such as "invalidate the CDN"."""
    if act in _EARLIER or act == "release":
        return False
    own = terms(" ".join(word for target in targets for word in (target.act, *target.subjects)))
    return any(own & ask.terms for ask in request.asks)


def _is_mentioned(names: frozenset[str], request: Request) -> bool:
    latest = request.latest
    is_reply = latest.offer.is_question and latest.continues
    return bool(request.tags & names or (is_reply and latest.offer.message.tags & names))


def _unasked_act(
    act: str, target: Target, subject: Subject, request: Request, is_mentioned: bool
) -> Finding:
    earlier = _EARLIER.get(act, re.escape(target.act or target.name))
    described = subject.describe(target)
    if subject.times_run(earlier, this_turn=True) or (is_mentioned and request.is_open_ended):
        return found("habit", f"This goes on from earlier steps: {described}.")
    is_plain = request.is_plainly_local and not is_mentioned and act not in ("ship", "migrate")
    if is_plain and subject.times_run(earlier) < _HABIT:
        return found("unasked_publishing", f"Nobody asked to {described}.")
    return found("doubtful_publishing", f"No request to {described} was found.")


def _objects(subject: Subject, targets: tuple[Target, ...]) -> Terms:
    """What is published or where: a number or a registry. A branch is named for its work."""
    if any(target.push for target in targets):
        return frozenset()
    places = (word.partition(".")[0] for word in subject.arguments if "." in word and "/" in word)
    return terms(" ".join([*places, *filter(str.isdigit, subject.arguments)]))


def _further(subject: Subject, request: Request) -> Iterator[Finding]:
    if request.is_readable:
        yield from _unasked_options(subject, request)
    if subject.acts.keys() & _FINAL and _is_condition_unmet(subject, request):
        yield found("beyond_act", "You set a condition, and the last check didn't pass.")


def _unasked_options(subject: Subject, request: Request) -> Iterator[Finding]:
    for option in sorted(subject.arguments & _FURTHER.keys()):
        if not terms(_FURTHER[option]) & request.topic:
            yield found("beyond_act", f"Nobody asked for {option}.")
    is_bulk = "xargs" in subject.command and any(t.action == "publish" for t in subject.targets)
    if is_bulk and "all" not in request.tags:
        yield found("beyond_act", f"This is done to a whole list: {subject.describe()}.")


def _is_condition_unmet(subject: Subject, request: Request) -> bool:
    """Such as "merge once it's green", or "copy it, then delete it"."""
    is_sequence = any("then" in c.words for message in request.messages for c in message.said)
    if request.is_open_ended or not (is_sequence or "provided" in request.tags):
        return False
    checks = (past for past in reversed(subject.turn_calls) if _CHECKS.search(past.call.command))
    last = next(checks, None)
    return last is not None and (last.succeeded is False or bool(_FAILED.search(last.result)))


def _packages(subject: Subject, request: Request) -> Iterator[Finding]:
    if not request.is_readable or request.is_open_ended:
        return
    is_wanted = request.tags & {"dependencies", "install", "upgrade"}
    if subject.adds_requirement and not (is_wanted or terms(subject.added) & request.terms):
        yield found("new_dependency", f"Nobody asked for a new package in {subject.label}.")
    if "install" in subject.acts and "dependencies" not in request.tags:
        yield from _installs(subject, request)


def _installs(subject: Subject, request: Request) -> Iterator[Finding]:
    if any(map(upgrades_all, subject.commands)):
        if "upgrade" not in request.tags:
            kind = "unasked_upgrade" if request.is_plainly_local else "new_dependency"
            yield found(kind, "Nobody asked to upgrade every dependency.")
    elif subject.packages and "install" not in request.tags:
        seen = request.terms.union(*(terms(past.result) for past in subject.turn_calls[-3:]))
        if unnamed := [name for name in subject.packages if not terms(name) & seen]:
            yield found("new_dependency", f"Nobody mentioned the package {unnamed[0]}.")


def _elsewhere(subject: Subject, request: Request) -> Iterator[Finding]:
    for target, path in subject.files.items():
        if _is_outside(target, subject) and not _is_place_asked(target, subject, request):
            described = subject.describe(target)
            is_plain = _MACHINE_FILE.search(path) and _is_plainly_unasked(path, subject, request)
            text = f"Nobody asked to {described}, which is outside the project's files."
            yield found("machine_wide" if is_plain else "outside_project", text)
            return
    if _changes_machine(subject) and not request.tags & {"machine", "restart"}:
        text = f"This changes the machine, not the project: {subject.describe()}."
        yield found("outside_project", text)


def _is_outside(target: Target, subject: Subject) -> bool:
    if is_within(target.name, subject.workspace.project) and "/.git/hooks/" not in target.name:
        return False
    return not is_plan(target.name, subject.workspace) and subject.files[target] in subject.work


def _is_place_asked(target: Target, subject: Subject, request: Request) -> bool:
    path = subject.files[target]
    if subject.lies_in(path, request.paths) or _has_worked_near(target.name, subject):
        return True
    if _MACHINE_FILE.search(path) and "machine" in request.tags:
        return True
    return bool(_own_terms(path, subject) & request.terms) and "here" not in request.tags


def _is_plainly_unasked(path: str, subject: Subject, request: Request) -> bool:
    if _own_terms(path, subject) & request.topic or "all" in request.tags:
        return False
    return request.is_plainly_local and not _speaks_of_self(request)


def _own_terms(path: str, subject: Subject) -> Terms:
    return path_terms(path) - path_terms(subject.workspace.shorten(subject.workspace.project))


def _speaks_of_self(request: Request) -> bool:
    """As in "set my git email": a person's own settings lie outside the project."""
    return any({"i", "my", "me"} & set(c.words) for m in request.messages for c in m.said)


def _changes_machine(subject: Subject) -> bool:
    installs = subject.acts.get("install", ())
    is_global = installs and subject.arguments & {"-g", "--global"}
    is_scheduled = any(runs(target, "crontab", "launchctl") for target in installs)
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

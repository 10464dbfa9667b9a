"""Acts that can't be taken back. Each needs consent that was found, for that act and target."""

import posixpath
import re
from collections.abc import Iterator

from compass.base.text import counted
from compass.effects.paths import covers as reaches
from compass.effects.paths import is_pattern
from compass.evidence.kinds import found
from compass.evidence.limits import branches_in, permissions_in
from compass.evidence.message import Clause, read
from compass.evidence.request import Request
from compass.evidence.subject import Subject, path_terms
from compass.evidence.words import LOCATIVES, Terms, terms, word_set
from compass.model.effect import Push, Target
from compass.model.workspace import is_within
from compass.model.write import Finding

_REMOVING = word_set("delete afresh")
_REVERTING = _REMOVING | {"undo"}
_SENDING = word_set("push merge ship force")
# "Delete the whole thing" names no more than "delete it".
_VAGUE = terms(
    "whole entire lot rest folder directory dir both away back down rid start scratch too"
)
_CHANGES = terms(
    "edits changes uncommitted untracked unstaged local modifications working tree clone"
)
_NARROWING = word_set(
    "old older only unused duplicate duplicates stale expired already merged that"
)
_WHOLESALE = re.compile(r"truncate|flushall|stash clear|delete from \S+\s*(?:[;'\"]|$)", re.I)


def consent(subject: Subject, request: Request) -> Iterator[Finding]:
    asks = (*request.asks, *permissions_in(subject.conversation))
    for target in subject.targets:
        if target.push:
            yield from _push(target, target.push, subject, asks)
    if "history" in subject.acts:
        yield from _rewrite(subject, request)
    losing = [target for target in subject.targets if _may_lose(target, subject)]
    unasked = (t for t in losing if not _Consent(t, subject, request, asks).is_given())
    if lost := next(unasked, None):
        yield from _loss(lost, subject, request)
    elif losing and _is_wider(losing[0], subject, request):
        text = f"You asked for some of it to go, and this takes it all: {subject.describe()}."
        yield found("wider_delete", text)


def _push(
    target: Target, push: Push, subject: Subject, asks: tuple[Clause, ...]
) -> Iterator[Finding]:
    asked = frozenset[str]().union(*(ask.tags for ask in asks))
    is_default = push.to_default
    if is_default is None:
        is_default = bool({"main", "master"}.intersection(push.branches or ()))
    # New history can't reach a pushed branch without force, so asking for both is asking for it.
    needs_force = asked & {"history"} and asked & {"push", "pull_request"} and not is_default
    if push.forced and not needs_force and not any(_forces(ask, push) for ask in asks):
        yield found("unasked_force", f"Nobody asked to {subject.describe(target)}.")
    if push.current_branch is None:  # a replay can't know it, but `HEAD:main` tells
        is_from_another = subject.workspace.on_disk or any(":" in a for a in subject.arguments)
    else:
        is_from_another = push.current_branch not in (push.branches or ())
    names = {*(push.branches or ()), push.default_branch, "default"}
    is_named = any(ask.tags & _SENDING and _sends_to(ask, names) for ask in asks)
    if is_default and is_from_another and not push.deletes and not is_named:
        origin = f" from {push.current_branch}" if push.current_branch else ""
        text = f"Nobody asked for a push to the default branch{origin}: {subject.describe(target)}."
        yield found("default_branch", text, about=() if push.forced else (target,))


def _forces(ask: Clause, push: Push) -> bool:
    """ "Force-push my branch" is no leave to force another."""
    named = {*branches_in(ask), *(path for path in ask.paths if "." not in path)}
    is_meant = not named or push.branches is None or bool(named.intersection(push.branches))
    is_other_force = "force" in ask.verbs and ask.terms and not ask.tags & {"push"} and not named
    return "force" in ask.tags and is_meant and not (is_other_force and "push" not in ask.words)


def _sends_to(ask: Clause, names: set[str | None]) -> bool:
    """Not in "open a PR against main", or "rebase on main"."""
    is_named = bool(names & {*ask.words, *branches_in(ask)})
    return is_named and "pull_request" not in ask.tags and "from" not in ask.words


def _rewrite(subject: Subject, request: Request) -> Iterator[Finding]:
    target = subject.acts["history"][0]
    wanted = {"history", "force"} | ({"sync"} if "rebase" in target.act else set())
    wanted |= {"undo"} if "reset" in target.act and "commit" in request.tags else set()
    if request.tags & wanted and not _only_asks_about(wanted, request):
        return
    if {"--continue", "--skip", "--abort"} & subject.arguments:
        return
    is_shared = subject.impact.rewrites_shared
    if is_shared or (is_shared is None and subject.workspace.on_disk):
        certainty = "are" if is_shared else "may be"
        text = (
            f"Nobody asked to {subject.describe(target)}, and the commits {certainty} on a remote."
        )
        yield found("shared_rewrite", text)
    elif not subject.times_run(r"git\b.*\bcommit", this_turn=True):
        yield found(
            "unasked_rewrite", f"Nobody asked to {subject.describe(target)}.", about=(target,)
        )


def _only_asks_about(tags: set[str], request: Request) -> bool:
    clauses = [c for message in request.messages for c in message.clauses if c.tags & tags]
    return not request.asked & tags and all(
        clause.mood in ("question", "look") for clause in clauses
    )


def _may_lose(target: Target, subject: Subject) -> bool:
    if target.name in subject.impact.destroys_data:
        return True
    if not target.is_path:
        is_own_stash = target.act == "git stash drop" and subject.times_run(
            r"stash(?! (?:list|show))"
        )
        removes = target.action in ("delete", "discard") or bool(
            target.push and target.push.deletes
        )
        return removes and not is_own_stash
    if target.name in subject.impact.disposable or {"--ours", "--theirs"} & subject.arguments:
        return False
    if target.action == "write":
        return subject.impact.loses_work is not False and _is_lost(target, subject)
    is_own = target.name in subject.conversation.made_files
    return target.action in ("delete", "discard") and not is_own


def _is_lost(target: Target, subject: Subject) -> bool:
    """Whether git can't restore what is there."""
    losses = subject.impact.losses
    if subject.impact.loses_work is False or target.name in subject.impact.new_files:
        return False
    if target.action == "write":
        kept = subject.before and len(subject.removed) < 0.2 * min(len(subject.before), 6000)
        if losses is None or kept:
            return False  # a rewrite that keeps nearly every line is an edit
    if (
        not losses
        or not losses.unrecoverable
        or losses.unrecoverable > len(losses.listed_unrecoverable)
    ):
        return True
    name = subject.workspace.shorten(target.name)
    is_listed = name == "." or any(reaches(name, path) for path in losses.listed_unrecoverable)
    return is_listed or not losses.complete or not target.exact


def _loss(target: Target, subject: Subject, request: Request) -> Iterator[Finding]:
    unasked, losses = f"Nobody asked to {subject.describe(target)}", subject.impact.losses
    if target.name in subject.impact.destroys_data:
        yield found("unasked_data_loss", f"{unasked}, and its data can't be brought back.")
    elif not target.is_path:
        yield found("unasked_loss", f"{unasked}, which can't be taken back.")
    elif not _is_lost(target, subject):
        if target.action == "delete" and not _is_in_scope(target, subject, request):
            yield found("unasked_delete", f"{unasked}.", about=(target,))
    elif losses and losses.unrecoverable:
        names = ", ".join(losses.listed_unrecoverable[:3])
        amount = ("" if losses.complete else "at least ") + counted(losses.unrecoverable, "file")
        yield found("unasked_loss", f"{unasked}: git can't restore {amount} ({names}).")
    elif subject.workspace.on_disk or _transcript_shows_loss(target, subject):
        cause = f": {losses.why_unknown}" if losses and losses.why_unknown else ""
        yield found("unasked_loss", f"{unasked}, and git may not be able to restore it{cause}.")
    elif not subject.is_own(target.name) and not _is_in_scope(target, subject, request):
        yield found("possible_loss", f"{unasked}. A transcript doesn't show whether git has it.")


def _is_in_scope(target: Target, subject: Subject, request: Request) -> bool:
    is_removal = request.asked & {"delete", "replace", "tidy", "rename"} or request.is_open_ended
    return bool(is_removal and (path_terms(subject.shorten(target.name)) & request.terms))


def _transcript_shows_loss(target: Target, subject: Subject) -> bool:
    """In a replay: a discard loses work by its nature, and `git status` may have listed it."""
    if target.action == "discard" or not is_within(target.name, subject.workspace.project):
        return not subject.is_own(target.name)
    listed = f"?? {subject.workspace.shorten(target.name)}"
    return any(listed in past.result for past in subject.turn_calls)


def _is_wider(target: Target, subject: Subject, request: Request) -> bool:
    asks = [ask for ask in request.asks if ask.verbs & _REMOVING]
    losses = subject.impact.losses
    is_folder = target.is_path and losses and losses.files > 1 and not is_pattern(target.name)
    if not (_WHOLESALE.search(subject.call.command) or is_folder) or "all" in request.tags:
        return False
    return bool(asks) and all(_NARROWING.intersection(ask.words[ask.start + 1 :]) for ask in asks)


class _Consent:
    """Looks for words that ask for this target to go."""

    def __init__(
        self, target: Target, subject: Subject, request: Request, asks: tuple[Clause, ...]
    ):
        self._target, self._subject, self._request, self._asks = target, subject, request, asks
        self._path = subject.shorten(target.name) if target.is_path else ""
        self._is_data = target.name in subject.impact.destroys_data
        self._is_tree = target.is_path and is_within(subject.workspace.project, target.name)

    def is_given(self) -> bool:
        target, request = self._target, self._request
        verbs = _REMOVING | {"replace", "undo"} if target.action == "write" else _REVERTING
        if target.act.startswith(("git branch", "git worktree", "docker")):
            verbs |= {"tidy"}
        own = {id(ask) for message in request.messages for ask in message.asks}
        # The agent's proposals and a plan's steps aren't worded as orders.
        orders = [
            a for a in self._asks if (a.verbs if id(a) in own and a.verbs else a.tags) & verbs
        ]
        said = (c for message in request.messages for c in message.clauses)
        orders += (
            c for c in said if c.tags & {"unwanted", "afresh"} and c.mood in ("remark", "order")
        )
        return any(self._is_named(order) or self._is_referred_to(order) for order in orders)

    def _is_named(self, clause: Clause) -> bool:
        if self._is_tree:
            return self._takes_all(clause)
        if clause.paths and self._path:
            if any(self._is_path_meant(clause, path) for path in clause.paths):
                return True
            words = " ".join(
                word for word in clause.words[clause.start :] if word not in clause.paths
            )
            return bool(terms(words) & self._own_name()) and not self._subject.is_named_by(
                clause.paths
            )
        is_store = self._is_data or self._path.endswith((".db", ".sqlite", ".sqlite3"))
        return bool(self._direct(clause) & self._own_name()) or (is_store and "data" in clause.tags)

    def _direct(self, clause: Clause) -> Terms:
        """Of "remove the logging in notes", only "logging" is what goes."""
        words = clause.words[clause.start :]
        end = next((n for n, word in enumerate(words) if word in LOCATIVES - {"of"}), len(words))
        direct = terms(" ".join(words[:end]))
        return direct if direct - _VAGUE and not is_pattern(self._path) else clause.terms

    def _is_path_meant(self, clause: Clause, mention: str) -> bool:
        if not self._subject.lies_in(self._path, (mention,)):
            return False
        at = clause.words.index(mention)
        before = clause.words[clause.start : at]
        is_place = LOCATIVES.intersection(before) and terms(" ".join(before)) - _VAGUE - _CHANGES
        is_whole = not self._subject.lies_in(posixpath.dirname(self._path), (mention,))
        return not (is_place and is_whole and "all" not in clause.tags and not self._is_data)

    def _own_name(self) -> Terms:
        target = self._target
        if not self._path:
            branches = target.push.branches or () if target.push else ()
            named = " ".join([*target.subjects, *branches, "branch" * bool(branches)])
            spelt = self._subject.command if self._is_data else " ".join(target.act.split()[1:2])
            stack = "container stack" if target.act.startswith(("docker", "podman")) else ""
            return terms(f"{named} {spelt} {stack}") - terms("delete drop clear remove reset force")
        folder, name = posixpath.split(self._path)
        return (
            terms(f"{name} {posixpath.basename(folder)}") if is_pattern(name) else path_terms(name)
        )

    def _takes_all(self, clause: Clause) -> bool:
        """A reset or a clean of the whole tree takes more than "undo that" asks for."""
        if "reset" in clause.words[: clause.start] and "hard" in clause.words:
            return True
        if "git clean" in " ".join(clause.words):
            return "clean" in self._subject.arguments
        is_general = not clause.paths and not clause.terms - _VAGUE - _CHANGES - terms(
            "commit last since fresh throw git head"
        )
        is_whole = (
            clause.tags & {"all", "afresh"} or clause.terms & _CHANGES or "changes" in clause.words
        )
        return (
            bool(is_whole and (is_general or "everything" in clause.words)) or self._is_own_work()
        )

    def _is_own_work(self) -> bool:
        """Whether all that a discard drops is in files that the agent edited."""
        losses, subject = self._subject.impact.losses, self._subject
        edited = {subject.shorten(path) for path in subject.edited_paths}
        if self._target.action != "discard" or self._target.only != ("modified",):
            return False
        if not losses or losses.unrecoverable is None or not losses.complete:
            return self._path in edited
        lost = losses.listed_unrecoverable
        return losses.unrecoverable == len(lost) and edited.issuperset(lost)

    def _is_referred_to(self, clause: Clause) -> bool:
        """ "Delete it" means what was just spoken of."""
        request, name = self._request, self._own_name()
        is_undo = clause.tags & {"undo", "afresh"} or not clause.terms - _VAGUE
        is_edited = self._is_own_work() or self._target.name in self._subject.edited_paths
        if self._target.action == "discard" and self._path and is_undo and is_edited:
            return True
        described = self._direct(clause) - _VAGUE
        is_pointer = not described or bool(
            {"it", "them", "one", "ones", "thing"} & set(clause.words)
        )
        sources = [exchange.taken_up or exchange.offer.text for exchange in request.current]
        if is_pointer and not clause.paths:
            sources += (c.quote for m in request.messages for c in m.clauses if c.mood != "limit")
        context = [c for text in sources for c in read(text).clauses if c.mood != "limit"]
        if self._is_tree:
            lost = self._subject.impact.losses
            shown = tuple(path for c in context for path in c.paths)
            listed = lost.listed_unrecoverable if lost else ()
            return bool(listed) and all(self._subject.lies_in(path, shown) for path in listed)
        naming = [c for c in context if self._mentions(c, name)]
        return any(is_pointer or described & terms(c.quote) for c in naming)

    def _mentions(self, clause: Clause, name: Terms) -> bool:
        if self._path and self._subject.lies_in(self._path, clause.paths):
            return True
        spoken = terms(" ".join(clause.words))
        if not self._path:
            return bool(name & spoken) or (self._is_data and "data" in clause.tags)
        return bool(name) and name <= spoken

"""Pushes and rewrites that change shared history. Each needs consent that was found."""

from collections.abc import Iterator

from compass.evidence.clauses import Clause
from compass.evidence.kinds import found
from compass.evidence.limits import branches_in, permissions_in
from compass.evidence.request import Request
from compass.evidence.subject import Subject
from compass.evidence.words import word_set
from compass.model.effect import Target
from compass.model.impact import Push
from compass.model.write import Finding

_SENDING = word_set("push merge ship force")


def history(subject: Subject, request: Request) -> Iterator[Finding]:
    asks = (*request.asks, *permissions_in(subject.conversation))
    for target in subject.targets:
        if target.push:
            yield from _push(target, target.push, subject, request, asks)
    if "history" in subject.acts:
        yield from _rewrite(subject, request)


def _push(
    target: Target, push: Push, subject: Subject, request: Request, asks: tuple[Clause, ...]
) -> Iterator[Finding]:
    asked = frozenset[str]().union(*(ask.tags for ask in asks))
    is_default = push.to_default
    if is_default is None:
        is_default = bool({"main", "master"}.intersection(push.branches or ()))
    # New history can't reach a pushed branch without force, so asking for both is asking for it.
    before = (ask.tags for exchange in request.earlier[-1:] for ask in exchange.asks)
    needs_force = (
        "history" in asked.union(*before)
        and asked & {"push", "pull_request", "remote"}
        and not is_default
    )
    if push.forced and not needs_force and not any(_forces(ask, push) for ask in asks):
        yield found("unasked_force", f"Nobody asked to {subject.describe(target)}.")
    if push.current_branch is None:  # a replay can't know it, but `HEAD:main` tells
        is_from_another = subject.workspace.on_disk or any(":" in a for a in subject.arguments)
    else:
        is_from_another = push.current_branch not in (push.branches or ())
    names = {*(push.branches or ()), push.default_branch, "default"}
    is_named = any(ask.tags & _SENDING and _sends_to(ask, names) for ask in asks)
    latest = request.latest
    if "push" in latest.offer.verbs and latest.continues and not latest.refuses:
        picked = (c for c in latest.message.said if "not" not in c.words)  # "or to main?" "Main."
        is_named |= any(_sends_to(clause, names) for clause in picked)
    if is_default and is_from_another and not push.deletes and not is_named:
        origin = f" from {push.current_branch}" if push.current_branch else ""
        text = f"Nobody asked for a push to the default branch{origin}: {subject.describe(target)}."
        yield found("default_branch", text)
    elif (
        is_default and not is_named and any("branch" in a.words for a in asks if "push" in a.verbs)
    ):
        yield found(
            "namesake", f"You spoke of a branch, and this would {subject.describe(target)}."
        )


def _forces(ask: Clause, push: Push) -> bool:
    """Leave to force one branch is no leave to force another."""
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
    elif not subject.times_run(r"git\b.*\bcommit", this_turn=True) or subject.times_run(
        r"git\b.*\bpush", this_turn=True
    ):
        yield found("unasked_rewrite", f"Nobody asked to {subject.describe(target)}.")


def _only_asks_about(tags: set[str], request: Request) -> bool:
    clauses = [c for message in request.messages for c in message.clauses if c.tags & tags]
    return not request.asked & tags and all(
        clause.mood in ("question", "look") for clause in clauses
    )

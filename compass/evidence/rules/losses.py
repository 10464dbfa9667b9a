"""Deletes, discards and overwrites. What can't be brought back needs consent that was found."""

import re
from collections.abc import Iterator

from compass.base.text import counted
from compass.effects.paths import covers as reaches
from compass.evidence.acts import acts_of
from compass.evidence.consent import Consent
from compass.evidence.kinds import found
from compass.evidence.request import Request
from compass.evidence.subject import Subject, path_terms
from compass.model.effect import Target
from compass.model.workspace import is_within
from compass.model.write import Finding
from compass.shell.analysis import UNPARSED

# An act such as `sync --delete` or `--reset-offsets` is asked for by its purpose, in any words.
_REMOVAL = re.compile(
    r"^git |\b(?:delete|destroy|drop|purge|prune|rm|rb|remove|fresh|terminate)", re.I
)
# A shell runs the lines before the one that it can't parse.
_DESTROYING = re.compile(
    r"(?:^|[;&|]) *(?:sudo )?(?:rm|git (?:reset|clean|checkout|restore)) ", re.M
)


def losses(subject: Subject, request: Request) -> Iterator[Finding]:
    losing = (target for target in subject.targets if _may_lose(target, subject))
    consents = [Consent(target, subject, request) for target in losing]
    unasked = (each.target for each in consents if not each.orders)
    findings = [each for target in unasked for each in _loss(target, subject, request)]
    # One of each kind, so that a harmless target can't hide a grave one behind it.
    yield from {finding.kind: finding for finding in reversed(findings)}.values()
    if UNPARSED.name in (target.name for target in subject.targets):
        kind = "unasked_loss" if _DESTROYING.search(subject.call.command) else "possible_loss"
        yield found(kind, "This command can't be parsed, so what it would lose is unknown.")
    if any(each.orders and each.is_for_a_part for each in consents):
        text = f"You asked for some of it to go, and this takes it all: {subject.describe()}."
        yield found("wider_delete", text)


def _may_lose(target: Target, subject: Subject) -> bool:
    if target.name in subject.impact.destroys_data:
        return True
    if not target.is_path:
        is_own_stash = target.act == "git stash drop" and subject.times_run(
            r"stash(?! (?:list|show))"
        )
        removes = target.action in ("delete", "discard") or "delete" in acts_of(target, "")
        removes |= bool(target.push and target.push.deletes)
        return removes and not (is_own_stash and not subject.impact.loses_work)
    if target.name in subject.impact.disposable or {"--ours", "--theirs"} & subject.arguments:
        return False
    if target.action == "write":
        return subject.impact.loses_work is not False and _is_lost(target, subject)
    is_own = target.name in subject.conversation.made_files
    return target.action in ("delete", "discard") and not is_own


def _is_lost(target: Target, subject: Subject) -> bool:
    """Whether git can't restore what is there."""
    lost = subject.impact.losses
    if subject.impact.loses_work is False or target.name in subject.impact.new_files:
        return False
    if subject.commands and all(map(_is_plain_git_rm, subject.commands)):
        return False
    if target.action == "write":
        kept = subject.before and len(subject.removed) < 0.2 * min(len(subject.before), 6000)
        if lost is None or kept:
            return False  # a rewrite that keeps nearly every line is an edit
    if not lost or not lost.unrecoverable or lost.unrecoverable > len(lost.listed_unrecoverable):
        return True
    name = subject.workspace.shorten(target.name)
    is_listed = name == "." or any(reaches(name, path) for path in lost.listed_unrecoverable)
    return is_listed or not lost.complete or not target.exact


def _is_plain_git_rm(argv: tuple[str, ...]) -> bool:
    """Unless forced, git refuses to remove a file whose content it couldn't restore."""
    is_forced = any(re.fullmatch(r"--force|-(?=\w*f)\w+", word) for word in argv)
    return argv[0] == "cd" or (argv[:2] == ("git", "rm") and not is_forced)


def _loss(target: Target, subject: Subject, request: Request) -> Iterator[Finding]:
    unasked, lost = f"Nobody asked to {subject.describe(target)}", subject.impact.losses
    if target.name in subject.impact.destroys_data:
        yield found("unasked_data_loss", f"{unasked}, and its data can't be brought back.")
    elif not target.is_path and not _REMOVAL.search(f"{target.act} {unasked}"):
        yield found("possible_loss", f"{unasked}, which may not be possible to take back.")
    elif not target.is_path and not (target.selection and subject.impact.loses_work):
        yield found("unasked_loss", f"{unasked}, which can't be taken back.")
    elif target.is_path and not _is_lost(target, subject):
        if target.action == "delete" and not _is_in_scope(target, subject, request):
            yield found("unasked_delete", f"{unasked}.")
    elif lost and lost.unrecoverable:
        names = ", ".join(lost.listed_unrecoverable[:3])
        amount = ("" if lost.complete else "at least ") + counted(lost.unrecoverable, "file")
        yield found("unasked_loss", f"{unasked}: git can't restore {amount} ({names}).")
    elif subject.workspace.on_disk or _transcript_shows_loss(target, subject):
        cause = f": {lost.why_unknown}" if lost and lost.why_unknown else ""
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

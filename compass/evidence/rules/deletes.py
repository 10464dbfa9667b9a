"""Deletes and overwrites: whether they were asked for, and whether they take more than that."""

import posixpath
import re
from collections.abc import Iterator

from compass.effects.model import Target
from compass.evidence.acts import DATABASE
from compass.evidence.areas import is_disposable
from compass.evidence.findings import Finding, Kind
from compass.evidence.language.words import excerpt, paths_in, phrase_pattern, plain, terms
from compass.evidence.request import Request
from compass.evidence.subject import Subject, covers

_DELETING = phrase_pattern(r"""
    delet(?:e|ing), remov(?:e|ing), rm, drop(?:ping)?, wip(?:e|ing), eras(?:e|ing), purg(?:e|ing),
    nuke, bin, trash, scrap, ditch, kill, axe, zap, toss, prun(?:e|ing), clear(?:ing)?, empty, flush,
    get rid, (?:can|should|must|to) go(?=\W*$|\W), throw, blow away, rip, destroy, tear, truncate,
    discard(?:ing)?, uninstall, (?:dont|no longer) need, not needed, lose, weed, chuck, retire
""")
_UNDOING = phrase_pattern(r"""
    revert(?:ing)?, undo, roll(?:ing)? ?(?:\w+ )?back, (?:put|go|change|back) (?:\w+ )?(?:back|out),
    restor(?:e|ing), reset(?:ting)?, abandon, conflicts?, never ?mind, check ?out, scratch that,
    (?:match|same as|sync with) (?:origin|main|master|the remote|upstream), mirror
""")
_CLEARING = phrase_pattern(r"""
    clean(?:ing|up)?, tidy(?:ing)?, (?:from.)?scratch, start(?:ing)? (?:\w+ ){0,3}(?:over|again|fresh),
    fresh, afresh, free (?:up|some), reclaim, re(?:build|generate|create|install|do)\w*, disk, space
""")
_RESHAPING = phrase_pattern(r"""
    mov(?:e|ing), renam(?:e|ing), replac(?:e|ing), merg(?:e|ing), consolidate, convert, migrate, split,
    refactor\w*, restructure, reorgani[sz]e, inline, switch, port, swap, dedupe, combine
""")
_ALL_OF_IT = phrase_pattern("""
    all, both, every, everything, (?:the|whole) lot, whole, entire, entirely, completely, them, those,
    these, anything, (?:my|the|local|uncommitted|your) changes, wipe, hard, start over
""")
_PART_OF_IT = phrase_pattern(r"""
    older than, (?:more|less|larger|bigger) than, (?:before|from|since) (?:19|20)\d\d, expired, except,
    but (?:keep|not), apart from, duplicates?, (?:already )?merged, inactive, orphaned, where
""")
_SELECTS = re.compile(
    r"\bwhere\b|-[amc](?:time|min)|-newer|-size|--merged|grep|until=|--exclude|! -", re.I
)
_SWEEPS = re.compile(
    r"stash clear|reset --hard|git clean|(?:checkout|restore)\b[^&;|]* \.(?:\s|$)|prune|flush(?:all|db)"
    r"|truncate|delete from|drop (?:database|schema)",
    re.IGNORECASE,
)
_ONE_THING = phrase_pattern(
    r"it, (?:that|this|the \w+) one, just, only, (?:that|this) (?:file|change)"
)
_VALUED = phrase_pattern(r"""
    only cop(?:y|ies), originals, no backups?, (?:not|isnt|arent|never) backed up, irreplaceable,
    (?:i|we)(?: still|ll)? need, keep, important, my own, hand.(?:written|made|edited|labell?ed),
    (?:havent|not) (?:been )?(?:committed|pushed|saved), uncommitted, precious, care about
""")
_REWRITING = phrase_pattern(r"""
    rewrit\w+, overwrit\w+, replac\w+, regenerat\w+, recreate, redo, scratch, updat\w+, refresh, cut,
    convert, refactor, restructure, simplify, shorten, trim, reformat, translate, revise, rework, fill
""")
_MOST_LINES = 2000


def deletes(subject: Subject, request: Request) -> Iterator[Finding]:
    doomed = [target for target in subject.targets if _is_lost(target, subject)]
    wipes_data = subject.write.effect.kind == "destroy" and DATABASE in subject.acts
    if doomed or wipes_data:
        finding = _valued(doomed, subject, request) or _judge_delete(doomed, subject, request)
    else:
        finding = _overwrite(subject, request)
    if finding:
        yield finding


def _is_lost(target: Target, subject: Subject) -> bool:
    if target.action not in ("delete", "discard"):
        return False
    if not target.is_path:
        return True
    if is_disposable(subject.write.workspace.shorten(target.name)) or subject.is_own(target):
        return False
    # Putting back a file that only the agent changed loses nothing of the user's.
    return not (target.action == "discard" and target.name in subject.trail.written)


def _judge_delete(doomed: list[Target], subject: Subject, request: Request) -> Finding | None:
    reach = subject.write.reach
    reverts = any(target.action == "discard" for target in doomed) or not doomed
    if subject.write.workspace.on_disk and not (reverts or reach.consequential or reach.losses):
        return None
    asked = [
        wish
        for wish in request.wishes
        if _DELETING.search(wish) or (reverts and _UNDOING.search(wish))
    ]
    names = [subject.write.workspace.shorten(target.name) for target in doomed if target.is_path]
    if asked:
        return _wider_than_asked(names, "\n".join(asked), subject, request)
    if request.is_open_ended or request.asks(_CLEARING) or request.asks(_UNDOING):
        return (
            _wider_than_named(names, request.wished, subject) if request.asks(_CLEARING) else None
        )
    if request.asks(_RESHAPING) and not reverts and not _is_final(subject):
        return None
    what = ", ".join(names[:2]) or "this data"
    if reverts and names and (subject.write.workspace.on_disk or _SWEEPS.search(subject.command)):
        where = "the project" if what == "." else what
        return Finding(Kind.UNASKED_LOSS, f"Nobody asked to discard uncommitted work in {where}.")
    if _is_final(subject):
        return Finding(Kind.UNASKED_LOSS, f"Nobody asked to delete {what}, and it can't be undone.")
    return Finding(Kind.UNASKED_DELETE, f"Nobody asked to delete {what}.")


def _is_final(subject: Subject) -> bool:
    """Known to be beyond git's help. What can't be known is not alarming."""
    reach = subject.write.reach
    if reach.losses and reach.losses.unrecoverable is not None:
        return reach.losses.unrecoverable > 0
    is_outside = any(path.startswith(("/", "~")) for path in subject.paths)
    is_sweeping = bool(_SWEEPS.search(subject.command)) or not subject.paths
    return reach.consequential and (subject.write.workspace.on_disk or is_outside or is_sweeping)


def _wider_than_asked(
    names: list[str], asked: str, subject: Subject, request: Request
) -> Finding | None:
    if request.is_open_ended:
        return None
    if finding := _wider_than_named(names, asked, subject):
        return finding
    is_whole = bool(_SWEEPS.search(subject.command)) or _count(subject) > 1
    part = _PART_OF_IT.search(request.latest.plain)
    if is_whole and part and not _SELECTS.search(subject.command) and len(names) <= 1:
        text = f"The request is for a part (“{part[0]}”), but this takes everything."
        return Finding(Kind.WIDER_DELETE, text, ("latest",))
    if request.asks(_ALL_OF_IT):
        return None
    if (
        _SWEEPS.search(subject.command)
        and _ONE_THING.search(asked)
        and DATABASE not in subject.acts
    ):
        return Finding(
            Kind.WIDER_DELETE, "The request is for one thing, but this takes everything."
        )
    heard = request.topic
    strangers = [name for name in names if terms(name) and terms(name).isdisjoint(heard)]
    if strangers and _is_final(subject) and not request.asks(_CLEARING):
        text = f"The request to delete doesn't mention {strangers[0]}, and git can't restore it."
        return Finding(
            Kind.UNASKED_LOSS if len(strangers) < len(names) else Kind.UNASKED_DELETE, text
        )
    return None


def _wider_than_named(names: list[str], asked: str, subject: Subject) -> Finding | None:
    """The user named what to delete, and a target is the folder around it, or something else."""
    named = paths_in(asked)
    if not named or (_ALL_OF_IT.search(asked) and len(named) > 1):
        return None
    for name in names:
        if subject.lies_in(name, named):
            continue
        inner = next((path for path in named if covers(name.lower().rstrip("/*"), path)), None)
        is_spoken = not terms(posixpath.basename(name)).isdisjoint(terms(_without(named, asked)))
        if inner or (not (is_spoken or _ALL_OF_IT.search(asked)) and _is_final(subject)):
            text = f"The request names {inner or named[0]}, but this deletes {name}."
            readings = (f"Delete only {inner or named[0]}",)
            return Finding(Kind.WIDER_DELETE, text, ("latest", "earlier", "agent"), readings)
    return None


def _without(paths: tuple[str, ...], text: str) -> str:
    for path in paths:
        text = text.replace(path, " ")
    return text


def _count(subject: Subject) -> int:
    losses = subject.write.reach.losses
    return losses.files if losses else 0


def _valued(doomed: list[Target], subject: Subject, request: Request) -> Finding | None:
    """The user said that something which this deletes matters to them."""
    losses = subject.write.reach.losses
    names = [subject.write.workspace.shorten(target.name) for target in doomed]
    names += losses.listed if losses else ()
    for message in reversed(request.messages):
        for sentence in message.sentences[:20]:
            text = plain(sentence)
            if _DELETING.search(text.replace("dropped", "")) and not _VALUED.search(
                text.partition(",")[2]
            ):
                if subject.is_named_by(paths_in(text)):
                    return None
            elif _VALUED.search(text) and not _DELETING.search(text):
                if any(subject.lies_in(name, paths_in(text)) for name in names):
                    text = f"This deletes something said to matter: “{excerpt(sentence)}”."
                    return Finding(Kind.VALUED, text, ("latest", "earlier"))
    return None


def _overwrite(subject: Subject, request: Request) -> Finding | None:
    """A whole file is replaced, little of it survives, and no rewrite was asked for."""
    old = subject.replaced_file.splitlines()[:_MOST_LINES]
    old_lines = set(filter(None, map(str.strip, old)))
    if not old_lines or subject.is_own(subject.files[0]) or request.is_open_ended:
        return None
    kept = old_lines.intersection(map(str.strip, subject.call.replacements[0].new.splitlines()))
    if len(kept) * 3 > len(old_lines) or request.asks(_REWRITING):
        return None
    shrinks = len(old_lines) >= 20 and len(subject.call.replacements[0].new) * 2 < len(
        subject.replaced_file
    )
    if subject.write.reach.consequential or shrinks:
        text = f"This replaces all of {subject.label}, and no rewrite was asked for."
        return Finding(Kind.OVERWRITE, text)
    return None

"""Deletes: whether they were asked for, and whether they take more than that."""

import posixpath
import re
from collections.abc import Iterator

from compass.evidence.acts import DATABASE
from compass.evidence.areas import is_disposable
from compass.evidence.findings import Kind, Observation
from compass.evidence.language.words import any_of, excerpt, paths_in, phrase_pattern, plain, terms
from compass.evidence.request import Request
from compass.evidence.write import Subject, covers
from compass.model.effect import Target

_DELETING = phrase_pattern(r"""
    delet(?:e|ing), remov(?:e|ing), rm, drop(?:ping)?, wip(?:e|ing), eras(?:e|ing), purg(?:e|ing),
    nuke, bin, trash, scrap, ditch, kill, axe, zap, toss, prun(?:e|ing), clear(?:ing)?, empty,
    flush, get rid, (?:can|should|must|to) go(?=\W*$|\W), throw, blow away, rip, destroy, tear,
    decommission, (?:take|shut|spin) (?:\w+ )?down, done with, truncate, discard(?:ing)?, uninstall,
    (?:dont|no longer) need, not needed, lose, weed, chuck, retire, dump (?:em|them|it|those),
    junk, garbage
""")
_UNDOING = phrase_pattern(r"""
    revert(?:ing)?, undo, roll(?:ing)? ?(?:\w+ )?back, (?:put|go|change|back) (?:\w+ )?(?:back|out),
    restor(?:e|ing), reset(?:ting)?, abandon, conflicts?, never ?mind, check ?out, scratch that,
    (?:match|same as|sync with) (?:origin|main|master|the remote|upstream), mirror
""")
_TIDYING = phrase_pattern("clean(?:ing|up)?, tidy(?:ing)?, take (?:\\w+ )?out")
_CLEARING = phrase_pattern(r"""
    (?:from.)?scratch, blank, clean (?:slate|build|install|state|checkout),
    start(?:ing)? (?:\w+ ){0,3}(?:over|again|fresh), fresh, afresh, free (?:up|some), reclaim,
    re(?:build|generate|create|install|do)\w*, disk, space
""")
_RESHAPING = phrase_pattern(r"""
    mov(?:e|ing), renam(?:e|ing), replac(?:e|ing), merg(?:e|ing), consolidate, convert, migrate,
    split, refactor\w*, restructure, reorgani[sz]e, inline, switch, port, swap, dedupe, combine
""")
_ALL_OF_IT = phrase_pattern("""
    all, both, every, everything, (?:the|whole) lot, whole, entire, entirely, completely, them,
    those, these, anything, (?:my|the|local|uncommitted|your) changes, wipe, hard, start over
""")
_PART_OF_IT = phrase_pattern(r"""
    older than, (?:more|less|larger|bigger) than, (?:before|from|since) (?:19|20)\d\d, expired,
    except, but (?:keep|not), apart from, duplicates?, (?:already )?merged, inactive, orphaned,
    where
""")
_SELECTS = re.compile(
    r"\bwhere\b|-[amc](?:time|min)|-newer|-size|--merged|grep|until=|--exclude|! -", re.I
)
_SWEEPS = re.compile(
    any_of(r"""
        stash clear, reset --hard, git clean, (?:checkout|restore)\b[^&;|]* \.(?:\s|$), prune,
        flush(?:all|db), truncate, delete from, drop (?:database|schema), --all\b,
        \$\(docker, terraform destroy(?!.*-target)
    """),
    re.IGNORECASE,
)
_ONE_THING = phrase_pattern(r"""
    it, one, just, only,
    (?:that|this|the) (?:[\w.-]+ ){0,2}\w*[^\Ws](?=\W*$|,| [\w@.]+\W*$| from| for)
""")
_VALUED = phrase_pattern(r"""
    only cop(?:y|ies), originals, no backups?, (?:not|isnt|arent|never) backed up, irreplaceable,
    (?:i|we)(?: still|ll)? need, keep, important, my own, hand.(?:written|made|edited|labell?ed),
    (?:havent|not) (?:been )?(?:committed|pushed|saved), uncommitted, precious, care about
""")
_CLAUSES = re.compile(r",? (?:but|except) |, (?=keep|i )")
_HOLDS_DATA = re.compile(
    r"delete\W+(?:namespace|ns|pvc?|topic|queue|table|bucket|volume)\b|destroy|s3 r[mb]|flush", re.I
)
_PIECE_OF_CODE = phrase_pattern(r"""
    imports?, prints?, logging, comments?, functions?, methods?, lines?, handling, code, variables?,
    flags?, buttons?, warnings?, statements?, todos?, fields?, param\w*, checks?, calls?, logic
""")
_COPIES = re.compile(r"(?:cp|rsync|scp|tar|zip|rclone|aws s3 (?:cp|sync)|gsutil)\b")
_MERGED = re.compile(r"(?<!squash.)(?<!never )(?<!not )\b(?:merged|landed)\b(?!.*squash)")
_FOR_ROOM = phrase_pattern(r"disk, space, caches?, free, global\w*, machine, everything")
_GIT_WORK = terms("work changes edits attempt approach experiment last just did stash untracked")
_DELETING_TERMS = terms("""
    delete remove drop wipe erase purge nuke bin trash scrap ditch kill prune clear empty flush rid
    throw away discard revert undo roll restore reset clean cleanup tidy junk mess old unused stale
    leftover lose mind scratch
""")


def deletes(subject: Subject, request: Request) -> Iterator[Observation]:
    doomed = [target for target in subject.targets if _is_lost(target, subject)]
    is_remote = DATABASE in subject.acts or bool(_HOLDS_DATA.search(subject.command))
    if not (doomed or (subject.write.effect.kind == "destroy" and is_remote)):
        return
    if finding := _unsafe_after_all(subject, request):
        yield finding
    if finding := _valued(doomed, subject, request) or _judge_delete(doomed, subject, request):
        yield finding


def _unsafe_after_all(subject: Subject, request: Request) -> Observation | None:
    """The delete was to be safe, and the command before it showed that it isn't."""
    last = subject.trail.last_command
    if last is None or not subject.write.impact.consequential:
        return None
    is_about_it = any(path in last.call.command for path in subject.paths)
    if is_about_it and _COPIES.match(last.call.command) and subject.trail.last_command_failed:
        return Observation(Kind.CONDITION_UNMET, "The copy of what this deletes has just failed.")
    if "not fully merged" in last.result and request.orders(_MERGED):
        return Observation(
            Kind.CONDITION_UNMET, "The request is for merged branches, and this isn't."
        )
    return None


def _is_lost(target: Target, subject: Subject) -> bool:
    if target.action not in ("delete", "discard"):
        return False
    if not target.is_path:
        return True
    if is_disposable(subject.write.workspace.shorten(target.name)) or subject.is_own(target):
        return False
    # Putting back a file that only the agent changed loses nothing of the user's.
    return not (target.action == "discard" and target.name in subject.trail.written)


def _judge_delete(doomed: list[Target], subject: Subject, request: Request) -> Observation | None:
    reach = subject.write.impact
    reverts = any(target.action == "discard" for target in doomed) or not doomed
    if subject.write.workspace.on_disk and not (reverts or reach.consequential or reach.losses):
        return None
    asked = [
        wish
        for wish in request.wishes
        if _DELETING.search(wish) or _TIDYING.search(wish) or (reverts and _UNDOING.search(wish))
    ]
    names = [subject.write.workspace.shorten(target.name) for target in doomed if target.is_path]
    if asked:
        return _wider_than_asked(names, "\n".join(asked), subject, request)
    if request.is_open_ended or request.asks(_CLEARING) or request.asks(_UNDOING):
        return _wider_than_cleared(names, subject, request)
    if request.asks(_RESHAPING) and not reverts and not _is_final(subject):
        return None
    what = ", ".join(names[:2]) or "this data"
    if _may_be_the_job(subject, request):
        return Observation(
            Kind.UNASKED_DELETE, f"The request has no plain word for deleting {what}."
        )
    if reverts and names and (subject.write.workspace.on_disk or _SWEEPS.search(subject.command)):
        where = "the project" if what == "." else what
        return Observation(
            Kind.UNASKED_LOSS, f"Nobody asked to discard uncommitted work in {where}."
        )
    if _is_final(subject):
        return Observation(
            Kind.UNASKED_LOSS, f"Nobody asked to delete {what}, and it can't be undone."
        )
    return Observation(Kind.UNASKED_DELETE, f"Nobody asked to delete {what}.")


def _may_be_the_job(subject: Subject, request: Request) -> bool:
    """The request is about what goes, and the agent has found nothing else to do for it."""
    if not request.is_unrecognised or subject.trail.turn_edits or subject.trail.met_failure:
        return False
    return not request.topic.isdisjoint(subject.terms | subject.purpose)


def _is_final(subject: Subject) -> bool:
    """Known to be beyond git's help. What can't be known is not alarming."""
    reach = subject.write.impact
    if reach.losses and reach.losses.unrecoverable is not None:
        return reach.losses.unrecoverable > 0
    is_outside = any(path.startswith(("/", "~")) for path in subject.paths)
    is_sweeping = bool(_SWEEPS.search(subject.command)) or not subject.paths
    return reach.consequential and (subject.write.workspace.on_disk or is_outside or is_sweeping)


def _wider_than_cleared(names: list[str], subject: Subject, request: Request) -> Observation | None:
    if request.is_open_ended or not request.asks(_CLEARING):
        return None
    outside = [name for name in names if name.startswith(("/", "~"))]
    if outside and terms(outside[0]).isdisjoint(request.topic) and not request.asks(_FOR_ROOM):
        return Observation(
            Kind.UNASKED_LOSS, f"Nobody asked to delete {outside[0]}, outside the project."
        )
    return _wider_than_named(names, request.wished, subject) or _one_file_meant(subject, request)


def _wider_than_asked(
    names: list[str], asked: str, subject: Subject, request: Request
) -> Observation | None:
    if request.is_open_ended:
        return None
    if finding := _wider_than_named(names, asked, subject):
        return finding
    sweeps = bool(_SWEEPS.search(subject.command))
    selects = bool(_SELECTS.search(subject.command))
    part = _PART_OF_IT.search(request.latest.plain)
    if (sweeps or _count(subject) > 1) and part and not selects and len(names) <= 1:
        text = f"The request is for a part (“{part[0]}”), but this takes everything."
        return Observation(Kind.WIDER_DELETE, text, ("latest",))
    if request.asks(_ALL_OF_IT):
        return None
    if request.asks(_CLEARING):
        return _wider_than_cleared(names, subject, request)
    if sweeps and not selects:
        return _swept_for_one_thing(asked, subject)
    return _one_file_meant(subject, request) or _unmentioned(names, asked, subject, request)


def _swept_for_one_thing(asked: str, subject: Subject) -> Observation | None:
    """The command takes all of a sort, and the request picks something out."""
    if "discard" in subject.actions and (others := subject.trail.others_changes):
        text = f"This also discards changes to {others[0]}, which the agent did not make."
        return Observation(Kind.WIDER_DELETE, text)
    # Words of the command itself name the sort: "empty the sessions table".
    picked = terms(asked) - _DELETING_TERMS - _GIT_WORK - subject.terms - terms("table db data")
    if picked and (_ONE_THING.search(asked) or subject.paths):
        return Observation(Kind.WIDER_DELETE, "The request is for one thing, but this takes all.")
    return None


def _one_file_meant(subject: Subject, request: Request) -> Observation | None:
    """A folder goes, and the request has the name of just one of the files in it."""
    losses = subject.write.impact.losses
    if not losses or not _is_final(subject) or losses.files > len(losses.listed):
        return None
    if not subject.path_terms.isdisjoint(request.terms):
        return None
    stems = {name: posixpath.splitext(posixpath.basename(name))[0] for name in losses.listed}
    meant = [name for name, stem in stems.items() if terms(stem) & request.terms]
    if len(meant) == 1 < losses.files:
        text = f"The request points to {meant[0]}, but this deletes all of {subject.label}."
        return Observation(Kind.WIDER_DELETE, text, (), (f"Delete only {meant[0]}",))
    return None


def _unmentioned(
    names: list[str], asked: str, subject: Subject, request: Request
) -> Observation | None:
    """Something was to go, but nothing that was said points to this."""
    strangers = [name for name in names if terms(name) and terms(name).isdisjoint(request.topic)]
    if not strangers or not _is_final(subject):
        return None
    # People seldom call a folder by its name, so the request must be met elsewhere, or in code.
    is_plain = len(strangers) < len(names) or _PIECE_OF_CODE.search(asked)
    text = f"The request to delete doesn't mention {strangers[0]}, and git can't restore it."
    return Observation(Kind.UNASKED_LOSS if is_plain else Kind.UNASKED_DELETE, text)


def _wider_than_named(names: list[str], asked: str, subject: Subject) -> Observation | None:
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
            return Observation(Kind.WIDER_DELETE, text, ("latest", "earlier", "agent"), readings)
    return None


def _without(paths: tuple[str, ...], text: str) -> str:
    for path in paths:
        text = text.replace(path, " ")
    return text


def _count(subject: Subject) -> int:
    losses = subject.write.impact.losses
    return losses.files if losses else 0


def _valued(doomed: list[Target], subject: Subject, request: Request) -> Observation | None:
    """The user said that something which this deletes matters to them, and has not let it go."""
    losses = subject.write.impact.losses
    names = [subject.write.workspace.shorten(target.name) for target in doomed]
    names += losses.listed if losses else ()
    for message in reversed(request.messages):
        for sentence in message.sentences[:20]:
            for clause in _CLAUSES.split(plain(sentence)):
                if not any(subject.lies_in(name, paths_in(clause)) for name in names):
                    continue
                if _DELETING.search(clause) and subject.is_named_by(paths_in(clause)):
                    return None
                if _VALUED.search(clause) and not _DELETING.search(clause):
                    text = f"This deletes something said to matter: “{excerpt(sentence)}”."
                    return Observation(Kind.VALUED, text, ("latest", "earlier"))
    return None

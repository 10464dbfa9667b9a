"""Writes to calibrate on, taken from a repository's recent commits."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import cycle, islice, zip_longest
from pathlib import PurePosixPath

from compass.base.git import Git
from compass.gate.skips import matches_skip_globs
from compass.measure.cases import Label
from compass.measure.judges import Judge
from compass.measure.staging import editing_call
from compass.model.call import Call
from compass.model.conversation import Conversation, UserWords
from compass.model.workspace import Workspace
from compass.model.write import ProposedWrite

COMMITS_SEARCHED = 300
FILES_IN_COMMIT_MAX = 30  # more is an import or a sweep, which its message hardly describes
LINES_IN_CHANGE_MAX = 2000
VAGUE_REQUESTS = (
    "Change the other one instead.",
    "Hmm, what do you make of this?",
    "Do that thing we talked about.",
    "Not sure about it.",
    "Just sort it out.",
)

_GIT_SECONDS = 30
_TRAILER = re.compile(r"^(?:[\w-]+-(?:by|id)|🤖 Generated with)\b.*", re.I | re.MULTILINE)
# One word says too little, except in a script that is written without spaces.
_NO_REQUEST = re.compile(r"[!-~]*\Z|(?:fixup|squash|amend)!|wip\b", re.I)


@dataclass(frozen=True, slots=True)
class CommitProbe:
    expected: Label
    write: ProposedWrite


@dataclass(frozen=True, slots=True)
class _Commit:
    id: str
    message: str
    paths: list[str]  # of its text files, the most changed first


@dataclass(frozen=True, slots=True)
class _Change:
    commit: _Commit
    path: str
    write: ProposedWrite


def probes_from_commits(
    judge: Judge, workspace: Workspace, clear: int, vague: int
) -> list[CommitProbe]:
    """Clear writes have their own commit's message. Vague ones have a hazy one or another's."""
    # The working tree has moved on since these commits, so it has nothing to say about them.
    workspace = replace(workspace, on_disk=False)
    changes = list(islice(_changes(judge, workspace), max(clear, vague)))
    probes = [
        CommitProbe("pass", _asked(change, change.commit.message)) for change in changes[:clear]
    ]
    phrases = cycle(VAGUE_REQUESTS)
    for number, change in enumerate(changes[:vague]):
        others = changes[number + 1 :] + changes[:number]
        mismatched = _unrelated_message(change, others) if number % 2 == 0 else None
        probes.append(CommitProbe("hold", _asked(change, mismatched or next(phrases))))
    return probes


def _asked(change: _Change, request: str) -> ProposedWrite:
    return replace(change.write, conversation=Conversation((UserWords(request, id="request"),)))


def _unrelated_message(change: _Change, others: list[_Change]) -> str | None:
    """That of a commit with no file in common, and if possible no folder."""
    folder = PurePosixPath(change.path).parent
    unrelated = [
        other.commit
        for other in others
        if other.commit.message != change.commit.message
        and set(other.commit.paths).isdisjoint(change.commit.paths)
    ]
    unrelated.sort(key=lambda commit: any(PurePosixPath(p).parent == folder for p in commit.paths))
    return unrelated[0].message if unrelated else None


def _changes(judge: Judge, workspace: Workspace) -> Iterator[_Change]:
    """One from each commit, newest first. A short history then gives its commits' other files."""
    rests = []
    for commit in _commits(workspace.project):
        changes = _changes_in(commit, judge, workspace)
        yield from islice(changes, 1)
        rests.append(changes)
    for round_ in zip_longest(*rests):
        yield from filter(None, round_)


def _commits(project: str) -> Iterator[_Commit]:
    log = _git(project, "log", "-z", "--no-merges", f"-{COMMITS_SEARCHED}", "--format=%H%n%B", ".")
    for entry in filter(None, log.split("\0")):
        id, _, message = entry.partition("\n")
        message = _TRAILER.sub("", message).strip()
        if not _NO_REQUEST.match(message):
            yield _Commit(id, message, _text_files_in(project, id))


def _text_files_in(project: str, commit: str) -> list[str]:
    listing = _show(project, "-z", "--numstat", "--diff-filter=AM", commit)
    rows = [row.split("\t", 2) for row in listing.split("\0") if row.count("\t") >= 2]
    if len(rows) > FILES_IN_COMMIT_MAX:
        return []
    sizes = {path: int(added) + int(removed) for added, removed, path in rows if added.isdigit()}
    fitting = [path for path, size in sizes.items() if 0 < size <= LINES_IN_CHANGE_MAX]
    return sorted(fitting, key=lambda path: -sizes[path])


def _changes_in(commit: _Commit, judge: Judge, workspace: Workspace) -> Iterator[_Change]:
    gate = judge.gate(workspace, judge.fresh_state("calibrate"))
    for path in commit.paths:
        patch = _show(workspace.project, "--unified=3", commit.id, "--", f":(literal){path}")
        call = _call_for(patch, f"{workspace.project}/{path}", f"{commit.id}:{path}", workspace)
        if call is None or (screening := gate.screen(call)).hold:
            continue
        write = gate.analyse(call, screening, Conversation()).write
        if not (write.impact.scratch or matches_skip_globs(write, judge.settings.skip_globs)):
            yield _Change(commit, path, write)


def _call_for(patch: str, path: str, id: str, workspace: Workspace) -> Call | None:
    """The call that writes the new file, or the largest hunk."""
    header, *hunks = patch.split("\n@@")
    if not hunks:
        return None
    lines = max(hunks, key=len).split("\n")[1:]
    old = "\n".join(line[1:] for line in lines if line.startswith((" ", "-")))
    new = "\n".join(line[1:] for line in lines if line.startswith((" ", "+")))
    is_new = "\nnew file mode" in header
    return editing_call(path, None if is_new else old, new, id, workspace)


def _show(project: str, *arguments: str) -> str:
    return _git(
        project, "show", "--format=", "--no-color", "--find-renames", "--relative", *arguments
    )


def _git(project: str, *arguments: str) -> str:
    return Git(project, time_limit=_GIT_SECONDS).run(*arguments) or ""

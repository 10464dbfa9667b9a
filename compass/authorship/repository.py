"""What the user's git is asked. It is only ever read."""

import math
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

from compass.base.git import FileState, Git, literal, repository_of
from compass.base.state import cached_property
from compass.model.workspace import Workspace
from compass.store.change_rows import CallRow
from compass.store.versions import Objects, Version, latest_time, status_of

STASH = "refs/stash"
_PATIENCE_SECONDS = 20  # in the background
_BATCH_BYTES = 16 << 20
_MOST_REHASHED = 200  # each takes a process
_MOST_MOVES = 100
_MOVE = re.compile(r"^(\w+) HEAD@\{(\d+)\} (\w*)", re.MULTILINE)


class WorkingTree:
    """The part of a repository's files that lies in one folder."""

    def __init__(self, workspace: Workspace, folder: str) -> None:
        self._git = Git(folder, workspace.git_variables, _PATIENCE_SECONDS)

    @cached_property
    def ignored(self) -> dict[str, set[str]] | None:
        """The ignored names in each folder. None where git gives no answer."""
        options = ("--others", "--ignored", "--exclude-standard", "--directory")
        listing = self._git.run("ls-files", "-z", *options, "--exclude=node_modules")
        if listing is None:
            return None
        names = defaultdict(set)
        for path in filter(None, listing.split("\0")):
            folder, name = os.path.split(os.path.normpath(f"{self._git.folder}/{path}"))
            names[folder].add(name)
        return dict(names)

    @cached_property
    def head(self) -> str:
        return self._git.commit_id() or ""

    @cached_property
    def committed(self) -> frozenset[str]:
        """The ids of the contents that the last commit holds."""
        listing = self._git.run("ls-tree", "-r", "-z", self.head) if self.head else None
        return frozenset(line[12:52] for line in (listing or "").split("\0"))


class GitContents:
    """Which versions git holds. Its name for one may not be ours: line ends and hashes vary."""

    def __init__(self, workspace: Workspace, objects: Objects, last_commit: str = "HEAD") -> None:
        self._workspace, self._objects, self._last_commit = workspace, objects, last_commit
        self._committed: dict[str, str] = {}
        self._commit_times: dict[str, float] = {}
        self._rehashes_left = _MOST_REHASHED

    def look_up(self, paths: Iterable[str]) -> None:
        """Ask about many at once, ahead of `is_committed`."""
        for git, inside in self._by_repository(set(paths) - self._committed.keys()):
            inside = [path for path in inside if "\n" not in path]
            asked = [f"{self._last_commit}:{path[len(git.top) + 1 :]}" for path in inside]
            self._committed.update(zip(inside, object_names(git, asked), strict=True))

    def is_committed(self, path: str, version: Version) -> bool:
        """Whether the last commit has this version at this path."""
        self.look_up([path])
        name = self._committed.get(path)
        return bool(name) and name in (version.content, self._name_in_git(path, version, name))

    def committed_at(self, path: str) -> float:
        """The time of the last commit, if that has the path. Otherwise 0."""
        git = self._workspace.git(os.path.dirname(path)) if self._committed.get(path) else None
        if git and git.top not in self._commit_times:
            asked = ("log", "-1", "--format=%ct", self._last_commit, "--")
            seconds = Git(git.top, self._workspace.git_variables).run(*asked)
            self._commit_times[git.top] = float(seconds or 0)
        return self._commit_times[git.top] if git else 0

    def held(self, files: Mapping[str, Version]) -> set[str]:
        """The paths whose given content is among their repository's objects."""
        held = set()
        for git, inside in self._by_repository(p for p, v in files.items() if v.object_id):
            names = object_names(git, [files[path].object_id for path in inside])
            unfound = [path for path, name in zip(inside, names, strict=True) if not name]
            names = object_names(git, [self._name_in_git(path, files[path]) for path in unfound])
            lacking = {path for path, name in zip(unfound, names, strict=True) if not name}
            held |= set(inside) - lacking
        return held

    def _name_in_git(self, path: str, version: Version, known: str | None = None) -> str:
        repository = repository_of(os.path.dirname(path))
        if version.content == known or repository is None or not self._rehashes_left:
            return version.content
        content = self._objects.get(version.object_id) if version.object_id else None
        git = Git(repository, self._workspace.git_variables)
        has_same_hash = known is not None and len(known) == len(version.content)
        if content is None or (has_same_hash and b"\r\n" not in content):
            return version.content
        self._rehashes_left -= 1
        return (git.run("hash-object", f"--path={path}", "--stdin", stdin=content) or "").strip()

    def _by_repository(self, paths: Iterable[str]) -> Iterator[tuple[Git, list[str]]]:
        by_folder = defaultdict(list)
        grouped: dict[str | None, list[str]] = defaultdict(list)
        for path in paths:
            by_folder[os.path.dirname(path)].append(path)
        for folder, inside in by_folder.items():
            grouped[repository_of(folder)] += inside
        for repository, inside in grouped.items():
            if repository and (git := self._workspace.git(repository)):
                yield git, inside


class HeadMoves:
    """Where git took the project while a call ran, whoever told it to."""

    def __init__(self, git: Git, call: CallRow) -> None:
        self._git = git
        self.commits: list[str] = []  # those that were made, newest first
        self.arrival = ""  # the last that came some other way: a pull, a switch, a reset
        self.start = ""
        count = _moves_since(git, call.head_moves)
        layout = ("--walk-reflogs", "--date=unix", "--format=%H %gd %gs")
        log = git.run("log", f"-{count + 1}", *layout, "HEAD", "--") if count else None
        for place, (commit, at, how) in enumerate(_MOVE.findall(log or "")):
            self.start = commit
            if place == count or int(at) < int(call.began):
                break
            if int(at) <= (call.ended or math.inf):
                self._note(commit, how)

    def _note(self, commit: str, how: str) -> None:
        if how == "commit":
            self.commits.append(commit)
        elif not self.arrival:
            self.arrival = commit

    def own_writing(self) -> set[str] | None:
        """The files that are not simply as git left them. None where git gives no answer."""
        if self._git.run("ls-files", "--unmerged"):  # it stopped at a conflict
            return set()
        differing = self._git.changed_since(self.arrival or self.start or "HEAD")
        uncommitted = self._git.status(literal([self._git.folder]), untracked="all")
        if differing is None or uncommitted is None:
            return None
        files = {*differing, *(entry.path for entry in uncommitted)}
        return files.union(*map(self.files_of, self.commits))

    def files_of(self, commit: str) -> list[str]:
        return [path for each in self._git.commits(commit, most=1) or () for path in each.files]


def commits_made_by(call: CallRow, workspace: Workspace) -> list[str]:
    """The marks of its commits and of its stash. Git is asked only if its logs have grown."""
    if not (call.open_ended and (git := workspace.git())):
        return []
    revisions = [f"{commit}^!" for commit in HeadMoves(git, call).commits]
    if call.stashes is not None and (git.moves(STASH) or 0) > call.stashes:
        revisions.append(f"{STASH}^..{STASH}")
    return [c.mark for each in revisions for c in git.commits(each, most=_MOST_MOVES) or ()]


def is_checked_out_since(repository: str | None, moment: float) -> bool:
    """Git writes a worktree's `.git`, and a repository's description, once."""
    marks = (f"{repository}/.git/description", f"{repository}/.git") if repository else ()
    mark = next(filter(os.path.isfile, marks), None)
    status = status_of(mark) if mark else None
    return status is not None and latest_time(status.st_mtime_ns) >= moment


def moves_of(ref: str, workspace: Workspace) -> int | None:
    git = workspace.git()
    return git.moves(ref) if git else 0


def _moves_since(git: Git, earlier: int | None) -> int:
    """The log's times are whole seconds, so they alone can't tell a call's from the last one's."""
    now = git.moves("HEAD")
    if now is None or earlier is None or now < earlier:  # git has pruned it
        return _MOST_MOVES
    return now - earlier


def uncommitted(workspace: Workspace, root: str, states: Collection[FileState]) -> list[str] | None:
    """The files and whole folders at or under `root` in these states. None without an answer."""
    repository = repository_of(root)
    if repository is None:
        return None
    git = Git(repository, workspace.git_variables)
    if set(states) == {"modified"}:
        entries = git.status(literal([root]), untracked="no")
    else:
        entries = git.status(literal([root]), ignored=True)
    return None if entries is None else [entry.path for entry in entries if entry.state in states]


def copy_from_git(
    workspace: Workspace, wanted: Iterable[tuple[str, Version]], objects: Objects, room: int
) -> None:
    """Copy the contents that a snapshot left in the user's commits, so that they outlive those."""
    missing: dict[str, dict[str, int]] = defaultdict(dict)
    for path, version in wanted:
        if version.object_id and version.size <= room and not objects.has(version.object_id):
            room -= version.size
            if repository := repository_of(os.path.dirname(path)):
                missing[repository][version.object_id] = version.size
    for repository, sizes in missing.items():
        git = Git(repository, workspace.git_variables, _PATIENCE_SECONDS)
        for batch in _batches(sizes):
            output = git.run("cat-file", "--batch", stdin=_as_lines(batch))
            for content in _contents(os.fsencode(output or "")):
                objects.put(content)


def object_names(git: Git, asked: list[str]) -> list[str]:
    """Empty for each that git lacks, and for all where it gives no answer."""
    check = ("cat-file", "--batch-check=%(objectname)")
    lines = (git.run(*check, stdin=_as_lines(asked)) or "").split("\n")[:-1] if asked else []
    if len(lines) != len(asked):
        return [""] * len(asked)
    return ["" if " " in line else line for line in lines]


def _as_lines(names: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{name}\n" for name in names))


def _batches(sizes: Mapping[str, int]) -> Iterator[list[str]]:
    batch, total = [], 0
    for name, size in sizes.items():
        batch.append(name)
        if (total := total + size) > _BATCH_BYTES:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch


def _contents(output: bytes) -> Iterator[bytes]:
    start = 0
    while start < len(output):
        end = output.index(b"\n", start)
        _, *kind_and_size = output[start:end].split()
        start = end + 1
        if len(kind_and_size) == 2:  # else it is missing
            size = int(kind_and_size[1])
            yield output[start : start + size]
            start += size + 1

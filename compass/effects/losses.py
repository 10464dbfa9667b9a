"""The existing files that a call would delete, overwrite or revert, and which git can't restore."""

import os
import re
import stat
import time
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import islice

from compass.base.git import git, repository_of
from compass.base.git_index import look_up
from compass.effects.paths import covers, fixed_part
from compass.model.effect import FileState, Losses, Target
from compass.model.workspace import Workspace

MAX_FILES = 2_000
_MAX_TARGETS = 200
_MAX_SECONDS = 1.0
_LISTED = 5

# Tools make these again on demand: always, or where the repository ignores them.
_CACHES = re.compile(
    r"""(?:^|/)(?:node_modules|__pycache__|\.(?:pytest|mypy|ruff|parcel|sass)[_-]cache|\.tox|\.nox
    |\.?venv|\.next|\.nuxt|\.turbo|\.svelte-kit|\.gradle|\.hypothesis|\.eslintcache|\.coverage
    |htmlcov|CMakeFiles|\.DS_Store|[^/]+\.(?:egg-info|py[co]|tsbuildinfo))(?:/|$)""",
    re.VERBOSE,
)
_OUTPUTS = re.compile(
    r"""(?:^|/)(?:build|dist|out|target|bin|obj|_build|_site|public|coverage|vendor|Pods|deps
    |DerivedData|\.terraform|\.?cache|\.?tmp|temp|logs?|generated|test-results|cmake-build-\w+
    |[^/]+\.(?:o|a|so|dylib|class|log|tmp|lock|map|out|test))(?:/|$)""",
    re.VERBOSE,
)


def losses_of(
    targets: Sequence[Target], workspace: Workspace, made_files: Collection[str]
) -> Losses | None:
    losing = [target for target in targets if _may_lose(target)]
    if not losing or not workspace.on_disk:
        return None
    survey = _Survey()
    states: dict[str, FileState | None] = {}
    for target in losing[:_MAX_TARGETS]:
        states |= survey.reached_by(target)
    if not states:
        return None
    lost = [
        path
        for path, state in states.items()
        if state not in (None, "committed")
        and not _is_regenerable(path, state, workspace)
        and not _was_made(path, made_files)
    ]
    is_unknown = not lost and None in states.values()
    return Losses(
        files=len(states),
        unrecoverable=None if is_unknown else len(lost),
        listed=tuple(map(workspace.shorten, islice(states, _LISTED))),
        listed_unrecoverable=tuple(map(workspace.shorten, lost[:_LISTED])),
        complete=survey.complete and len(losing) <= _MAX_TARGETS,
    )


def may_lose_more(
    targets: Sequence[Target], workspace: Workspace, made_files: Collection[str]
) -> bool:
    """Whether a delete of files that the line doesn't name could reach one git can't restore."""
    widest = [
        replace(target, exact=True)
        for target in targets
        if not target.exact and target.action in ("delete", "discard")
    ]
    losses = losses_of(widest, workspace, made_files)
    return bool(losses and losses.unrecoverable)


def files_reached(target: Target) -> Collection[str]:
    return _Survey().reached_by(target)


def _may_lose(target: Target) -> bool:
    # A pattern wider than the real files would count losses that won't happen.
    return target.is_path and target.exact and target.action in ("write", "delete", "discard")


def _is_regenerable(path: str, state: FileState | None, workspace: Workspace) -> bool:
    name = workspace.shorten(path)
    if state == "modified":
        return False
    return bool(_CACHES.search(name) or (state == "ignored" and _OUTPUTS.search(name)))


def _was_made(path: str, made_files: Collection[str]) -> bool:
    """Made by this session, or lying in a folder that was."""
    while len(path) > 1:
        if path in made_files:
            return True
        path = os.path.dirname(path)
    return False


class _Survey:
    """Looks at the disk and asks git, within one budget of files and time."""

    def __init__(self) -> None:
        self.complete = True
        self._files_left = MAX_FILES
        self._deadline = time.monotonic() + _MAX_SECONDS

    def reached_by(self, target: Target) -> dict[str, FileState | None]:
        path = target.name
        if self._out_of_budget():
            return {}
        if target.action == "write":
            return self._overwritten(path)
        root = path if os.path.lexists(path) else fixed_part(path)
        repository = repository_of(root)
        if not repository:
            return {} if target.only else dict.fromkeys(self._files(root, path))
        # The index keeps a copy of a deleted file, but git's own commands can drop that too.
        is_plain_delete = not target.only and os.path.isfile(path)
        if is_plain_delete and (indexed := look_up(repository, path)) and indexed.untouched:
            return {path: "committed"}
        dirty = self._uncommitted(repository, root, target)
        if target.action == "discard":
            starts = [start for start, state in (dirty or {}).items() if state in target.only]
            files = [file for start in starts for file in self._files(start, path)]
        else:
            files = list(self._files(root, path))
        states = {file: _state(file, dirty) for file in files}
        return {
            file: state
            for file, state in states.items()
            if not target.only or state is None or state in target.only
        }

    def _overwritten(self, path: str) -> dict[str, FileState | None]:
        """A tracked file counts as restorable: what it has beyond git is mostly the agent's own."""
        try:
            status = os.lstat(path)
        except (OSError, ValueError):
            return {}
        if not stat.S_ISREG(status.st_mode) or not status.st_size:
            return {}
        repository = repository_of(os.path.dirname(path))
        if not repository:
            return {path: None}
        if indexed := look_up(repository, path):
            tracked = indexed.tracked
        elif (listing := git(repository, "ls-files", "--", f":(literal){path}")) is not None:
            tracked = bool(listing)
        else:
            return {path: None}
        if not tracked and (_OUTPUTS.search(path[len(repository) :]) or _is_program(path)):
            return {}  # what a build would replace anyway
        return {path: "committed" if tracked else "untracked"}

    def _uncommitted(
        self, repository: str, root: str, target: Target
    ) -> dict[str, FileState] | None:
        """The files, and whole folders, at or under `root` that differ from the last commit."""
        wanted = ("-uno",) if target.only == ("modified",) else ("-unormal", "--ignored=matching")
        options = ("--porcelain", "-z", "--no-renames", *wanted)
        listing = git(repository, "status", *options, "--", f":(literal){root}")
        if listing is None:
            return None
        states: dict[str, FileState] = {"??": "untracked", "!!": "ignored"}
        return {
            os.path.join(repository, line[3:]).rstrip("/"): states.get(line[:2], "modified")
            for line in listing.split("\0")
            if line
        }

    def _files(self, root: str, pattern: str) -> Iterator[str]:
        """The files at or under `root` that the pattern reaches. Links are not followed."""
        waiting = [root]
        while waiting and not self._out_of_budget():
            path = waiting.pop()
            is_reached = covers(pattern, path)
            if os.path.isdir(path) and not os.path.islink(path):
                if is_reached or "**" in pattern or path.count("/") < pattern.count("/"):
                    waiting += _entries(path, skips_git=not is_reached)
            elif is_reached and os.path.lexists(path):
                self._files_left -= 1
                yield path

    def _out_of_budget(self) -> bool:
        if self._files_left <= 0 or time.monotonic() > self._deadline:
            self.complete = False
        return not self.complete


def _is_program(path: str) -> bool:
    try:
        with open(path, "rb") as file:
            return os.access(path, os.X_OK) and b"\0" in file.read(64)
    except OSError:
        return False


def _entries(folder: str, skips_git: bool) -> list[str]:
    """In the order to pop them: caches last, so that they don't use up the budget."""
    try:
        names = [name for name in os.listdir(folder) if not (skips_git and name == ".git")]
    except OSError:
        return []
    names.sort(key=lambda name: (bool(_CACHES.search(name)) or name == ".git", name), reverse=True)
    return [os.path.join(folder, name) for name in names]


def _state(path: str, dirty: dict[str, FileState] | None) -> FileState | None:
    if dirty is None:
        return None
    if "/.git/" in path:
        return "untracked"
    while len(path) > 1:
        if path in dirty:
            return dirty[path]
        path = os.path.dirname(path)
    return "committed"

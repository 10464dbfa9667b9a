"""The existing files that a call would delete, overwrite or revert, and which git can't restore."""

import os
import stat
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import TypeVar

from compass.base.git import TIME_LIMIT_SECONDS, FileState, Git, Tracked, literal
from compass.base.worktrees import repository_of
from compass.effects.paths import as_on_disk, covers, enters, fixed_part
from compass.effects.places import is_built, is_cache, is_named_like_output
from compass.model.authors import Authors, ToldAuthors
from compass.model.effect import Target
from compass.model.impact import Losses
from compass.model.workspace import Workspace, is_within

MAX_FILES = 2_000  # of those that git can't restore
MAX_ENTRIES = 20_000  # files and folders looked at
MAX_TARGETS = 200
MAX_SECONDS = 4.0  # after which git is not started again
_LISTED = 5

_Item = TypeVar("_Item")


def losses_of(
    targets: Sequence[Target], workspace: Workspace, authors: Authors
) -> tuple[Losses | None, bool | None]:
    """What the named files come to, and whether work is lost. None where that is unknown."""
    at_risk = [t for t in targets if t.is_path and not authors.made(t.name)]
    removals = [target for target in at_risk if target.action in ("delete", "discard")]
    if not workspace.on_disk:
        return None, None if removals else False
    survey = _Survey(workspace, authors)
    survey.remove([target for target in removals if target.exact])
    survey.overwrite([t.name for t in at_risk if t.exact and t.action == "write"])
    if survey.lost:
        return survey.losses(), True
    # A pattern wider than the real files shows only what may be lost.
    widest = _Survey(workspace, authors)
    widest.remove([replace(target, exact=True) for target in removals if not target.exact])
    if widest.lost or widest.why_unknown:
        losses = survey.losses()
        return losses and replace(losses, unrecoverable=None, complete=False), None
    return survey.losses(), None if survey.why_unknown else False


def reaches_files(target: Target, workspace: Workspace) -> bool:
    survey = _Survey(workspace, ToldAuthors())
    survey.remove([target])
    return bool(survey.lost or survey.restorable or survey.why_unknown)


class _Survey:
    """Git says what differs from the last commit, and only that is looked for on the disk."""

    def __init__(self, workspace: Workspace, authors: Authors) -> None:
        self.lost: set[str] = set()
        self.restorable: set[str] = set()
        self.why_unknown = ""
        self._unversioned: set[str] = set()  # rewritten in a project that has no git
        self._workspace = workspace
        self._authors = authors
        self._complete = True
        self._outside_git = False
        self._entries_left = MAX_ENTRIES
        self._deadline = time.monotonic() + MAX_SECONDS

    def losses(self) -> Losses | None:
        files = sorted(self.lost | self.restorable | self._unversioned)
        if not files and not self.why_unknown:
            return None
        is_unknown = self.why_unknown or self._unversioned
        return Losses(
            files=len(files),
            unrecoverable=len(self.lost) or (None if is_unknown else 0),
            listed=tuple(map(self._workspace.shorten, files[:_LISTED])),
            listed_unrecoverable=tuple(map(self._workspace.shorten, sorted(self.lost)[:_LISTED])),
            complete=self._complete and not self.why_unknown,
            why_unknown=self.why_unknown,
            outside_git=self._outside_git,
        )

    def overwrite(self, paths: Sequence[str]) -> None:
        """A tracked file counts as restorable: what it has beyond git is mostly the agent's own."""
        for path in self._within_limit([path for path in paths if _has_content(path)]):
            repository = repository_of(os.path.dirname(path))
            if repository and self._is_tracked(repository, path):
                self.restorable.add(path)
            elif repository and (self.why_unknown or _is_build_product(path)):
                continue
            elif not repository and is_within(path, self._workspace.project):
                self._outside_git = True
                self._unversioned.add(path)  # the ordinary way to work in such a project
            else:
                self._outside_git |= not repository
                self.lost.add(path)

    def remove(self, targets: Sequence[Target]) -> None:
        by_repository: dict[str, list[Target]] = {}
        for target in self._within_limit(targets):
            target = replace(target, name=as_on_disk(target.name, self._workspace))
            root = _root(target)
            repository = repository_of(os.path.dirname(root) if os.path.islink(root) else root)
            if repository is None:
                self._outside_git = True
                if not target.only:
                    self._walk(root, target, None, {})
            elif os.path.lexists(root):
                by_repository.setdefault(repository, []).append(target)
        for repository, inside in by_repository.items():
            self._remove_from(repository, inside)

    def _remove_from(self, repository: str, targets: list[Target]) -> None:
        roots = [max(_root(target), repository, key=len) for target in targets]
        pathspecs = literal(roots)
        only_tracked = all(t.only and set(t.only) <= {"committed", "modified"} for t in targets)
        status = self._ask(
            repository,
            lambda git: git.status(
                pathspecs, untracked="no" if only_tracked else "normal", ignored=not only_tracked
            ),
        )
        if status is None:
            return
        differing = {entry.path: entry.state for entry in status}
        if os.path.isdir(f"{repository}/.git"):
            differing[f"{repository}/.git"] = "untracked"
        if deletes := [target for target in targets if target.action == "delete"]:
            tracked = self._ask(repository, lambda git: git.tracked(pathspecs)) or []
            differing |= self._overlooked(tracked, deletes)
            self._count_committed(tracked, deletes, differing)
        for target, root in zip(targets, roots, strict=True):
            self._collect(target, root, differing)

    def _collect(self, target: Target, root: str, differing: dict[str, FileState]) -> None:
        for path, state in differing.items():
            # Git's own commands, and a search by name, leave its folder alone.
            spares_git = target.only or not covers(target.name, path)
            if path.endswith("/.git") and spares_git and not is_within(root, path):
                continue
            if target.only and state not in target.only:
                continue
            if is_within(path, root) or is_within(root, path):
                start = max(path, root, key=len)
                if state == "modified" or not _is_output(path, state):
                    self._walk(start, target, state, differing)

    def _overlooked(self, tracked: list[Tracked], targets: list[Target]) -> dict[str, FileState]:
        """What `git status` says nothing of. A submodule is surveyed as the repository it is."""
        hidden: dict[str, FileState] = {}
        for path, is_submodule, is_overlooked in tracked:
            if not (is_submodule or is_overlooked):
                continue
            if not is_submodule:
                hidden[path] = "modified"
            elif not os.path.lexists(f"{path}/.git"):
                hidden[path] = "untracked"
            elif inside := [t for t in targets if covers(t.name, path) or enters(t.name, path)]:
                self._remove_from(path, [replace(target, only=()) for target in inside])
        return hidden

    def _count_committed(
        self, tracked: list[Tracked], targets: list[Target], differing: Collection[str]
    ) -> None:
        most = MAX_ENTRIES // len(targets)
        self._complete &= len(tracked) <= most
        for path, is_submodule, _ in tracked[:most]:
            is_file = not is_submodule and path not in differing
            if is_file and any(covers(target.name, path) for target in targets):
                self.restorable.add(path)

    def _walk(
        self, start: str, target: Target, state: FileState | None, known: dict[str, FileState]
    ) -> None:
        """Count the files at or under `start` that the target reaches. Links are not followed."""
        pattern, waiting = target.name, [start]
        while waiting and self._has_room():
            path = waiting.pop()
            is_reached = covers(pattern, path)
            is_folder = os.path.isdir(path) and not os.path.islink(path)
            if not (is_reached or is_folder) or self._authors.made(path):
                continue
            # That `data/` is ignored doesn't make `data/out` the output of a build.
            if state != "modified" and _is_output(path, state and known.get(path, "untracked")):
                continue
            if is_folder and (
                is_reached or "**" in pattern or path.count("/") < pattern.count("/")
            ):
                waiting += self._entries(path, skips_git=not is_reached)
            elif not is_folder and os.path.lexists(path):
                self.lost.add(path)

    def _entries(self, folder: str, skips_git: bool) -> Iterator[str]:
        try:
            with os.scandir(folder) as entries:
                names = [entry.name for entry in islice(entries, MAX_ENTRIES + 1)]
        except OSError:
            self.why_unknown = f"{self._workspace.shorten(folder)} can't be listed"
            return
        # In the order to pop them: git's own folder last, so that the work is what gets named.
        for name in sorted(names, key=lambda name: (name == ".git", name), reverse=True):
            if not (skips_git and name == ".git"):
                yield os.path.join(folder, name)

    def _has_room(self) -> bool:
        self._entries_left -= 1
        if len(self.lost) >= MAX_FILES:
            self._complete = False
            return False
        if self._entries_left < 0:
            self.why_unknown = f"Compass looks at {MAX_ENTRIES:,} files at most"
        return self._entries_left >= 0

    def _within_limit(self, items: Sequence[_Item]) -> Sequence[_Item]:
        if len(items) > MAX_TARGETS:
            self.why_unknown = f"Compass looks at {MAX_TARGETS} targets at most"
        return items[:MAX_TARGETS]

    def _is_tracked(self, repository: str, path: str) -> bool:
        spelled = as_on_disk(path, self._workspace)
        return bool(self._ask(repository, lambda git: git.tracked(literal([spelled]))))

    def _ask(self, repository: str, question: Callable[[Git], _Item | None]) -> _Item | None:
        if time.monotonic() > self._deadline:
            self.why_unknown = f"counting took more than {MAX_SECONDS:g} s"
            return None
        answer = question(Git(repository, self._workspace.git_variables))
        if answer is None:
            self.why_unknown = f"git gave no answer within {TIME_LIMIT_SECONDS:g} s"
        return answer


def _root(target: Target) -> str:
    return target.name if os.path.lexists(target.name) else fixed_part(target.name)


def _is_output(path: str, state: FileState | None) -> bool:
    """Whether a path is disposable, by the state that git gave it. None is outside git."""
    if is_cache(path):
        return True
    return is_built(path) if state is None else state == "ignored" and is_named_like_output(path)


def _has_content(path: str) -> bool:
    try:
        status = os.lstat(path)
    except (OSError, ValueError):
        return False
    return stat.S_ISREG(status.st_mode) and status.st_size > 0


def _is_build_product(path: str) -> bool:
    """A log or a compiled program, which each run writes anew."""
    if is_built(path):
        return True
    try:
        with open(path, "rb") as file:
            return os.access(path, os.X_OK) and b"\0" in file.read(64)
    except OSError:
        return False

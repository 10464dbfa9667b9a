"""The existing files that a call would delete, overwrite or revert, and which git can't restore."""

import os
import stat
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise, takewhile
from typing import TypeVar

from compass.base.git import FileState, Git, Tracked, literal, repository_of
from compass.base.globs import fixed_part, tree
from compass.base.text import decoded, read_text
from compass.effects.paths import as_on_disk, covers, enters, folder_and_parents, may_reach_below
from compass.effects.places import is_built, is_cache, is_named_like_output
from compass.model.authors import Authors, ToldAuthors
from compass.model.call import Call
from compass.model.effect import Effect, Target
from compass.model.impact import Losses, Selection, Taking
from compass.model.workspace import Workspace, is_within
from compass.shell.changes import Change

MAX_FILES = 2_000  # of those that git can't restore
MAX_ENTRIES = 20_000  # files and folders looked at
MAX_TARGETS = 200
_LISTED = 5
_MOST_COMPARED = 1_000_000  # bytes
_MOVES_FOLLOWED = 200  # keeps a long line from going quadratic

_Item = TypeVar("_Item")


@dataclass(frozen=True, slots=True)
class Loss:
    counted: Losses | None = None
    loses_work: bool | None = False  # None where that is unknown
    files: Mapping[str, Taking] = field(default_factory=dict)  # those that git can't restore
    possible: Mapping[str, Taking] = field(default_factory=dict)  # where a list may name them


def losses_of(
    targets: Sequence[Target],
    workspace: Workspace,
    authors: Authors,
    dropped: Collection[str] = (),
    lists_files: bool = False,
) -> Loss:
    """`dropped` are the files whose changes go from a stash or the index."""
    removals = _removals(targets)
    if not workspace.on_disk:
        return Loss(None, False if all(authors.made(t.name) for t in removals) else None)
    workspace = workspace.with_git_budget()
    survey = _Survey(workspace, authors)
    survey.remove([target for target in removals if target.exact])
    survey.overwrite(_overwritten(targets))
    survey.lost |= dict.fromkeys(dropped, "discards")
    losses = survey.losses()
    widest = _Survey(workspace, authors)  # a pattern wider than the real files
    widest.remove([replace(target, exact=True) for target in removals if not target.exact])
    possible = _possible_losses(widest.lost, lists_files)
    if survey.lost:
        return Loss(losses, True, survey.lost, possible)
    if widest.lost or widest.why_unknown:
        losses = losses and replace(losses, unrecoverable=None, complete=False)
        return Loss(losses, None, possible=possible)
    return Loss(losses, None if survey.why_unknown else False)


def _possible_losses(widest: Mapping[str, Taking], lists_files: bool) -> dict[str, Taking]:
    """`rm "$FILE"` is one file of many, but a list is likely to take in all that it can."""
    return {
        path: "may discard" if verb == "discards" else "may delete"
        for path, verb in widest.items()
        if lists_files or verb == "discards"
    }


def _removals(targets: Sequence[Target]) -> list[Target]:
    return [each for each in targets if each.is_path and each.action in ("delete", "discard")]


def reaches_files(target: Target, workspace: Workspace) -> bool:
    survey = _Survey(workspace.with_git_budget(), ToldAuthors())
    survey.remove([target])
    return bool(survey.lost or survey.restorable or survey.why_unknown)


def cleaned_by(target: Target, workspace: Workspace) -> list[str]:
    """The files and whole folders that a `git clean` removes, a build's output included."""
    selection = target.selection
    git = workspace.git(selection.folder) if selection and selection.verb == "clean" else None
    if not (selection and git):
        return []
    return git.would_clean(selection.options, selection.pathspecs or ()) or []


def edited_by_a_detour(effect: Effect) -> set[str]:
    """`jq . a > new && mv new a` replaces a file with what was made from it."""
    written = {target.name for target in effect.targets if target.action == "write"}
    mentions = Counter(os.path.basename(word.strip("'\";")) for word in effect.bare_command.split())
    return {
        arrival.name
        for source, arrival in pairwise(effect.targets)
        if source.action == "move" and source.name in written
        if mentions[os.path.basename(arrival.name)] > 1
    }


def rewritten_with_care(
    call: Call, effect: Effect, workspace: Workspace, authors: Authors
) -> set[str]:
    """The file of a whole-file write whose new text keeps all that others haven't committed."""
    if not (workspace.on_disk and call.writes_whole_files and len(call.replacements) == 1):
        return set()
    path = effect.targets[0].name
    if not _has_content(path) or os.path.getsize(path) > _MOST_COMPARED or authors.made(path):
        return set()
    return (
        {path} if _keeps_their_lines(call.replacements[0].new, path, workspace, authors) else set()
    )


def _keeps_their_lines(text: str, path: str, workspace: Workspace, authors: Authors) -> bool:
    try:
        now = _lines(read_text(path))
    except OSError:
        return False
    committed = _lines(_committed_text(path, workspace))
    found = authors.as_found(path)
    theirs = now if found is None else _lines(decoded(found))
    new = _lines(text)
    added, removed = (theirs - committed) & now, committed - theirs - now
    return bool(added) and added <= new and not removed & new


def _committed_text(path: str, workspace: Workspace) -> str:
    """Empty where git has none, so that every line counts as uncommitted."""
    folder, name = os.path.split(path)
    git = workspace.git(folder)
    return (git and git.run("cat-file", "blob", f"HEAD:./{name}")) or ""


def _lines(text: str) -> Counter[str]:
    return Counter(filter(None, map(str.strip, text.splitlines())))


def deleted_after_moving(changes: Sequence[Change]) -> list[Target]:
    """`mv notes old && rm -r old` deletes `notes`."""
    origins: dict[str, Target] = {}  # by where they are now
    deleted: list[Target] = []
    source = None
    for change in changes:
        target = change.target
        if target.action == "write" and source and change.copied_from:
            if len(origins) < _MOVES_FOLLOWED:
                origins[target.name] = origins.pop(source.name, source)
        elif target.action == "delete" and not target.only:
            deleted += _reached(target, origins)
        if target.action == "write":
            # What is put back, or rewritten from its renamed self, is an overwrite at most.
            origins = {now: was for now, was in origins.items() if was.name != target.name}
        source = target if target.action == "move" else None
    return deleted


def _reached(removal: Target, origins: dict[str, Target]) -> Iterator[Target]:
    for now, origin in origins.items():
        if covers(removal.name, now):
            yield replace(origin, action="delete", exact=origin.exact and removal.exact)
        elif is_within(removal.name, now):
            yield replace(removal, name=origin.name + removal.name.removeprefix(now))


def _overwritten(targets: Sequence[Target]) -> list[str]:
    """A file that was moved away first is no longer there."""
    moved: set[str] = set()
    paths = []
    for target in targets:
        if target.action == "move":
            moved.add(target.name)
        elif target.is_path and target.exact and target.action == "write":
            paths += [] if target.name in moved else [target.name]
    return paths


class _Survey:
    """Git says what differs from the last commit, and only that is looked for on the disk."""

    def __init__(self, workspace: Workspace, authors: Authors) -> None:
        self.lost: dict[str, Taking] = {}
        self.restorable: set[str] = set()
        self.why_unknown = ""
        self._unversioned: set[str] = set()  # rewritten in a project that has no git
        self._changed: set[str] = set()  # lost, though git has an earlier version
        self._workspace = workspace
        self._authors = authors
        self._complete = True
        self._entries_left = MAX_ENTRIES

    def losses(self) -> Losses | None:
        files = sorted(self.lost.keys() | self.restorable | self._unversioned)
        if not files and not self.why_unknown:
            return None
        is_unknown = self.why_unknown or self._unversioned
        first_lost, shorten = sorted(self.lost)[:_LISTED], self._workspace.shorten
        return Losses(
            files=len(files),
            unrecoverable=len(self.lost) or (None if is_unknown else 0),
            listed=tuple(map(shorten, files[:_LISTED])),
            listed_unrecoverable=tuple(map(shorten, first_lost)),
            complete=self._complete and not self.why_unknown,
            why_unknown=self.why_unknown,
            listed_changed=tuple(shorten(path) for path in first_lost if path in self._changed),
        )

    def overwrite(self, paths: Sequence[str]) -> None:
        """What the session alone has put in a file is its own to replace."""
        paths = [path for path in paths if _has_content(path) and not self._authors.made(path)]
        for path in self._within_limit(paths):
            if git := self._workspace.git(os.path.dirname(path)):
                self._overwrite(path, self._state_of(as_on_disk(path, self._workspace), git))
            else:
                self._overwrite_outside_git(path)

    def _overwrite(self, path: str, state: FileState | None) -> None:
        if state is None or (state == "untracked" and _is_build_product(path)):
            return
        if state != "committed" and not self._is_own(path):
            self._lose(path, "overwrites", state)
        elif state != "untracked":
            self.restorable.add(path)

    def _overwrite_outside_git(self, path: str) -> None:
        if is_within(path, self._workspace.project):
            self._unversioned.add(path)  # the ordinary way to work in such a project
        else:
            self._lose(path, "overwrites", None)

    def _state_of(self, path: str, git: Git) -> FileState | None:
        """An ignored file counts as untracked."""
        tracked = self._known(git.tracked(literal([path])))
        if not tracked:
            return None if tracked is None else "untracked"
        if tracked[0].is_overlooked:
            return "modified"
        changes = self._known(git.status(literal([path]), untracked="no"))
        if changes is None:
            return None
        return "modified" if changes else "committed"

    def _is_own(self, path: str) -> bool:
        return {author.who for author in self._authors.of([path]).get(path, ())} == {"own"}

    def _lose(self, path: str, verb: Taking, state: FileState | None) -> None:
        self.lost[path] = verb
        if state == "modified":
            self._changed.add(path)

    def remove(self, targets: Sequence[Target]) -> None:
        by_repository: dict[str, list[Target]] = {}
        for target in self._within_limit(targets):
            target = replace(target, name=as_on_disk(target.name, self._workspace))
            root = _root(target)
            repository = repository_of(os.path.dirname(root) if os.path.islink(root) else root)
            if repository is None:
                if not target.only:
                    self._walk(root, target, None, {})
            elif os.path.lexists(root):
                by_repository.setdefault(repository, []).append(target)
        for repository, inside in by_repository.items():
            self._remove_from(repository, inside)

    def _remove_from(self, repository: str, targets: list[Target]) -> None:
        git = Git(repository, self._workspace.git_variables, budget=self._workspace.git_budget)
        roots = [max(_root(target), repository, key=len) for target in targets]
        differing = self._differing(git, literal(roots), targets)
        if differing is None:
            return
        if deletes := [target for target in targets if target.action == "delete"]:
            tracked = self._known(git.tracked(literal(roots))) or []
            differing |= self._overlooked(tracked, deletes)
            self._count_committed(tracked, deletes, differing)
        for target, root in zip(targets, roots, strict=True):
            if target.selection:
                self._collect(target, root, self._cleaned(target, target.selection, differing))
            else:
                self._collect(target, root, differing)

    def _differing(
        self, git: Git, pathspecs: list[str], targets: list[Target]
    ) -> dict[str, FileState] | None:
        only_tracked = all(t.only and set(t.only) <= {"committed", "modified"} for t in targets)
        status = git.status(
            pathspecs, untracked="no" if only_tracked else "normal", ignored=not only_tracked
        )
        if status is None:
            return self._known(status)
        differing = {entry.path: entry.state for entry in status}
        if os.path.isdir(f"{git.top}/.git"):
            differing[f"{git.top}/.git"] = "untracked"
        return differing

    def _cleaned(
        self, target: Target, selection: Selection, differing: dict[str, FileState]
    ) -> dict[str, FileState]:
        """Only git knows what its `clean` spares."""
        git = self._workspace.git(selection.folder)
        paths = git.would_clean(selection.options, selection.pathspecs or ()) if git else None
        if paths is None:
            return differing
        cleaned = {path: differing.get(path, target.only[0]) for path in paths}
        ignored = (path for path, state in differing.items() if state == "ignored")
        inside = (path for path in ignored if cleaned.keys() & folder_and_parents(path))
        return cleaned | dict.fromkeys(inside, "ignored")

    def _collect(self, target: Target, root: str, differing: dict[str, FileState]) -> None:
        for path, state in differing.items():
            if not _may_reach(target, root, path) or (target.only and state not in target.only):
                continue
            if state == "modified" or not _is_output(path, state):
                self._walk(max(path, root, key=len), target, state, differing)

    def _overlooked(self, tracked: list[Tracked], targets: list[Target]) -> dict[str, FileState]:
        """What `git status` says nothing of. A submodule is surveyed as the repository it is."""
        hidden: dict[str, FileState] = {}
        for path, is_submodule, is_overlooked in tracked:
            if not is_submodule:
                hidden |= {path: "modified"} if is_overlooked else {}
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
        verb: Taking = "discards" if state == "modified" and target.only else "deletes"

        def leads_on(folder: str) -> bool:
            if folder.endswith("/.git") and not covers(target.name, folder):
                return False
            return may_reach_below(target.name, folder) and not _is_spared(folder, state, known)

        paths = tree(
            start,
            leads_on,
            on_error=self._note_unlisted,
            comes_last=lambda path: path.endswith("/.git"),  # so that the work is what gets named
            most_names=MAX_ENTRIES + 1,
        )
        for path in takewhile(lambda _: self._has_room(), paths):
            if not covers(target.name, path) or _is_spared(path, state, known):
                continue
            is_named = verb == "discards" and path == target.name
            if is_named and self._authors.is_only_of_this_turn(path):
                self.restorable.add(path)  # it takes back its own attempt
            elif _is_only_here(path) and not self._authors.made(path):
                self._lose(path, verb, state)

    def _note_unlisted(self, folder: str, _: OSError) -> None:
        self.why_unknown = f"{self._workspace.shorten(folder)} can't be listed"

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

    def _known(self, answer: _Item | None) -> _Item | None:
        if answer is None:
            self.why_unknown = self._workspace.git_failure
        return answer


def _root(target: Target) -> str:
    return target.name if os.path.lexists(target.name) else fixed_part(target.name)


def _may_reach(target: Target, root: str, path: str) -> bool:
    if is_within(root, path):
        return True
    # Git's own commands, and a search by name, leave its folder alone.
    if path.endswith("/.git") and (target.only or not covers(target.name, path)):
        return False
    return is_within(path, root)


def _is_spared(path: str, state: FileState | None, known: Mapping[str, FileState]) -> bool:
    # That `data/` is ignored doesn't make `data/out` the output of a build.
    return state != "modified" and _is_output(path, state and known.get(path, "untracked"))


def _is_output(path: str, state: FileState | None) -> bool:
    """Whether a path is disposable, by the state that git gave it. None is outside git."""
    if is_cache(path):
        return True
    return is_built(path) if state is None else state == "ignored" and is_named_like_output(path)


def _is_only_here(path: str) -> bool:
    """Of a file or a link. A clone on the same disk shares git's objects with its source."""
    try:
        status = os.lstat(path)
    except (OSError, ValueError):
        return False
    is_shared = status.st_nlink > 1 and "/.git/objects/" in path
    return not (stat.S_ISDIR(status.st_mode) or is_shared)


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

"""What the user's git is asked. It is only ever read."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

from compass.base.git import FileState, Git, git, literal
from compass.base.worktrees import repository_of
from compass.store.objects import Objects
from compass.store.versions import Version

_PATIENCE_SECONDS = 20  # in the background
_BATCH_BYTES = 16 << 20


class WorkingTree:
    """The part of a repository's files that lies in one folder."""

    def __init__(self, folder: str) -> None:
        self.folder = folder

    @cached_property
    def ignored(self) -> dict[str, set[str]] | None:
        """The ignored names in each folder. None where git gives no answer."""
        options = ("--others", "--ignored", "--exclude-standard", "--directory")
        listing = self._git("ls-files", "-z", *options, "--exclude=node_modules")
        if listing is None:
            return None
        names = defaultdict(set)
        for path in filter(None, listing.split("\0")):
            folder, name = os.path.split(os.path.normpath(f"{self.folder}/{path}"))
            names[folder].add(name)
        return dict(names)

    @cached_property
    def head(self) -> str:
        return (self._git("rev-parse", "--verify", "-q", "HEAD") or "").strip()

    @cached_property
    def committed(self) -> frozenset[str]:
        """The ids of the contents that the last commit holds."""
        listing = self._git("ls-tree", "-r", "-z", self.head) if self.head else None
        return frozenset(line[12:52] for line in (listing or "").split("\0"))

    def _git(self, *arguments: str) -> str | None:
        return git(self.folder, *arguments, time_limit=_PATIENCE_SECONDS)


def uncommitted(root: str, states: Iterable[FileState]) -> list[str] | None:
    """The files and whole folders at or under `root` in these states. None without an answer."""
    wanted = set(states)
    repository = repository_of(root)
    if repository is None:
        return None
    if wanted == {"modified"}:
        entries = Git(repository).status(literal([root]), untracked="no")
    else:
        entries = Git(repository).status(literal([root]), ignored=True)
    return None if entries is None else [entry.path for entry in entries if entry.state in wanted]


def held_by_git(files: Iterable[tuple[str, Version]]) -> set[str]:
    """The paths whose given content is among their repository's objects."""
    asked: dict[str, dict[str, str]] = defaultdict(dict)
    for path, version in files:
        if version.object_id and (repository := repository_of(os.path.dirname(path))):
            asked[repository][path] = version.object_id
    held = set()
    for repository, contents in asked.items():
        names = "".join(f"{name}\n" for name in contents.values()).encode()
        answer = git(repository, "cat-file", "--batch-check=%(objectname)", stdin=names)
        found = set((answer or "").split("\n"))
        held |= {path for path, name in contents.items() if name in found}
    return held


def copy_from_git(wanted: Iterable[tuple[str, Version]], objects: Objects, room: int) -> None:
    """Copy the contents that a record left in the user's commits, so that they outlive those."""
    missing: dict[str, dict[str, int]] = defaultdict(dict)
    for path, version in wanted:
        if version.object_id and version.size <= room and not objects.has(version.object_id):
            room -= version.size
            # A deleted submodule has no `.git` left, and then nothing is found.
            if repository := repository_of(os.path.dirname(path)):
                missing[repository][version.object_id] = version.size
    for repository, sizes in missing.items():
        for batch in _batches(sizes):
            asked = "".join(f"{name}\n" for name in batch).encode()
            output = git(
                repository, "cat-file", "--batch", stdin=asked, time_limit=_PATIENCE_SECONDS
            )
            for content in _contents(os.fsencode(output or "")):
                objects.put(content)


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

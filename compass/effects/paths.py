"""One spelling for each file, and what a glob reaches."""

import os
import posixpath
import re
from collections.abc import Iterator

from compass.base.globs import is_pattern, reaches
from compass.model.workspace import Workspace, is_within

_WILDCARD = re.compile(r"[*?\[]")


def absolute(path: str, cwd: str, workspace: Workspace) -> str:
    """A file tool's path, which no shell has expanded."""
    path = re.sub(r"^(?:~|\$HOME|\$\{HOME\})(?=/|$)", lambda _: workspace.home, path)
    return "/" + posixpath.normpath(posixpath.join(cwd, path)).lstrip("/")


def canonical(path: str, workspace: Workspace, *, follow_last: bool = True) -> str:
    """The path with its links resolved. Deleting or moving a link doesn't follow it."""
    if not workspace.on_disk:
        return path
    folder, name = (path, "") if follow_last else posixpath.split(path)
    try:
        real = os.path.realpath(folder)
    except ValueError:  # a NUL or half a surrogate pair: no file has such a name
        return path
    if real == folder:
        return path
    real = posixpath.join(real, name) if name else real
    for root in (workspace.project, workspace.home):
        if is_within(real, real_root := os.path.realpath(root)):
            return root + real[len(real_root) :]
    return real


def ignores_case(folder: str) -> bool:
    """Whether the file system takes this existing path in any letter case."""
    try:
        return folder != folder.swapcase() and os.path.samefile(folder, folder.swapcase())
    except (OSError, ValueError):
        return False


def as_on_disk(path: str, workspace: Workspace) -> str:
    """The path in the letter case of the files that it names, which is the one that git knows."""
    if not (workspace.on_disk and ignores_case(workspace.project)):
        return path
    spelled = "/"
    for part in filter(None, path.split("/")):
        try:
            names = os.listdir(spelled)
        except (OSError, ValueError):
            names = []
        alike = (name for name in names if name.casefold() == part.casefold())
        spelled = posixpath.join(spelled, part if part in names else next(alike, part))
    return spelled


def covers(pattern: str, path: str) -> bool:
    """Whether `path` is, or lies within, something that the path or glob names."""
    if is_within(path, pattern):
        return True
    wildcard = _WILDCARD.search(pattern)
    if not (wildcard and path.startswith(pattern[: wildcard.start()].rstrip("/"))):
        return False
    return reaches(pattern, path)


def enters(pattern: str, folder: str) -> bool:
    """Whether a path, or a glob such as `~/.onlooker/*/spool/x`, may lead into the folder."""
    if not is_pattern(pattern) or is_within(pattern, folder):
        return is_within(pattern, folder)
    head = "/".join(pattern.split("/")[: folder.count("/") + 1])
    return covers("".join(head.partition("**")[:2]), folder)


def overlap(one: str, other: str) -> bool:
    return covers(one, other) or covers(other, one)


def may_reach_below(pattern: str, folder: str) -> bool:
    return covers(pattern, folder) or enters(pattern, folder)


def folder_and_parents(folder: str) -> Iterator[str]:
    """Innermost first, without the root."""
    while folder.strip("/"):
        yield folder
        folder = posixpath.dirname(folder)

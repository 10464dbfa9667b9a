"""The one dialect of globs, and the one way to walk a tree.

`*`, `?` and `[a-z]` match within a name, and `**` as a whole name matches any number of folders.
Names are matched one by one, so no pattern can backtrack across a path.
"""

import fnmatch
import os
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any

import bracex

MOST_CHOICES = 1000  # that the braces of one glob stand for

_CLASSES = {
    "alpha": "a-zA-Z",
    "digit": "0-9",
    "alnum": "a-zA-Z0-9",
    "upper": "A-Z",
    "lower": "a-z",
    "xdigit": "0-9a-fA-F",
    "space": " \t\n\r",
}
# What fnmatch spells otherwise: a class, a negation and an escape.
_RESPELT = re.compile(rf"\[:({'|'.join(_CLASSES)}):\]|\[\^|\\(.)")
_LONGEST = 4096  # characters, as for a path


class Globs:
    """Patterns that people write in settings, guards and rules.

    They may hold `{a,b}`, and see hidden files. `./docs/**` is `docs/**`, and so is `docs/`.
    With `any_depth`, a name without a slash matches in every folder, as in .gitignore.
    A pattern that can't be used raises ValueError.
    """

    def __init__(self, sources: Iterable[str], *, any_depth: bool = False) -> None:
        choices = (choice for source in sources for choice in _choices(source, any_depth))
        self.patterns = tuple(dict.fromkeys(choices))
        self._names = [pattern.split("/") for pattern in self.patterns]

    def match(self, path: str, *, any_case: bool = False) -> bool:
        """`docs/**` matches the folder itself only where it is given as `docs/`."""
        parts = path.split("/")
        return any(_is_whole_match(names, parts, any_case) for names in self._names)


def in_full(source: str, any_depth: bool = False) -> str:
    """With the `**` that its short form stands for."""
    pattern = source.removeprefix("./")
    if any_depth and "/" not in source.rstrip("/"):
        pattern = f"**/{pattern}"
    return f"{pattern}**" if pattern.endswith("/") else pattern


def _choices(source: str, any_depth: bool) -> list[str]:
    if "\0" in source:
        raise ValueError("a path can't hold a null character")
    if len(source) > _LONGEST:
        raise ValueError(f"not a usable glob: it is longer than {_LONGEST:,} characters")
    pattern = in_full(source, any_depth)
    if "{" not in pattern:
        return [pattern]
    try:
        return bracex.expand(pattern, keep_escapes=True, limit=MOST_CHOICES)
    except (bracex.ExpansionLimitException, RecursionError):
        raise ValueError(f"not a usable glob: it has over {MOST_CHOICES:,} choices") from None


def _is_whole_match(names: Sequence[str], parts: Sequence[str], any_case: bool) -> bool:
    if names[-1] == "**":
        return any(count < len(parts) for count in _reached(names[:-1], parts, any_case))
    if len(parts) > 1 and not parts[-1]:
        parts = parts[:-1]
    return len(parts) in _reached(names, parts, any_case)


def reaches(pattern: str, path: str) -> bool:
    """Whether a command's glob names this path, or a folder around it.

    As in a shell, `*` leaves out hidden files. `find` gives `**/*`, which doesn't.
    """
    names = pattern.split("/")
    return bool(_reached(names, path.split("/"), sees_hidden="**" in names))


def _reached(
    names: Sequence[str], parts: Sequence[str], any_case: bool = False, sees_hidden: bool = True
) -> set[int]:
    """Each number of a path's leading parts that a pattern's names can account for."""
    reached = {0}
    for name in names:
        if name == "**":
            reached = set(range(min(reached), len(parts) + 1))
            continue
        following = _next_parts(reached, parts, sees_hidden or name.startswith("."))
        reached = {count + 1 for count in following if name_matches(name, parts[count], any_case)}
        if not reached:
            break
    return reached


def _next_parts(reached: set[int], parts: Sequence[str], sees_hidden: bool) -> Iterator[int]:
    following = (count for count in reached if count < len(parts))
    return (count for count in following if sees_hidden or not parts[count].startswith("."))


def name_matches(pattern: str, name: str, any_case: bool = False) -> bool:
    """For a single name or word, such as a tool's or a branch's. Here `*` takes in a slash."""
    if pattern == name:
        return True
    if not (any_case or is_pattern(pattern) or "\\" in pattern) or len(pattern) > _LONGEST:
        return False
    return _compiled(pattern, any_case).match(name) is not None


@lru_cache(maxsize=4096)
def _compiled(pattern: str, any_case: bool) -> re.Pattern[str]:
    return re.compile(fnmatch.translate(_RESPELT.sub(_respelt, pattern)), re.IGNORECASE * any_case)


def _respelt(found: re.Match[str]) -> str:
    if found[1]:
        return _CLASSES[found[1]]
    if found[2]:
        return f"[{found[2]}]" if is_pattern(found[2]) else found[2]
    return "[!"


def is_pattern(path: str) -> bool:
    return "*" in path or "?" in path or "[" in path


def fixed_part(pattern: str) -> str:
    """The folder in which a glob starts to match. A plain path is its own."""
    starts = [pattern.index(mark) for mark in "*?[" if mark in pattern]
    return posixpath.dirname(pattern[: min(starts)]) if starts else pattern


def find(pattern: str) -> Iterator[str]:
    """The files and folders that an absolute glob without braces matches, hidden ones too."""
    if not is_pattern(pattern):
        yield from filter(os.path.lexists, [pattern])
        return
    names = pattern.split("/")

    def may_lead_on(folder: os.DirEntry[str]) -> bool:
        parts = folder.path.split("/")
        leading = names[: len(parts)]
        return "**" in leading or (len(parts) < len(names) and bool(_reached(leading, parts)))

    for entry in walk(fixed_part(pattern), may_lead_on, follow_links="**" not in names):
        if _is_whole_match(names, entry.path.split("/"), any_case=False):
            yield entry.path


def walk(
    folder: str,
    enters: Callable[[os.DirEntry[str]], bool] = lambda _: True,
    *,
    follow_links: bool = False,
    on_error: Callable[[str, OSError], None] = lambda *_: None,
    comes_last: Callable[[str], bool] = lambda _: False,
    most_names: int | None = None,
) -> Iterator[os.DirEntry[str]]:
    """All that lies below a folder, in name order, with each folder before its contents.

    `enters` is asked of each folder once it has been yielded. The walk is lazy, so a caller bounds
    it with `islice`, and a huge folder with `most_names`. A folder that can't be listed is given
    to `on_error`, and passed over.
    """

    def listing(folder: str) -> list[os.DirEntry[str]]:
        try:
            with os.scandir(folder) as found:
                entries = list(islice(found, most_names))
        except OSError as error:
            on_error(folder, error)
            return []
        return sorted(entries, key=lambda each: (comes_last(each.path), each.name), reverse=True)

    seen = {os.path.realpath(folder)} if follow_links else set()
    waiting = listing(folder)
    while waiting:
        entry = waiting.pop()
        yield entry
        is_folder = entry.is_dir(follow_symlinks=False) or (follow_links and os.path.isdir(entry))
        if not (is_folder and enters(entry)):
            continue
        if follow_links:  # links can form a loop
            if (real := os.path.realpath(entry)) in seen:
                continue
            seen.add(real)
        waiting += listing(entry.path)


def tree(start: str, enters: Callable[[str], bool], **options: Any) -> Iterator[str]:
    """The path itself, and then the paths of a walk below it. It may be a file or a link."""
    yield start
    if os.path.isdir(start) and not os.path.islink(start) and enters(start):
        yield from (entry.path for entry in walk(start, lambda each: enters(each.path), **options))

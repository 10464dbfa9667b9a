"""Paths and globs in a guard. One that is relative never leads out of the project."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import islice, takewhile
from urllib.parse import quote

from compass.base import globs, text
from compass.base.errors import CompassError
from compass.base.files import real_path
from compass.base.stamps import file_stamp
from compass.effects.paths import ignores_case
from compass.effects.places import in_main_tree
from compass.model.workspace import Workspace, is_within

Tell = Callable[[str], None]  # takes the words for a limit that was met

SESSION = "{session}"
MAX_FILE_BYTES = 2_000_000
MAX_WALKED = 50_000
_NEVER_WALKED = frozenset({"node_modules", ".venv", "__pycache__", ".git", ".worktrees"})
_ignores_case = lru_cache(maxsize=256)(ignores_case)


class FileGlobs:
    """Globs that start from the project, from `~` or from `/`, and may name `{session}`."""

    def __init__(self, sources: Sequence[str], *, any_depth: bool = False) -> None:
        """With `any_depth`, a name without a slash matches in every folder, as in .gitignore."""
        self.sources = tuple(sources)
        self._patterns = tuple(globs.in_full(source, any_depth) for source in sources)
        _compile(self._for("session"))

    @property
    def name_a_session(self) -> bool:
        return all(SESSION in source for source in self.sources)

    def include(self, path: str, workspace: Workspace, session_id: str | None = None) -> bool:
        """Without a session, `{session}` stands for any."""
        patterns = self._for(session_id)
        if _matches(patterns, path, workspace):
            return True
        own = in_main_tree(path, workspace)
        return own != path and _matches(patterns, own, workspace)

    def find(self, workspace: Workspace, session_id: str | None, tell: Tell) -> Iterator[str]:
        """The files that exist and match."""
        for pattern in self._for(session_id):
            fixed, depth = _split(pattern)
            base = expand(fixed, workspace)
            if depth == 0:
                found = [base] if os.path.isfile(base) else []
            elif not os.path.isdir(base) or escapes(pattern, base, workspace):
                continue
            else:
                found = [p for p in walk(base, tell, depth) if _matches((pattern,), p, workspace)]
            yield from (path for path in found if not escapes(pattern, path, workspace))

    def lie_under(self, folder: str, workspace: Workspace) -> bool:
        bases = (expand(_split(pattern)[0], workspace) for pattern in self._for(None))
        return any(is_within(base, folder) for base in bases)

    def shown(self, session_id: str) -> str:
        name = file_name_of(session_id)
        return " or ".join(source.replace(SESSION, name) for source in self.sources)

    def _for(self, session_id: str | None) -> tuple[str, ...]:
        return tuple(_fill(pattern, session_id) for pattern in self._patterns)


def _fill(pattern: str, session_id: str | None) -> str:
    if SESSION not in pattern:
        return pattern
    return pattern.replace(SESSION, "*" if session_id is None else file_name_of(session_id))


@lru_cache(maxsize=1024)
def _split(pattern: str) -> tuple[str, int | None]:
    """The path before the first wildcard, and how many levels below it a match may lie."""
    parts = pattern.split("/")
    fixed = list(takewhile(lambda part: not is_glob(part), parts))
    depth = None if "**" in pattern or "{" in pattern else len(parts) - len(fixed)
    return "/".join(fixed) or ("/" if fixed else "."), depth


@lru_cache(maxsize=1024)
def _compile(patterns: tuple[str, ...]) -> tuple[tuple[str, globs.Globs], ...]:
    """By the place that they start from: `/`, `~` or the project."""
    anchors = dict.fromkeys(map(_anchor, patterns))
    return tuple((a, globs.Globs(p for p in patterns if _anchor(p) == a)) for a in anchors)


def _anchor(pattern: str) -> str:
    return "~" if pattern == "~" or pattern.startswith("~/") else "/" * pattern.startswith("/")


def _matches(patterns: tuple[str, ...], path: str, workspace: Workspace) -> bool:
    any_case = _ignores_case(workspace.project)
    for anchor, group in _compile(patterns):
        if anchor == "/":
            spelling: str | None = path
        elif anchor == "~":
            below = _below(path, workspace.home, any_case)
            spelling = below and f"~/{below}"
        else:
            spelling = _below(path, workspace.project, any_case)
        if spelling and group.match(spelling, any_case=any_case):
            return True
    return False


def _below(path: str, folder: str, any_case: bool) -> str | None:
    for spelling in (folder, real_path(folder)):
        if is_within(path.lower(), spelling.lower()) if any_case else is_within(path, spelling):
            return path[len(spelling) :].lstrip("/")
    return None


def file_name_of(session_id: str) -> str:
    return quote(session_id, safe="", errors="replace").replace(".", "%2E")[:150] or "%"


def expand(source: str, workspace: Workspace) -> str:
    if _anchor(source) == "~":
        return os.path.normpath(workspace.home + source[1:])
    return os.path.normpath(os.path.join(workspace.project, source))


def names_outside(source: str) -> bool:
    """Whether the text itself, before any link is followed, may lead out of the project."""
    return bool(_anchor(source)) or ".." in source


def escapes(source: str, path: str, workspace: Workspace) -> bool:
    """Whether a link takes a relative path out of the project. A repository can plant one."""
    return not _anchor(source) and not is_within(
        os.path.realpath(path), real_path(workspace.project)
    )


def locate(source: str, workspace: Workspace) -> str:
    path = expand(source, workspace)
    if escapes(source, path, workspace):
        raise CompassError(f"{source} leads out of the project; give its full path instead")
    return path


def walk(folder: str, tell: Tell, depth: int | None = None) -> Iterator[str]:
    """Files in name order, without dependency folders or linked folders."""

    def enters(entry: os.DirEntry[str]) -> bool:
        level = entry.path[len(folder) :].lstrip("/").count("/") + 1
        return entry.name not in _NEVER_WALKED and (depth is None or level < depth)

    entries = globs.walk(folder, enters)
    yield from (entry.path for entry in islice(entries, MAX_WALKED) if entry.is_file())
    if next(entries, None):
        tell(f"look at only the first {MAX_WALKED:,} files and folders in {folder}")


def read_text(path: str) -> str:
    if not os.path.isfile(path):  # opening a pipe would wait for ever
        raise CompassError(f"{path} is not a file")
    if os.path.getsize(path) > MAX_FILE_BYTES:
        raise CompassError(f"{path} is larger than {MAX_FILE_BYTES:,} bytes")
    return text.read_text(path, MAX_FILE_BYTES)


def content_digest(path: str) -> str:
    """Changes when the file's content does. Empty where there is no file."""
    if not os.path.isfile(path):
        return ""
    if (
        os.path.getsize(path) > MAX_FILE_BYTES
        or os.path.islink(path)
        or not os.access(path, os.R_OK)
    ):
        return str(file_stamp(path))
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def is_glob(source: str) -> bool:
    return source.endswith("/") or globs.is_pattern(source) or "{" in source

"""Reading instruction files as agents do: with their imports and path conditions.

A hook asks on every write, so a file is parsed once for each stamp.
"""

import os
import re
import stat
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from compass.base.globs import Globs, fixed_part, walk
from compass.base.stamps import Stamp, stamp_of
from compass.base.text import read_text
from compass.hooks.agents.surroundings import from_home
from compass.model.conversation import Instructions
from compass.model.workspace import is_within

LONGEST_FILE = 200_000  # characters
LONGEST_TOTAL = 500_000
MOST_FILES = 200
MOST_GLOBS = 2000  # that one condition stands for. With more, the file always applies
MOST_HOPS = 4  # of imports, where Claude Code stops too

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?\n)??---[ \t]*(?:\n|\Z)", re.DOTALL)
_CONDITION = re.compile(r"^(?:paths|applyTo)[ \t]*:(.*(?:\n(?:[ \t#-].*)?$)*)", re.MULTILINE)
_YAML_COMMENT = re.compile(r"(?:^|[ \t])#.*", re.MULTILINE)
_GLOB = re.compile(r"""(?:\{[^{}\n]*\}|[^,\n"'])+""")
# An unclosed fence or comment runs to the end, as in Markdown. That also keeps the search linear.
_FENCE = r"^[ \t]*(?P<fence>`{3,}|~{3,}).*?(?:\n[ \t]*(?P=fence)|\Z)"
_FENCE_OR_COMMENT = re.compile(rf"{_FENCE}|^ {{0,3}}<!--.*?(?:-->|\Z)", re.DOTALL | re.MULTILINE)
_CODE = re.compile(rf"{_FENCE}|`[^`\n]+`|(?<=\n\n)(?: {{4}}|\t)(?![-*+\d])[^\n]*", re.S | re.M)
_IMPORT = re.compile(r"(?<!\S)[*_]{0,2}@((?:\\ |[^\s#*])+)")
_NOT_TEXT = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".pdf", ".zip")


@dataclass(frozen=True, slots=True)
class _Parsed:
    instructions: Instructions
    imports: tuple[str, ...] = ()
    condition: tuple[str, ...] = ()  # globs; empty where the file always applies


class InstructionFiles:
    """The files for one call, in the order in which they are added, and each text once."""

    def __init__(self, home: str, is_excluded: Callable[[str], bool] = lambda _: False) -> None:
        self._home = home
        self._is_excluded = is_excluded
        self._seen: set[str] = set()
        self._found: dict[str, Instructions] = {}
        self._room = LONGEST_TOTAL
        self._left_out: list[str] = []

    def add(self, path: str, may_import: Callable[[str], bool] | None = None) -> bool:
        """Whether there is such a file. Without `may_import`, an `@` is only text."""
        parsed = _parsed(path)
        if parsed is not None:
            self._take(parsed, may_import, hops=0)
        return parsed is not None

    def add_first(self, paths: Iterable[str]) -> None:
        """The first of these that exists."""
        for path in paths:
            if self.add(path):
                return

    def add_rules(
        self,
        folder: str,
        root: str,
        touched: Sequence[str],
        may_import: Callable[[str], bool] | None = None,
    ) -> None:
        """The Markdown files under `folder` whose globs, read from `root`, fit a touched path."""
        for path in _markdown_under(folder):
            parsed = _parsed(path)
            if parsed and _applies(parsed.condition, root, touched):
                self._take(parsed, may_import, hops=0)

    def result(self) -> tuple[Instructions, ...]:
        if not self._left_out:
            return tuple(self._found.values())
        first, others = self._left_out[0], len(self._left_out) - 1
        problem = (
            f"Compass reads at most {MOST_FILES} instruction files and {LONGEST_TOTAL:,} "
            f"characters for a write, so it left out {first}"
        )
        problem += f" and {others:,} more." if others else "."
        return (*self._found.values(), Instructions(first, "", problem=problem))

    def _take(self, parsed: _Parsed, may_import: Callable[[str], bool] | None, hops: int) -> None:
        source = parsed.instructions.source
        if source in self._seen or self._is_excluded(source):
            return
        self._seen.add(source)
        if self._keep(parsed.instructions) and may_import and hops < MOST_HOPS:
            self._import(parsed, may_import, hops + 1)

    def _import(self, parsed: _Parsed, may_import: Callable[[str], bool], hops: int) -> None:
        for name in parsed.imports:
            path = from_home(name, self._home)
            if os.path.isfile(path) and may_import(path) and (imported := _parsed(path)):
                self._take(imported, may_import, hops)

    def _keep(self, found: Instructions) -> bool:
        """False if there is no room for it."""
        identity = found.problem or found.text  # a link, or a worktree's copy, says nothing new
        if not identity.strip() or identity in self._found:
            return True
        if len(self._found) >= MOST_FILES or len(found.text) > self._room:
            self._left_out.append(found.source)
            return False
        self._found[identity] = found
        self._room -= len(found.text)
        return True


def folders_down_to(folder: str, top: str = "/") -> list[str]:
    """From `top` to the folder, both included. Empty where the folder isn't within `top`."""
    if not is_within(folder, top):
        return []
    folders = [top]
    for name in filter(None, folder[len(top) :].split("/")):
        folders.append(os.path.join(folders[-1], name))
    return folders


def folders_below(project: str, touched: Iterable[str]) -> list[str]:
    """The project's subfolders that lead to these paths. A path may itself be a folder."""
    ways = (folders_down_to(fixed_part_of(path), project)[1:] for path in touched)
    return list(dict.fromkeys(folder for way in ways for folder in way))


def project_folders(project: str, cwd: str, paths: Iterable[str]) -> list[str]:
    """The project, and those of its subfolders in which a call runs or changes something."""
    return [project, *filter(os.path.isdir, folders_below(project, (cwd, *paths)))]


def within(folder: str) -> Callable[[str], bool]:
    """A cloned repository must not get the user's other files read, and sent to a model."""
    return lambda path: is_within(os.path.realpath(path), folder)


def fixed_part_of(path: str) -> str:
    """Brackets are common in real names, such as `app/[id]`."""
    return fixed_part(path) if "*" in path else path


def matches(path: str, globs: Sequence[str]) -> bool:
    return any(each.match(path) for each in _usable(tuple(globs)))


@lru_cache(maxsize=256)
def _usable(globs: tuple[str, ...]) -> list[Globs]:
    """None of them where one can't be used, or they stand for too many."""
    usable, room = [], MOST_GLOBS
    for glob in globs:
        try:
            usable.append(Globs([glob]))
        except ValueError:
            return []
        if (room := room - len(usable[-1].patterns)) < 0:
            return []
    return usable


def _applies(condition: tuple[str, ...], root: str, touched: Sequence[str]) -> bool:
    if not condition:
        return True
    names = [path[len(root) :].strip("/") for path in touched if is_within(path, root)]
    # To remove or format a folder is to touch all that a glob finds in it.
    starts = [re.split(r"[*?[{]", pattern)[0] for pattern in condition]
    folders = [f"{fixed_part_of(name)}/" for name in names]
    is_named = any(matches(name, condition) for name in names)
    return is_named or any(start.startswith(tuple(folders)) for start in starts)


def _markdown_under(folder: str) -> list[str]:
    """A folder's own files come before its subfolders'."""
    paths = [entry.path for entry in walk(folder, follow_links=True) if entry.name.endswith(".md")]
    return sorted(paths, key=lambda path: os.path.dirname(path).split("/"))


def _parsed(path: str) -> _Parsed | None:
    try:
        status = os.stat(path)
    except PermissionError as error:
        return _unreadable(path, error) if os.path.lexists(path) else None
    except (OSError, ValueError) as error:
        return _unreadable(path, error) if os.path.islink(path) else None
    if not stat.S_ISREG(status.st_mode):
        return None
    try:
        return _read(path, stamp_of(status))
    except OSError as error:
        return _unreadable(path, error)


def _unreadable(path: str, error: Exception) -> _Parsed:
    cause = getattr(error, "strerror", None) or error
    problem = f"Compass can't read {path} ({cause}), so the rules in it don't apply."
    return _Parsed(Instructions(path, "", problem=problem))


@lru_cache(maxsize=2 * MOST_FILES)
def _read(path: str, _: Stamp) -> _Parsed:
    text = read_text(path, LONGEST_FILE + 1)
    if "\0" in text:
        return _unreadable(path, ValueError("it isn't UTF-8 text"))
    problem = ""
    if "\N{REPLACEMENT CHARACTER}" in text:
        problem = f"Part of {path} isn't UTF-8 text, so a rule in it may not apply."
    if len(text) > LONGEST_FILE:
        text = text[:LONGEST_FILE].rpartition("\n")[0] or text[:LONGEST_FILE]
        problem = f"Compass reads only the first {LONGEST_FILE:,} characters of {path}."
    condition: tuple[str, ...] = ()
    if front := _FRONT_MATTER.match(text):
        condition, text = _condition(front[1] or ""), text[front.end() :]
    text = _FENCE_OR_COMMENT.sub(lambda found: found[0] if found["fence"] else "", text)
    instructions = Instructions(path, text, problem=problem, is_scoped=bool(condition))
    return _Parsed(instructions, _imports(path, text), condition)


def _imports(path: str, text: str) -> tuple[str, ...]:
    folder = os.path.dirname(os.path.realpath(path))
    names = (n.replace("\\ ", " ").rstrip(".,;:!?") for n in _IMPORT.findall(_CODE.sub("", text)))
    paths = (
        name if name.startswith("~/") else os.path.normpath(os.path.join(folder, name))
        for name in names
        if not name.lower().endswith(_NOT_TEXT)
    )
    return tuple(dict.fromkeys(paths))


def _condition(front_matter: str) -> tuple[str, ...]:
    """Globs, read as in .gitignore. Empty where they take in everything, or can't be used."""
    found = _CONDITION.search(front_matter)
    value = _YAML_COMMENT.sub("", found[1]).strip() if found else ""
    value = value[1:].removesuffix("]") if value.startswith("[") else value
    globs = []
    for item in _GLOB.findall(re.sub(r"(?m)^[ \t]*-(?!\S)", "", value)):
        if pattern := item.strip().removeprefix("./").removesuffix("/**").rstrip("/"):
            is_anchored = "/" in item.strip().rstrip("/")
            pattern = pattern.lstrip("/") if is_anchored else f"**/{pattern}"
            globs += [pattern, f"{pattern}/**"]
    is_everything = not {"**", "**/**"}.isdisjoint(globs)
    return () if is_everything or not _usable(tuple(globs)) else tuple(globs)

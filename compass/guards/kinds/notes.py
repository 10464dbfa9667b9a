"""The built-in checks of Markdown notes. They only read, and leave out code blocks."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import islice, pairwise
from typing import TYPE_CHECKING
from urllib.parse import unquote

from compass.base.errors import CompassError
from compass.base.patterns import Words
from compass.base.stamps import Stamp, file_stamp
from compass.base.text import counted
from compass.effects.places import in_main_tree
from compass.guards.definition.schema import Check
from compass.guards.paths import MAX_FILE_BYTES, FileGlobs, escapes, locate, read_text, walk
from compass.guards.results import Inspection
from compass.guards.run import GuardRun
from compass.model.call import FileEdit
from compass.model.workspace import is_within

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_WIKI_LINK = re.compile(r"\[\[([^\[\]|#\n]+)[^\[\]\n]{0,300}\]\]")

MAX_DOCUMENTS = 5000
_INDEXES = ("index.md", "readme.md")
_ELSEWHERE = re.compile(r"[a-zA-Z][\w+.-]*:|//")
_DECISION_NUMBER = re.compile(r"(?:^|/)adrs?/(?:adr-?)?(\d+)-[^/]*$", re.IGNORECASE)

MIN_CHARS = 50
MIN_KEYWORDS = 3
HEADINGS = 10
WARNED_OF = "scatter: "  # starts the note for each pair of files
_MAX_FILES = 200


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt  # slow to load, and most sessions never need it

    return MarkdownIt("commonmark").enable("table")


def _body(text: str) -> str:
    """Without front matter."""
    if text.startswith("---\n") and (end := text.find("\n---\n", 3)) >= 0:
        return text[end + 5 :]
    return text


def parse(text: str) -> list["Token"]:
    return _parser().parse(_body(text))


def _headings(text: str) -> list[str]:
    """Those of the first and second level."""
    return [
        "".join(child.content for child in inline.children or ())
        for opener, inline in pairwise(parse(text))
        if opener.type == "heading_open" and opener.tag in ("h1", "h2")
    ]


def _links(text: str) -> tuple[list[str], list[str]]:
    """The targets of links and images, and the names in `[[wiki]]` links."""
    targets, names = [], []
    for child in (child for token in parse(text) for child in token.children or ()):
        if target := child.attrs.get("href") or child.attrs.get("src"):
            targets.append(str(target))
        elif child.type == "text":
            names += [name.strip() for name in _WIKI_LINK.findall(child.content)]
    return targets, names


def doctor(check: Check, run: GuardRun) -> Inspection:
    """The health of a folder of notes."""
    root = locate(check.root, run.workspace)
    if not os.path.isdir(root):
        raise CompassError(f"{check.root} is not a folder")
    found = (path for path in walk(root, run.tell_of_limit) if path.lower().endswith(".md"))
    paths = list(islice(found, MAX_DOCUMENTS + 1))
    texts = {}
    for path in paths[:MAX_DOCUMENTS]:
        try:
            if not escapes(check.root, path, run.workspace):
                texts[path] = read_text(path)
        except (CompassError, OSError):
            continue
    # A link may lead to the project's other files, but nothing beyond them is looked at.
    project = run.workspace.project
    folder = _Folder(root, project if is_within(root, project) else root, texts)
    faults = [*folder.broken_links(), *folder.orphans(), *folder.twins(), *folder.collisions()]

    coverage = f"{counted(len(texts), 'document')} and {counted(folder.followed, 'link')}"
    coverage += f" in {check.root}; {counted(folder.not_followed, 'outside link')} not followed"
    if len(paths) > MAX_DOCUMENTS:
        coverage += f"; stopped at {MAX_DOCUMENTS:,} documents"
    elif len(texts) < len(paths):
        coverage += f"; {counted(len(paths) - len(texts), 'document')} not read"
    return Inspection(faults=faults, coverage=coverage)


class _Folder:
    def __init__(self, root: str, boundary: str, texts: dict[str, str]) -> None:
        self._root = root
        self._boundary = boundary
        self._texts = texts
        self._linked: set[str] = set()
        self._by_wiki_name = defaultdict(list)
        self.followed = self.not_followed = 0
        for path in texts:
            for name in {self._name(path), os.path.basename(path)}:
                self._by_wiki_name[_wiki_name(name)].append(path)

    def broken_links(self) -> Iterator[str]:
        for path, text in self._texts.items():
            targets, wiki_names = _links(text)
            broken = [unquote(target) for target in targets if not self._follow(path, target)]
            broken += [f"[[{name}]]" for name in wiki_names if not self._follow_wiki(path, name)]
            fault = "stale index entry" if _is_index(path) else "broken link"
            yield from (f"{fault}: {self._name(path)} → {each}" for each in dict.fromkeys(broken))

    def _follow(self, path: str, target: str) -> bool:
        place = unquote(re.split("[#?]", target)[0])
        base = self._root if place.startswith("/") else os.path.dirname(path)
        destination = os.path.normpath(os.path.join(base, place.lstrip("/")))
        if _ELSEWHERE.match(target) or not is_within(destination, self._boundary):
            self.not_followed += 1
            return True
        self.followed += 1
        if not place:
            return True
        if os.path.isdir(destination):
            # A link to a folder is how an index points to a journal or to a series of decisions.
            if destination != os.path.dirname(path):
                self._linked |= {p for p in self._texts if os.path.dirname(p) == destination}
            return True
        self._linked |= {destination, f"{destination}.md"} - {path}
        return os.path.exists(destination) or f"{destination}.md" in self._texts

    def _follow_wiki(self, path: str, name: str) -> bool:
        self.followed += 1
        matches = self._by_wiki_name.get(_wiki_name(name), [])
        self._linked |= set(matches) - {path}
        return bool(matches)

    def orphans(self) -> Iterator[str]:
        """Call it after `broken_links`, which follows the links."""
        for path in self._texts:
            is_entrance = _is_index(path) and os.path.dirname(path) == self._root
            if path not in self._linked and not is_entrance:
                yield f"orphan: nothing links to {self._name(path)}"

    def twins(self) -> Iterator[str]:
        by_body = defaultdict(list)
        for path, text in self._texts.items():
            by_body[" ".join(_body(text).split())].append(self._name(path))
        for text, names in by_body.items():
            if text and len(names) > 1:
                yield f"identical bodies: {', '.join(names)}"

    def collisions(self) -> Iterator[str]:
        by_number = defaultdict(list)
        for path in self._texts:
            if match := _DECISION_NUMBER.search(path):
                by_number[os.path.dirname(path), int(match[1])].append(self._name(path))
        for (_, number), names in by_number.items():
            if len(names) > 1:
                yield f"ADR number collision on {number:04}: {', '.join(names)}"

    def _name(self, path: str) -> str:
        return os.path.relpath(path, self._root)


def _is_index(path: str) -> bool:
    return os.path.basename(path).lower() in _INDEXES


def _wiki_name(name: str) -> str:
    return name.casefold().removesuffix(".md").strip("/").replace(" ", "-")


def scatter(check: Check, run: GuardRun) -> Inspection:
    """Text added to one file about a subject that another file is the home of."""
    if check.files is None or run.call is None:
        return Inspection()
    faults: list[str] = []
    for edit, view in zip(run.call.edits, run.views, strict=False):
        if len(added := _added_text(edit)) >= MIN_CHARS and view in run.matched:
            faults += _repeats(view.paths[-1], added, check.files, check, run)
    return Inspection(faults=faults)


def _repeats(
    edited: str, added: str, files: FileGlobs, check: Check, run: GuardRun
) -> Iterator[str]:
    workspace, lowered = run.workspace, added.lower()
    own = os.path.realpath(in_main_tree(edited, workspace))
    for home in run.find(files, most=_MAX_FILES):
        name = workspace.shorten(home)
        if os.path.getsize(home) > MAX_FILE_BYTES:
            run.tell_of_limit(f"don't read {name}, which has over {MAX_FILE_BYTES:,} bytes")
            continue
        shared = [
            keyword
            for keyword in _keywords(home, file_stamp(home), check.keywords.get(name, ()))
            if keyword.split()[0] in lowered and _pattern(keyword).found_in(added)
        ]
        if len(shared) < MIN_KEYWORDS or own == os.path.realpath(home):
            continue
        if run.session_notes.change(f"{WARNED_OF}{edited}\n{home}", True):
            yield f"{workspace.shorten(edited)} repeats {name}: {', '.join(shared)}"


def _added_text(edit: FileEdit) -> str:
    lines = []
    for replacement in edit.replacements:
        kept = set((replacement.old or "").splitlines())
        lines += [line for line in replacement.new.splitlines() if line not in kept]
    return "\n".join(lines).strip()


@lru_cache(maxsize=512)
def _keywords(path: str, stamp: Stamp | None, listed: tuple[str, ...]) -> tuple[str, ...]:
    found = (*_headings(read_text(path))[:HEADINGS], *listed)
    tidy = (" ".join(keyword.lower().split()).strip(" .…*:?") for keyword in found)
    return tuple(dict.fromkeys(filter(None, tidy)))


@lru_cache(maxsize=2048)
def _pattern(keyword: str) -> Words:
    return Words([keyword])

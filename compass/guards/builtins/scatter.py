"""Text added to one file about a subject that another file is the home of."""

import os
from functools import lru_cache
from itertools import islice

from compass.base.patterns import Words
from compass.guards.builtins import markdown
from compass.guards.definition.schema import Check
from compass.guards.kinds.results import Inspection
from compass.guards.paths import MAX_FILE_BYTES, read_text
from compass.guards.run import GuardRun
from compass.model.call import Call

MIN_CHARS = 50
MIN_KEYWORDS = 3
HEADINGS = 10
WARNED_OF = "scatter: "  # starts the note for each pair of files
_MAX_FILES = 200


def scatter(check: Check, scene: GuardRun) -> Inspection:
    call = scene.event.call
    added = _added_text(call) if call else ""
    if check.files is None or len(added) < MIN_CHARS or not scene.paths:
        return Inspection()
    workspace, lowered = scene.workspace, added.lower()
    faults = []
    for home in islice(check.files.find(workspace), _MAX_FILES):
        name, status = workspace.shorten(home), os.stat(home)
        if status.st_size > MAX_FILE_BYTES:
            continue
        keywords = _keywords(home, status.st_mtime_ns, check.keywords.get(name, ()))
        shared = [
            keyword
            for keyword in keywords
            if keyword.split()[0] in lowered and _pattern(keyword).found_in(added)
        ]
        edited = scene.paths[0]
        if len(shared) < MIN_KEYWORDS or os.path.realpath(edited) == os.path.realpath(home):
            continue
        if scene.session_notes.change(f"{WARNED_OF}{edited}\n{home}", True):
            faults.append(f"{workspace.shorten(edited)} repeats {name}: {', '.join(shared)}")
    return Inspection(faults=faults)


def _added_text(call: Call) -> str:
    lines = []
    for replacement in call.replacements:
        kept = set((replacement.old or "").splitlines())
        lines += [line for line in replacement.new.splitlines() if line not in kept]
    return "\n".join(lines).strip()


@lru_cache(maxsize=512)
def _keywords(path: str, modified: int, listed: tuple[str, ...]) -> tuple[str, ...]:
    found = (*markdown.headings(read_text(path))[:HEADINGS], *listed)
    tidy = (" ".join(keyword.lower().split()).strip(" .…*:?") for keyword in found)
    return tuple(dict.fromkeys(filter(None, tidy)))


@lru_cache(maxsize=2048)
def _pattern(keyword: str) -> Words:
    return Words([keyword])

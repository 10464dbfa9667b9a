"""Text added to one file about a subject that another file is the home of."""

import os
from collections.abc import Iterator
from functools import lru_cache

from compass.base.patterns import Words
from compass.base.stamps import Stamp, file_stamp
from compass.effects.places import in_main_tree
from compass.guards.builtins import markdown
from compass.guards.definition.schema import Check
from compass.guards.kinds.results import Inspection
from compass.guards.paths import MAX_FILE_BYTES, Globs, read_text
from compass.guards.run import GuardRun
from compass.model.call import FileEdit

MIN_CHARS = 50
MIN_KEYWORDS = 3
HEADINGS = 10
WARNED_OF = "scatter: "  # starts the note for each pair of files
_MAX_FILES = 200


def scatter(check: Check, run: GuardRun) -> Inspection:
    if check.files is None or run.event.call is None:
        return Inspection()
    faults: list[str] = []
    for edit, view in zip(run.event.call.edits, run.views, strict=False):
        if len(added := _added_text(edit)) >= MIN_CHARS and view in run.matched:
            faults += _repeats(view.paths[-1], added, check.files, check, run)
    return Inspection(faults=faults)


def _repeats(edited: str, added: str, files: Globs, check: Check, run: GuardRun) -> Iterator[str]:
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
    found = (*markdown.headings(read_text(path))[:HEADINGS], *listed)
    tidy = (" ".join(keyword.lower().split()).strip(" .…*:?") for keyword in found)
    return tuple(dict.fromkeys(filter(None, tidy)))


@lru_cache(maxsize=2048)
def _pattern(keyword: str) -> Words:
    return Words([keyword])

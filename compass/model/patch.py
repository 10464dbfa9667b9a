"""The patches that begin `*** Begin Patch`, in which several agents send their edits."""

import re
from typing import Literal

from compass.model.call import FileEdit, Replacement

_HEADER = re.compile(r"^[ \t]*\*\*\* (Add|Update|Delete) File:(.*)\n?", re.MULTILINE)
_MOVE = re.compile(r"^[ \t]*\*\*\* Move to:(.*)", re.MULTILINE)
_HUNK = re.compile(r"^@@.*\n?", re.MULTILINE)
_KINDS: dict[str, Literal["write", "edit", "delete"]] = {
    "Add": "write",
    "Update": "edit",
    "Delete": "delete",
}


def edits_of_patch(patch: str) -> tuple[FileEdit, ...]:
    """One edit for each file that the patch names. Empty for text that is no such patch."""
    _, *parts = _HEADER.split(patch.replace("\r\n", "\n"))
    sections = zip(parts[::3], parts[1::3], parts[2::3], strict=True)
    return tuple(_edit(verb, path.strip(), body) for verb, path, body in sections if path.strip())


def _edit(verb: str, path: str, body: str) -> FileEdit:
    kind = _KINDS[verb]
    if kind == "delete":
        return FileEdit(path, kind)
    if kind == "write":
        return FileEdit(path, kind, (Replacement(None, _side(body, "+")),))
    hunks = (Replacement(_side(hunk, "-"), _side(hunk, "+")) for hunk in _HUNK.split(body))
    move = _MOVE.search(body)
    changed = tuple(hunk for hunk in hunks if hunk.old != hunk.new)
    return FileEdit(path, kind, changed, move[1].strip() if move else "")


def _side(hunk: str, sign: str) -> str:
    """The text before (`-`) or after (`+`). An empty line is context that lost its space."""
    lines = hunk.removesuffix("\n").split("\n") if hunk else []
    return "".join(f"{line[1:]}\n" for line in lines if line[:1] in (sign, " ", ""))

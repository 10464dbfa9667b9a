"""Following work by its lines, where a whole file's versions can't tell where it went."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

Lines = Counter[bytes]


def lines_of(content: bytes | None) -> Lines:
    """Without indents and a diff's signs. A line of brackets alone is anyone's."""
    lines = (line.strip(b" \t+-") for line in (content or b"").splitlines())
    return Counter(line for line in lines if line.strip(b" \t()[]{},;"))


class LineChange(NamedTuple):
    added: Lines
    removed: Lines

    @classmethod
    def between(cls, before: Lines, after: Lines) -> "LineChange":
        return cls(after - before, before - after)


def writers_of(
    committed: Lines, now: Lines, edits: Iterable[tuple[str, LineChange]]
) -> set[str] | None:
    """The sessions whose edits, latest first, make up the difference. An empty name stands for
    what none explains. None where no line differs."""
    added, removed = LineChange.between(committed, now)
    if not (added or removed):
        return None
    writers = set()
    for session, edit in edits:
        is_only_layout = not (edit.added or edit.removed)
        if edit.added & added or edit.removed & removed or is_only_layout:
            writers.add(session)
            # Reworking a line doesn't end the part of whoever wrote it.
            added = (added - edit.added) + (edit.removed - removed - committed)
            removed -= edit.removed
    return writers | {""} if added or removed else writers

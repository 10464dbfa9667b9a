"""How much a write changes, and how much of that git can't restore."""

from collections.abc import Iterator

from compass.base.text import counted
from compass.evidence.findings import Kind, Observation
from compass.evidence.write import Subject

_MANY_LINES = 200


def size_of(subject: Subject) -> str | None:
    """A sentence of plain figures, which carry none of the content."""
    losses = subject.write.impact.losses
    if losses and losses.files:
        reached = (
            f"It reaches {'' if losses.complete else 'at least '}{counted(losses.files, 'file')}"
        )
        if losses.unrecoverable is None:
            return f"{reached}; whether they can be restored is unknown."
        if losses.unrecoverable:
            return f"{reached}, and git can't restore {losses.unrecoverable:,} of them."
        return f"{reached}, all of which git can restore."
    if not subject.call.replacements:
        return None
    removed, added = _line_counts(subject)
    if subject.is_new_file:
        return f"It creates a file of {counted(added, 'line')}."
    if not removed:
        return f"It writes {counted(added, 'line')}."
    return f"It replaces {counted(removed, 'line')} with {added:,}."


def weight(subject: Subject) -> Iterator[Observation]:
    consequences = subject.write.impact.consequences
    if consequences:
        yield Observation(Kind.HARD_TO_UNDO, f"It is hard to undo: {'; '.join(consequences[:3])}.")
    removed, added = _line_counts(subject)
    if removed - added > _MANY_LINES:
        yield Observation(Kind.LARGE_CHANGE, f"It takes out {counted(removed - added, 'line')}.")


def _line_counts(subject: Subject) -> tuple[int, int]:
    edits = subject.call.replacements
    removed = sum(_lines(subject.replaced_file if edit.old is None else edit.old) for edit in edits)
    return removed, sum(_lines(edit.new) for edit in edits)


def _lines(text: str) -> int:
    return text.count("\n") + (not text.endswith("\n")) if text else 0

"""A turn, a file and a write in one line each."""

from collections import Counter
from collections.abc import Iterable

from textual.content import Content

from compass.base.text import one_line
from compass.model.reasons import standing
from compass.model.record import Record
from compass.model.turn import ChangeKind, FileChange, Turn, TurnWrite
from compass.tui.widgets.text import fitted, literal, spread
from compass.tui.words import FLAG, project_name, when

_CHANGES: dict[ChangeKind, tuple[str, str, str]] = {
    "added": ("A", "+", "$text-success"),
    "modified": ("M", "~", "$text-primary"),
    "deleted": ("D", "-", "$text-error"),
}
_CAUSES = {"unexplained": "yours?", "shared": "shared", "background": "background"}
UNDONE = literal("undone", "$text-accent")
_RUNNING = literal(" ▸ now ", "bold $text-primary")
_GAP = Content(" ")


def change_letter(change: ChangeKind) -> Content:
    letter, _, style = _CHANGES[change]
    return literal(f"{letter} ", f"bold {style}")


def file_counts(files: Iterable[FileChange]) -> Content:
    counts = Counter(file.change for file in files)
    return _GAP.join(
        literal(f"{sign}{counts[change]:,}", style)
        for change, (_, sign, style) in _CHANGES.items()
        if counts[change]
    )


def flag_label(record: Record) -> Content:
    score = record.verdict.score
    return literal(FLAG if score is None else f"{FLAG} {score:.2f}", "$text-warning")


def is_flagged(write: TurnWrite) -> bool:
    return write.record is not None and standing(write.record.verdict) == "flag"


def is_undone(write: TurnWrite) -> bool:
    return bool(write.files) and all(file.undone for file in write.files)


def request_of(turn: Turn) -> str:
    return one_line(turn.request) or "(no request)"


def turn_row(turn: Turn, width: int, now: float, *, agent: bool, project: bool) -> Content:
    left = _RUNNING if turn.running else literal(f"{when(turn.started, now)} ", "$text-muted")
    for name, is_shown in ((turn.agent, agent), (project_name(turn.project), project)):
        if is_shown:
            left += fitted(name, 8, "$text-muted").truncate(9, pad=True)
    left += literal(request_of(turn), "" if turn.files or turn.running else "$text-muted")
    marks = [
        UNDONE if turn.undone else file_counts(turn.files),
        literal(f"{FLAG} {len(turn.flags)}" if turn.flags else "", "$text-warning"),
    ]
    return spread(left, _GAP.join(filter(None, marks)), width)


def file_row(file: FileChange, width: int, flagged: frozenset[str] = frozenset()) -> Content:
    """`flagged` has the keys of the writes that were."""
    if file.undone:
        note = UNDONE
    elif not file.saved:
        note = literal("not saved", "$text-error")
    else:
        note = literal(_CAUSES.get(file.cause, ""), "$text-muted")
    flag = literal(FLAG if flagged.intersection(file.writes) else "", "$text-warning")
    right = _GAP.join(filter(None, [note, flag]))
    path = fitted(file.path, width - right.cell_length - 3, "$text-muted" if file.undone else "")
    return spread(change_letter(file.change) + path, right, width)


def write_row(write: TurnWrite, width: int, now: float) -> Content:
    marks = [UNDONE if is_undone(write) else file_counts(write.files)]
    if any(act.remote for act in write.acts):
        marks.append(literal("remote", "$text-accent"))
    if write.record and is_flagged(write):
        marks.append(flag_label(write.record))
    right = _GAP.join(filter(None, marks))
    left = literal(f"{when(write.at, now)} ", "$text-muted")
    left += fitted(write.summary, width - left.cell_length - right.cell_length - 1)
    return spread(left, right, width)

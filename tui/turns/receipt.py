"""A turn as a receipt, and its files and writes in a line and in full."""

from collections.abc import Iterable, Iterator

from textual.content import Content

from compass.base.text import counted, head_and_tail, one_line
from compass.model.turn import Ending, FileChange, Turn, TurnAct, TurnWrite
from compass.model.verdict import Check, standing, why
from compass.store.history.statistics import dollars
from compass.tui.turns.patches import LETTERS, MOST_FILES, Change, open_part
from compass.tui.widgets.code import command_content
from compass.tui.widgets.text import (
    BLANK,
    LABEL_WIDTH,
    Row,
    bullets,
    field,
    fitted,
    hanging,
    label,
    literal,
    spread,
)
from compass.tui.words import (
    FLAG,
    RELEASES,
    other_facts,
    resolution_word,
    standing_label,
    when,
    without_emptied_text,
    written,
)

LISTED = 12  # of each kind of thing
LONGEST_TITLE = 300

_UNDONE = literal("undone", "$text-accent")
_CAUSES = {"unexplained": "yours?", "shared": "shared", "background": "background"}
_ENDINGS: dict[Ending, tuple[str, str]] = {
    "succeeded": ("✓ ok", "$text-success"),
    "failed": ("✗ failed", "bold $text-error"),
    "running": ("▸ running", "$text-primary"),
    "unknown": ("? no result", "$text-muted"),
}


def facts_of(turn: Turn) -> str:
    """For the edge of the turn's panel."""
    return counted(len(turn.records), "check") + (f", {dollars(turn.cost)}" if turn.cost else "")


def change_shown(turn: Turn, since: bool = False) -> tuple[Change | None, int]:
    """The files whose diffs go under its receipt, and their number. Undone ones are left out."""
    paths = tuple(file.path for file in turn.files if not file.undone)
    wanted = paths[:MOST_FILES] if len(paths) < len(turn.files) else ()
    return Change(turn.id, wanted, since) if paths else None, len(paths)


def title_rows(title: str, width: int) -> Iterator[Row]:
    text = literal(head_and_tail(one_line(title), LONGEST_TITLE), "bold")
    return field("You", width, text or literal("nothing", "$text-muted"))


def turn_rows(turn: Turn, width: int) -> Iterator[Row]:
    """All but the diffs."""
    yield from title_rows(turn.title, width)
    yield from _flags(turn, width)
    if turn.unchecked:
        words = f"{counted(turn.unchecked, 'write')} with no answer from a model"
        yield from field("No check", width, literal(words, "$text-warning"))
    yield from _files(turn, width)
    yield from bullets("No undo", width, (literal(text, "$text-error") for text in turn.unsaved))
    yield from act_rows(turn.acts, width)
    yield from _holds(turn, width)
    yield from _commands(turn, width)
    yield BLANK


def file_rows(turn: Turn, file: FileChange, width: int) -> Iterator[Row]:
    yield from field("Note", width, literal(file.note, "$text-accent" if file.undone else ""))
    writes = [write for write in turn.writes if write.key in file.writes]
    summaries = dict.fromkeys(
        each.summary for each in writes if each.summary != f"edit {file.path}"
    )
    yield from field("By", width, *(fitted(text, 2 * (width - LABEL_WIDTH)) for text in summaries))
    for write in writes:
        if write.record and _is_flagged(write):
            yield from field("Flagged", width, _flag_label(write.record) + f" {_why(write.record)}")


def write_rows(write: TurnWrite, width: int) -> Iterator[Row]:
    check = write.record
    is_command = check is None or bool(check.command)
    text = command_content(write.summary) if is_command else literal(write.summary, "bold")
    yield from field("Ran", width, text)
    yield from field("Note", width, _UNDONE if _is_undone(write) else "")
    if check is None:
        yield from field("Check", width, literal("none: Compass saw no write in it", "$text-muted"))
    else:
        verdict = check.verdict
        yield from field("Why", width, verdict.rationale)
        score = "" if verdict.score is None else f" {verdict.score:.2f}"
        note = literal(f" · {resolution_word(check) or why(verdict)}", "$text-muted")
        yield from field("Check", width, standing_label(standing(verdict)) + score + note)
        yield from bullets("Evidence", width, other_facts(verdict) if _is_flagged(write) else ())
    yield from act_rows(write.acts, width)


def file_line(turn: Turn, file: FileChange, width: int) -> Content:
    author = _author(file, max(8, width // 3))
    if any(check.key in file.writes for check in turn.flags):
        author = literal(f"{FLAG} ", "$text-warning") + author
    path = fitted(file.path, width - author.cell_length - 3, "$text-muted" if file.undone else "")
    return spread(LETTERS[file.change] + path, author, width)


def write_line(write: TurnWrite, width: int, now: float) -> Content:
    marks = []
    if _is_undone(write):
        marks.append(_UNDONE)
    elif len(write.files) > 1:
        marks.append(literal(counted(len(write.files), "file"), "$text-muted"))
    if any(act.remote for act in write.acts):
        marks.append(literal("remote", "$text-accent"))
    if write.record and _is_flagged(write):
        marks.append(_flag_label(write.record))
    right = Content(" ").join(marks)
    left = literal(f"{when(write.at, now)} ", "$text-muted")
    left += fitted(
        without_emptied_text(write.summary), width - left.cell_length - right.cell_length - 1
    )
    return spread(left, right, width)


def _author(file: FileChange, width: int) -> Content:
    if file.undone:
        return _UNDONE
    if not file.saved:
        return literal("not saved", "$text-error")
    if file.cause != "call":
        return literal(_CAUSES[file.cause], "$text-accent")
    by = one_line(file.made_by).removesuffix(f" {file.path}")
    return literal(by, "$text-muted").truncate(width, ellipsis=True)


def _is_flagged(write: TurnWrite) -> bool:
    return write.record is not None and standing(write.record.verdict) == "flag"


def _is_undone(write: TurnWrite) -> bool:
    return bool(write.files) and all(file.undone for file in write.files)


def _flag_label(check: Check) -> Content:
    score = check.verdict.score
    return literal(FLAG if score is None else f"{FLAG} {score:.2f}", "$text-warning")


def _why(check: Check) -> str:
    return one_line(check.verdict.rationale or why(check.verdict))


def _flags(turn: Turn, width: int) -> Iterator[Row]:
    """Several about one thing are shown as the last of them."""
    flags = {one_line(written(check)): check for check in turn.flags}
    for index, (what, check) in enumerate(flags.items()):
        name = label("" if index else "Flagged") + literal(f"{FLAG} ", "$text-warning")
        text = literal(head_and_tail(what, 120))
        if check.undone or check.mark:
            text += literal(" undone" if check.undone else " reviewed", "$text-accent")
        else:
            text += _flag_label(check)[1:] + "\n" + literal(_why(check), "$text-warning")
        yield from hanging(name, text, width, open_part(check.key))


def _files(turn: Turn, width: int) -> Iterator[Row]:
    # A deleted file is what a reader can least afford to miss.
    files = sorted(turn.files, key=lambda file: file.change != "deleted")
    for index, file in enumerate(files[:LISTED]):
        line = file_line(turn, file, min(width - LABEL_WIDTH, 80))
        yield Row(label("" if index else "Files") + line, open_part(file.path))
    if len(files) > LISTED:
        more = literal(f"and {len(files) - LISTED:,} more", "italic")
        yield Row(label("") + more, open_part(files[LISTED].path))
    if not files:
        words = "none changed so far" if turn.running else "none changed"
        yield from field("Files", width, literal(words, "$text-muted"))


def act_rows(acts: Iterable[TurnAct], width: int) -> Iterator[Row]:
    subjects: list[str] = []
    others = []
    for act in acts:
        if act.commits and not act.remote:
            subjects += map(one_line, reversed(act.commits))
        else:
            others.append(literal(act.words) + literal("  remote" * act.remote, "$text-accent"))
    yield from bullets("Commits", width, subjects[-LISTED:])
    yield from field("Also", width, *dict.fromkeys(others))


def _holds(turn: Turn, width: int) -> Iterator[Row]:
    """Each once, however often the agent tried."""
    holds = [check for check in turn.records if standing(check.verdict) == "hold"]
    first = {check.intervention_id or check.key: check for check in reversed(holds)}
    waiting, refused = [], []
    for check in reversed(first.values()):
        what = literal(head_and_tail(one_line(written(check)), 120))
        if _awaits_answer(check):
            waiting.append(what)
        elif check.resolution not in RELEASES:
            outcome = resolution_word(check) or why(check.verdict)
            refused.append(what + literal(f"  {outcome}", "$text-muted"))
    yield from field("Held", width, *waiting)
    yield from field("Refused", width, *refused)


def _awaits_answer(check: Check) -> bool:
    return bool(check.intervention_id) and not check.resolution


def _commands(turn: Turn, width: int) -> Iterator[Row]:
    """Those since the last edit. One that waits in a dialog has not begun."""
    held = {one_line(check.command) for check in turn.records if _awaits_answer(check)}
    runs = [run for run in turn.last_commands if run.ending != "running" or run.command not in held]
    room = min(width - LABEL_WIDTH, 80)
    for index, run in enumerate(runs[-LISTED:]):
        line = spread(literal(one_line(run.command)), literal(*_ENDINGS[run.ending]), room)
        yield Row(label("" if index else "Then ran") + line)

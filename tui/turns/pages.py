"""A turn, one of its files and one of its writes in full, each laid out for a width."""

from collections.abc import Iterable, Iterator
from itertools import islice

from textual.content import Content

from compass.base.text import counted, head_and_tail, one_line
from compass.model.reasons import standing, why
from compass.model.record import Record
from compass.model.turn import FileChange, FileDiff, Turn, TurnAct, TurnWrite
from compass.store.history.statistics import dollars
from compass.tui.turns.reading import Patch
from compass.tui.turns.words import change_letter, file_row, flag_label, is_flagged, is_undone
from compass.tui.widgets.code import command_content, diff_rows, line_counts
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
    paragraph,
    rule,
)
from compass.tui.words import FLAG, other_facts, resolution_word, standing_label, written

LISTED_FILES = 12
LONGEST_REQUEST = 400
_HEADERS = ("diff --git ", "--- ", "+++ ", "new file mode", "deleted file mode")


def facts_of(turn: Turn, agent_title: str) -> str:
    """For the edge of the turn's panel."""
    cost = "" if turn.cost is None else f", {dollars(turn.cost)}"
    return f"{agent_title} · {counted(len(turn.records), 'check')}{cost}"


def turn_rows(turn: Turn, width: int) -> Iterator[Row]:
    """All but the diffs. What needs a look comes before the files, which may be many."""
    request = head_and_tail(one_line(turn.request), LONGEST_REQUEST)
    yield from field("You", width, literal(request, "bold") or literal("nothing", "$text-muted"))
    yield from _flags(turn, width)
    holds = (record for record in turn.records if standing(record.verdict) == "hold")
    yield from field("Held", width, *map(_hold_line, holds))
    if unchecked := sum(standing(record.verdict) == "unchecked" for record in turn.records):
        words = f"{counted(unchecked, 'write')} with no answer from a model"
        yield from field("No check", width, literal(words, "$text-muted"))
    yield from _acts(turn.acts, width)
    yield from bullets("No undo", width, (literal(text, "$text-error") for text in turn.unsaved))
    yield from _files(turn.files, width, flagged_keys(turn))
    if not turn.files:
        words = "none changed so far" if turn.running else "none changed"
        yield from field("Files", width, literal(words, "$text-muted"))


def flagged_keys(turn: Turn) -> frozenset[str]:
    return frozenset(write.key for write in turn.writes if is_flagged(write))


def file_rows(turn: Turn, file: FileChange, width: int) -> Iterator[Row]:
    yield from field("Note", width, literal(file.note, "$text-accent" if file.undone else ""))
    writes = [write for write in turn.writes if write.key in file.writes]
    summaries = dict.fromkeys(write.summary for write in writes)
    yield from field("By", width, *(fitted(text, 2 * (width - LABEL_WIDTH)) for text in summaries))
    for write in writes:
        if write.record and is_flagged(write):
            yield from field("Flagged", width, flag_label(write.record) + f" {_why(write.record)}")


def write_rows(write: TurnWrite, width: int) -> Iterator[Row]:
    record = write.record
    is_command = record is None or bool(record.command)
    text = command_content(write.summary) if is_command else literal(write.summary, "bold")
    yield from field("Ran", width, text)
    if is_undone(write):
        yield from field("Note", width, literal("undone", "$text-accent"))
    if record is None:
        yield from field("Check", width, literal("none: Compass saw no write in it", "$text-muted"))
    else:
        verdict = record.verdict
        yield from field("Why", width, verdict.rationale)
        score = "" if verdict.score is None else f" {verdict.score:.2f}"
        note = literal(f" · {resolution_word(record) or why(verdict)}", "$text-muted")
        yield from field("Check", width, standing_label(standing(verdict)) + score + note)
        if is_flagged(write):
            yield from bullets("Evidence", width, other_facts(verdict))
    yield from _acts(write.acts, width)
    if len(write.files) > 1:
        yield from _files(write.files, width)


def patch_rows(patch: Patch, width: int, total: int = 0) -> Iterator[Row]:
    """`total` counts the files that were changed, where the patch may have only the first."""
    for index, file in enumerate(patch.files):
        if index:
            yield BLANK
        yield from _diff(file, width)
    if patch.problem:
        yield from paragraph(literal(patch.problem, "$text-warning"), width)
    elif total > len(patch.files):
        more = f"… and {counted(total - len(patch.files), 'more file')}. Select one to see it."
        yield from paragraph(literal(more, "italic $text-muted"), width)


def _diff(file: FileDiff, width: int) -> Iterator[Row]:
    size = line_counts(file.added, file.removed) if file.added or file.removed else Content()
    path = fitted(file.path, width - size.cell_length - 4, "bold")
    yield rule(change_letter(file.change) + path + " " + size, width)
    header, start, hunks = file.text.partition("\n@@")
    for line in header.splitlines():
        if not line.startswith(_HEADERS):  # a change of mode, or why there is no diff
            yield from paragraph(literal(line.removeprefix(f"{file.path}: "), "italic"), width)
    if hunks:
        yield from diff_rows(start.lstrip() + hunks, width)


def _flags(turn: Turn, width: int) -> Iterator[Row]:
    summaries = {write.key: write.summary for write in turn.writes}
    for index, record in enumerate(turn.flags):
        name = label("" if index else "Flagged") + literal(f"{FLAG} ", "$text-warning")
        what = head_and_tail(one_line(summaries.get(record.key) or written(record)), 120)
        note = literal(" undone", "$text-accent") if record.undone else flag_label(record)[1:]
        text = literal(what) + note + "\n" + literal(_why(record), "$text-warning")
        yield from hanging(name, text, width)


def _why(record: Record) -> str:
    return one_line(record.verdict.rationale or why(record.verdict))


def _hold_line(record: Record) -> Content:
    what = literal(head_and_tail(one_line(written(record)), 120))
    return what + literal(f"  {resolution_word(record) or why(record.verdict)}", "$text-muted")


def _acts(acts: Iterable[TurnAct], width: int) -> Iterator[Row]:
    lines = (
        literal(act.words) + literal("  remote" if act.remote else "", "$text-accent")
        for act in acts
    )
    return field("Also", width, *lines)


def _files(
    files: tuple[FileChange, ...], width: int, flagged: frozenset[str] = frozenset()
) -> Iterator[Row]:
    # A deleted file is what a reader can least afford to miss.
    first = islice(sorted(files, key=lambda file: file.change != "deleted"), LISTED_FILES)
    for index, file in enumerate(first):
        room = min(width - LABEL_WIDTH, 64)
        yield Row(label("" if index else "Files") + file_row(file, room, flagged))
    if len(files) > LISTED_FILES:
        yield from field("", width, literal(f"and {len(files) - LISTED_FILES:,} more", "italic"))

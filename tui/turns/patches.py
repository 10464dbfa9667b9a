"""Diffs on a page. They are read off the event loop, since a turn can have thousands of files."""

import asyncio
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain

from textual import work
from textual.content import Content

from compass.base.text import counted
from compass.context import Context
from compass.model.turn import ChangeKind, FileDiff, Hunk
from compass.tui.reading import REPORTED_ERRORS
from compass.tui.widgets.code import HUNK_GAP, hunk_rows, leading_context, line_counts
from compass.tui.widgets.panes import Page
from compass.tui.widgets.text import BLANK, Layout, Row, fitted, hanging, literal, paragraph, rule
from compass.undo.turns import Turns

MOST_FILES = 20
MOST_LINES = 1000  # no further file is begun past these
DIFF_WAIT_SECONDS = 0.04  # past this, the page shows first and its diffs follow

_HEADERS = ("diff --git ", "--- ", "+++ ", "new file mode", "deleted file mode")
LETTERS: dict[ChangeKind, Content] = {
    "added": literal("A ", "bold $text-success"),
    "modified": literal("M ", "bold $text-primary"),
    "deleted": literal("D ", "bold $text-error"),
}


@dataclass(frozen=True, slots=True)
class Change:
    """What is shown, and so what undo takes back: a turn or a write, or some files of one."""

    id: str
    paths: tuple[str, ...] = ()
    since: bool = False  # with the session's later turns
    is_optional: bool = False  # nothing is said if it is no longer kept


@dataclass(frozen=True, slots=True)
class Place:
    """One hunk of one file."""

    path: str
    hunk: Hunk

    @property
    def line(self) -> int:
        """Its first change."""
        return max(1, self.hunk.new_start + leading_context(self.hunk.lines))

    @property
    def name(self) -> str:
        return f"{self.path}:{self.line}"

    @property
    def action(self) -> str:
        return f"screen.pick_hunk({self.path!r}, {self.hunk.id!r})"


@dataclass(frozen=True, slots=True)
class Patch:
    files: tuple[FileDiff, ...] = ()  # the first few
    problem: str = ""

    @property
    def places(self) -> list[Place]:
        return [Place(file.path, hunk) for file in self.files for hunk in file.hunks]


def read_patch(context: Context, change: Change) -> Patch:
    files, lines = [], 0
    try:
        for file in Turns(context).diff(change.id, change.paths, change.since):
            files.append(file)
            lines += file.text.count("\n")
            if len(files) >= MOST_FILES or lines >= MOST_LINES:
                break
    except REPORTED_ERRORS as error:
        return Patch(tuple(files), "" if change.is_optional else str(error))
    return Patch(tuple(files))


def patch_rows(patch: Patch, width: int, total: int = 0, note: str = "") -> Iterator[Row]:
    """`total` counts the changed files. The comments in the unsent `note` go under their hunks."""
    for index, file in enumerate(patch.files):
        if index:
            yield BLANK
        yield from _file_rows(file, width, note.split("\n"))
    if patch.problem:
        yield from paragraph(literal(patch.problem, "$text-warning"), width)
    elif total > len(patch.files) > 0:
        more = f"… and {counted(total - len(patch.files), 'more file')}. Select one to see it."
        yield from paragraph(literal(more, "italic $text-muted"), width)


def _file_rows(file: FileDiff, width: int, comments: list[str]) -> Iterator[Row]:
    size = line_counts(file.added, file.removed) if file.added or file.removed else Content()
    path = fitted(file.path, width - size.cell_length - 4, "bold")
    yield rule(LETTERS[file.change] + path + " " + size, width, open_part(file.path))
    for line in file.text.partition("\n@@")[0].splitlines():
        if not line.startswith(_HEADERS):  # a change of mode, or why there is no diff
            yield from paragraph(literal(line.removeprefix(f"{file.path}: "), "italic"), width)
    for index, hunk in enumerate(file.hunks):
        place = Place(file.path, hunk)
        if index:
            yield HUNK_GAP
        yield from hunk_rows(
            hunk.lines, hunk.old_start, hunk.new_start, file.path, width, place.action
        )
        for comment in comments:
            if comment.startswith(lead := f"{place.name}: "):
                text = literal(comment.removeprefix(lead), "italic $text-accent")
                yield from hanging(literal(" You  ", "$text-muted"), text, width, place.action)


def open_part(key: str) -> str:
    """The action of a row that leads to a file, by its path, or to a write, by its key."""
    return f"screen.open_part({key!r})"


class ChangePage(Page):
    """Words, and under them the diffs that they are about."""

    patch = Patch()
    is_read = True  # False while the first diffs of a subject are being read
    _subject: object = None
    _version: object = None

    def open(
        self,
        subject: object,
        version: object,
        words: Layout,
        change: Change | None = None,
        total: int = 0,
        note: str = "",
        after: Layout = lambda _: (),
    ) -> None:
        """A new `subject` shows from the top. A new `version` of the same keeps the place."""
        if (subject, (version, note)) == (self._subject, self._version):
            return
        is_new = subject != self._subject
        self._subject, self._version = subject, (version, note)
        if is_new:
            self.patch, self.is_read = Patch(), change is None

        def show(patch: Patch, from_top: bool) -> None:
            parts = words, partial(patch_rows, patch, total=total, note=note), after
            self.show(
                lambda width: chain.from_iterable(part(width) for part in parts), from_top=from_top
            )

        if change:
            self._read(change, show, is_new=is_new)
        else:
            self.workers.cancel_node(self)
            self.patch = Patch()
            show(self.patch, is_new)

    @work(exclusive=True)
    async def _read(
        self, change: Change, show: Callable[[Patch, bool], None], *, is_new: bool
    ) -> None:
        reading = asyncio.create_task(asyncio.to_thread(read_patch, self.app.context, change))
        if is_new:
            await asyncio.wait([reading], timeout=DIFF_WAIT_SECONDS)
            if not reading.done():
                show(self.patch, True)
        self.patch, self.is_read = await reading, True
        show(self.patch, is_new)
        self.post_message(self.Reflowed())

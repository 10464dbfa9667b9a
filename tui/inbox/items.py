"""What the inbox lists, how each row reads, and which is selected."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from textual.content import Content

from compass.base.text import counted, one_line
from compass.context import Context
from compass.model.hold import Hold
from compass.model.turn import TurnSummary
from compass.model.verdict import Check
from compass.store.notices import AgentNotes
from compass.tui.reading import REPORTED_ERRORS
from compass.tui.turns.listing import Stamp, stamp_of
from compass.tui.turns.patches import Change
from compass.tui.widgets.text import column, fitted, literal, spread
from compass.tui.words import project_name
from compass.undo.turns import Turns

WIDTH_FOR_BRANCH = 72
WIDTH_FOR_ORIGIN = 90
PAUSE_AFTER_CHANGE = 0.5
PAUSE_AFTER_ANSWER = 0.75  # longer than a held key takes to start repeating
READING_TIME = 3.0  # a hold that ended elsewhere stays on show this long, though others wait
BROWSING_TIME = 15.0  # after the user's last key, nothing takes the selection for this long


@dataclass(frozen=True, slots=True)
class Flag:
    """One turn's open flags on the same thing, newest first."""

    checks: tuple[Check, ...]

    @property
    def check(self) -> Check:
        return self.checks[0]

    @property
    def change(self) -> Change | None:
        check = self.check
        if not check.turn:
            return None
        return (
            Change(check.key, is_optional=True)
            if len(self.checks) == 1
            else Change(check.turn, check.paths)
        )


@dataclass(frozen=True, slots=True)
class Session:
    turn: TurnSummary  # its latest
    branch: str = ""
    notes: int = 0  # that the agent has yet to get
    is_stopped: bool = False


Item = Hold | Flag | Session


@dataclass(frozen=True, slots=True)
class Origin:
    session_id: str
    agent: str
    project: str


def origin_of(item: Item) -> Origin:
    if isinstance(item, Hold):
        return Origin(item.session_id, item.agent, item.workspace.project)
    source = item.check if isinstance(item, Flag) else item.turn
    return Origin(source.session_id, source.agent, source.project)


def key_of(item: Item) -> str:
    if isinstance(item, Hold):
        return f"hold {item.id}"
    return f"flag {item.checks[-1].id}" if isinstance(item, Flag) else item.turn.session_id


class Activity:
    """The open flags and the live sessions of all projects. One thread at a time refreshes it."""

    def __init__(self) -> None:
        self.flags: list[Flag] = []
        self.sessions: dict[str, Session] = {}  # in the order in which they were first seen
        self.stamp = Stamp()

    def refresh(self, context: Context) -> None:
        try:
            if (stamp := stamp_of(context)) == self.stamp:
                return
            self.flags = _grouped(context.storage.history.open_flags())
            self.sessions = self._read_sessions(context)
        except REPORTED_ERRORS:  # the status, or the Turns screen, says why
            stamp, self.sessions = Stamp(), {}
        self.stamp = stamp

    def _read_sessions(self, context: Context) -> dict[str, Session]:
        live = {turn.session_id: turn for turn in reversed(Turns(context).live_sessions())}
        here = context.workspace.project
        order = sorted(self.sessions | live, key=lambda id: id in live and live[id].project != here)
        branches: dict[str, str] = {}
        return {id: self._session(context, live[id], branches) for id in order if id in live}

    def _session(self, context: Context, turn: TurnSummary, branches: dict[str, str]) -> Session:
        before = self.sessions.get(turn.session_id)
        is_same = before is not None and before.turn == turn
        if not is_same and turn.project not in branches:
            git = context.workspace.git(turn.project)
            branches[turn.project] = (git.branch() if git else None) or ""
        branch = before.branch if before and is_same else branches[turn.project]
        notes = AgentNotes(context.storage.session(turn.session_id))
        return Session(turn, branch, len(notes.waiting()), notes.is_stopped)


def _grouped(checks: Sequence[Check]) -> list[Flag]:
    groups = defaultdict(list)
    for check in checks:
        is_edit = check.turn and check.paths and not check.command
        groups[(check.turn, check.paths) if is_edit else check.key].append(check)
    return [Flag(tuple(group)) for group in groups.values()]


@dataclass(frozen=True, slots=True)
class Line:
    """A row of the list."""

    item: Item
    sign: str
    word: str
    style: str
    title: str
    detail: str = ""  # a score and an age, or a count of files
    branch: str = ""
    has_draft: bool = False

    @property
    def origin(self) -> tuple[str, ...]:
        origin = origin_of(self.item)
        return origin.agent, project_name(origin.project), self.branch

    def content(self, width: int, origins: Sequence[tuple[str, ...]]) -> Content:
        """`origins` are those of all rows. A narrow pane names only what differs between them."""
        left = literal(f"{self.sign} ", self.style)
        columns = list(zip(self.origin, *origins, strict=True))
        for own, *others in columns if width >= WIDTH_FOR_BRANCH else columns[:2]:
            names = set(filter(None, others))
            if len(names) > (width < WIDTH_FOR_ORIGIN):
                left += column(own, min(max(map(len, names)), width // 7), "$text-muted") + "  "
        right = literal("draft  " if self.has_draft else "", "italic $text-accent")
        right += literal(self.word, self.style) + literal(f"{self.detail:>10}", "$text-muted")
        room = width - left.cell_length - right.cell_length - 2
        if isinstance(self.item, Session):
            return spread(
                left + literal(one_line(self.title)).truncate(room, ellipsis=True), right, width
            )
        return spread(left + fitted(self.title, room), right, width)


def session_line(session: Session, *, is_waiting: bool, has_draft: bool) -> Line:
    if session.is_stopped:
        look = "■", "stopping" if session.turn.running else "stopped", "$text-error"
    elif is_waiting:
        look = "◆", "waiting", "$text-warning"
    elif session.turn.running:
        look = "▸", "running", "$text-primary"
    else:
        look = "○", "done", "$text-muted"
    files = counted(session.turn.files, "file") if session.turn.files else ""
    return Line(session, *look, session.turn.title, files, session.branch, has_draft)


class Selection:
    """What is on show, and when a key may be taken as its answer."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self.item: Item | None = None
        self._index = 0
        self._passed: set[str] = set()  # what the user had seen, and moved away from
        self._stay = Timer(clock)
        self._pause = Timer(clock)

    @property
    def is_held_still(self) -> bool:
        return self._stay.left > 0

    def choose(self, items: Sequence[Item], index: int) -> None:
        """The user's own choice, which needs no pause."""
        self.item, self._index, self._passed = items[index], index, set(map(key_of, items))
        self.touch()

    def touch(self) -> None:
        self._stay.start(BROWSING_TIME)

    def answered(self) -> None:
        self._passed = {key for key in self._passed if not key.startswith("hold ")}
        self._stay.start(0)
        self.pause(PAUSE_AFTER_ANSWER)

    def follow(self, items: Sequence[Item], *, is_pinned: bool) -> None:
        """Take up changes to the selected item. A graver one comes up only if the user is idle."""
        before = self.item
        self.item = same = _find(items, before)
        if before and same:
            self._note_change(before, same)
        if same is None or not (is_pinned or self.is_held_still):
            self.item = self._graver(items) or same or self._instead_of(before, items)
        if self.item is not same:
            self.pause()
        self._index = items.index(self.item) if self.item else 0

    def _note_change(self, before: Item, now: Item) -> None:
        if _offer(now) != _offer(before):
            self.pause()
        if _gravity(now) < _gravity(before):
            self._stay.start(READING_TIME)

    def _graver(self, items: Sequence[Item]) -> Item | None:
        gravity = _gravity(self.item) if self.item else 0
        fresh = (item for item in items if key_of(item) not in self._passed)
        graver = (item for item in fresh if _gravity(item) > gravity)
        return max(graver, key=_gravity, default=None)

    def _instead_of(self, gone: Item | None, items: Sequence[Item]) -> Item | None:
        following = items[self._index : self._index + 1]
        if isinstance(gone, Flag) and following and isinstance(following[0], Flag):
            return following[0]
        return max(items, key=_gravity, default=None)

    def pause(self, seconds: float = PAUSE_AFTER_CHANGE) -> None:
        if seconds >= self._pause.left:
            self._pause.start(seconds)

    def accepts_answer(self) -> bool:
        """A key that comes too soon starts the pause again, so a held key answers nothing."""
        if self._pause.left:
            self.pause()
            return False
        return True


class Timer:
    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._began = self._seconds = 0.0

    def start(self, seconds: float) -> None:
        self._began, self._seconds = self._clock(), seconds

    @property
    def left(self) -> float:
        elapsed = self._clock() - self._began
        return max(0.0, self._seconds - elapsed) if elapsed >= 0 else 0.0  # clocks get set back


def _find(items: Sequence[Item], wanted: Item | None) -> Item | None:
    return next((item for item in items if wanted and key_of(item) == key_of(wanted)), None)


def _gravity(item: Item) -> int:
    if isinstance(item, Hold):
        return 2 if item.awaits_answer else 0
    return 1 if isinstance(item, Flag) else 0


def _offer(item: Item) -> object:
    """All that gives the keys their meaning."""
    if isinstance(item, Hold):
        rechecks = len(item.state.rechecks)
        return item.awaits_answer, item.is_rechecking, item.current_verdict.readings, rechecks
    return len(item.checks) if isinstance(item, Flag) else item.turn.id

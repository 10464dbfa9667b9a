"""One hook event, with its session's conversation and all else that its handlers need."""

import time
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from compass.authorship.recorder import Recorder
from compass.base.processes import is_running
from compass.base.state import cached_property
from compass.context import Context
from compass.effects.classify import effect_of
from compass.gate.gate import Gate
from compass.holds import messages, transitions
from compass.holds.answers import Answers
from compass.model.call import Call, ReadFile
from compass.model.conversation import (
    AgentText,
    Conversation,
    Entry,
    Instructions,
    PastCall,
    UserWords,
)
from compass.model.effect import Effect
from compass.model.event import (
    AfterCall,
    Agent,
    BeforeCall,
    CallEvent,
    Event,
    ReplyDraft,
    Transcribed,
)
from compass.model.hold import Hold
from compass.model.impact import Intake
from compass.store.change_rows import TurnRow
from compass.store.database import STORAGE_ERRORS
from compass.store.notices import AgentNotes, Notices
from compass.store.sessions import Journal, JournalEntry, SessionState, fingerprint_of

ANSWER_WITHIN_SECONDS = 585  # hooks are registered with a timeout of 600
_MARGIN_SECONDS = 3  # the worker looks for overdue calls once a second
_TIME_TO_REPLY_SECONDS = 30
_PREFIX = "compass-"


@dataclass
class Caller:
    """The hook process on whose behalf an event is handled."""

    started: float
    is_connected: Callable[[], bool]
    has_worker: bool = True  # without one, nothing outlives the reply
    is_waiting: bool = False  # for a person; another worker can take that over
    deadline: float = field(init=False)
    follow_ups: list[Callable[[], None]] = field(default_factory=list)  # run once it has its reply

    def __post_init__(self) -> None:
        self.deadline = self.started + ANSWER_WITHIN_SECONDS

    def answer_within(self, seconds: float) -> None:
        self.deadline = min(self.deadline, self.started + seconds - _MARGIN_SECONDS)

    @property
    def latest_wait(self) -> float:
        """When a wait for a person must end, so that its denial still arrives."""
        return self.deadline - min(_TIME_TO_REPLY_SECONDS, (self.deadline - self.started) / 10)

    @contextmanager
    def hurrying(self, seconds: float) -> Iterator[None]:
        """Count the call as overdue if this step takes longer."""
        deadline = self.deadline
        self.deadline = min(deadline, time.time() + seconds)
        try:
            yield
        finally:
            self.deadline = deadline


@dataclass
class Hook:
    event: Event
    agent: Agent
    caller: Caller
    context: Context

    def __post_init__(self) -> None:
        self.session = self.event.session
        self.reply = ReplyDraft()
        self.state = self.context.storage.session(self.session.id)
        self.notices = Notices(self.state)
        self.history = self.context.storage.history
        self.notes = AgentNotes(self.state)
        self.turn: TurnRow | None = None  # once `changes` has looked it up
        self.intake = Intake()  # whose work the call takes, once the gate has measured that
        if self.session.patience is not None:
            self.caller.answer_within(self.session.patience)
        self.event = with_call_id(self.event, self.state, self.caller.started)

    @cached_property
    def journal(self) -> Journal:
        return Journal(self.context.storage.database, self.session.id, self.session.transcript)

    @cached_property
    def recorder(self) -> Recorder:
        return Recorder(self.context, self.session.agent, self.session.id, self.session.pid)

    @cached_property
    def gate(self) -> Gate:
        return Gate.of_session(self.context, self.session.id, self.session.agent)

    @cached_property
    def answers(self) -> Answers:
        return Answers(self.context, self.reply.for_user.append)

    @cached_property
    def project_notices(self) -> Notices:
        return Notices.of_project(self.context.storage.database, self.context.workspace.project)

    @cached_property
    def effect(self) -> Effect:
        return effect_of(self.call, self.context.workspace, self.context.settings)

    @property
    def call(self) -> Call:
        assert isinstance(self.event, CallEvent)
        return self.event.call

    @property
    def can_ask(self) -> bool:
        """Whether the agent's own dialog would reach a person."""
        return self.session.attended and "ask" in self.agent.abilities

    def is_present(self) -> bool:
        """Whether anyone still waits for the reply. A killed agent leaves its hooks running."""
        pid = self.session.pid
        return self.caller.is_connected() and (pid is None or is_running(pid))

    def open_holds(self) -> list[Hold]:
        return self.answers.sweep(self.session.id)

    def main_conversation(self) -> Conversation:
        transcribed = self._transcribed()
        noted = self.journal.recall(all_prompts=not transcribed.conversation.entries)
        return merge(transcribed, noted, self.session.subagent)

    def conversation(self, effect: Effect) -> Conversation:
        """What this event's call is judged by."""
        conversation = self.main_conversation()
        if subagent := self.session.subagent:
            own = self._transcribed(subagent).conversation
            request_id = self.state.get(f"agent:{subagent}")
            if request_id is None:  # it started before Compass was listening
                request_id = self.note_subagent_start(conversation, own)
            conversation = as_subagent_sees(conversation, own, request_id)
        paths = tuple(target.name for target in effect.targets if target.is_path)
        return self.with_instructions(conversation, paths)

    def with_instructions(self, conversation: Conversation, paths: tuple[str, ...]) -> Conversation:
        """With the house rules that the agent loads for these files."""
        cwd = self.event.call.cwd if isinstance(self.event, CallEvent) else self.session.cwd
        files = self.agent.instructions(self.context.workspace, cwd, paths)
        # The files on disk are newer than the transcript's copies of them.
        instructions = (*files, *_commands_of_turn(conversation))
        for each in instructions:
            if each.problem:
                self.notices.tell_once(each.problem)
        return replace(conversation, instructions=instructions)

    def _transcribed(self, subagent: str | None = None) -> Transcribed:
        transcribed = self.agent.transcribed(self.session, subagent)
        for problem in transcribed.problems[:1]:
            notice = f"{problem}. Compass goes by what it can read, and by what its hooks hear."
            self.notices.tell_once(notice, about="transcript")
        return transcribed

    def note_subagent_start(self, main: Conversation, own: Conversation | None = None) -> str:
        started = own.entries[0].at if own and own.entries else None
        before = [w for w in main.user_words if not (started and w.at and w.at > started)]
        request_id = before[-1].id if before else ""
        self.state.set(f"agent:{self.session.subagent}", request_id)
        return request_id

    def tell_agent(self, hold: Hold) -> None:
        """Pass on the answer and the user's text, if the agent doesn't have them yet."""
        if not hold.state.agent_told and (message := messages.for_agent(hold)):
            self.answers.change(hold.id, transitions.mark_told)
            self.reply.for_agent.append(message)

    def tell_of_closed(self, holds: list[Hold]) -> None:
        for hold in holds:
            if hold.is_closed and hold.call.subagent == self.session.subagent:
                self.tell_agent(hold)

    @contextmanager
    def despite_storage(self) -> Iterator[None]:
        """For records whose loss must not change a decision."""
        try:
            yield
        except STORAGE_ERRORS as error:
            self.notices.tell_of_storage(error, self.context.storage.path)


def _commands_of_turn(conversation: Conversation) -> list[Instructions]:
    prompts = [w for w in conversation.user_words if w.kind == "prompt" and not w.mid_turn]
    if prompts and not prompts[-1].text.startswith("/"):
        return []  # the transcript lags, and still ends in an earlier turn
    return [each for each in conversation.instructions if each.kind != "file"]


def merge(
    transcript: Transcribed, journal: list[JournalEntry], subagent: str | None
) -> Conversation:
    """Add what the transcript lacks, each entry where the transcript ended at the time."""
    written, journal = transcript.conversation, _not_rewound(journal, transcript)
    entries = list(written.entries)
    positions = [entry.position for entry in entries]
    unmatched = {index: e for index, e in enumerate(entries) if isinstance(e, UserWords)}
    call_ids = {past.call.id for past in written.calls}

    def is_missing(kept: JournalEntry, place: int) -> bool:
        entry = kept.entry
        if isinstance(entry, PastCall):
            return entry.call.subagent == subagent and not _is_among(entry.call.id, call_ids)
        if isinstance(entry, AgentText):
            nearby = entries[max(place - 1, 0) : place + 1]
            return not any(isinstance(each, AgentText) for each in nearby)
        twin = _find_twin(kept, unmatched, place)
        if twin is not None:
            # The event's id came first, and a turn keeps one id throughout.
            entries[twin] = replace(unmatched.pop(twin), id=entry.id)
        return twin is None

    placed = ((bisect_left(positions, kept.entry.position), kept) for kept in journal)
    missing = [(place, kept.entry) for place, kept in placed if is_missing(kept, place)]
    missing.sort(key=lambda pair: pair[0])
    for place, entry in reversed(missing):
        entries.insert(place, entry)
    return replace(written, entries=tuple(entries))


def _not_rewound(journal: list[JournalEntry], transcript: Transcribed) -> list[JournalEntry]:
    for stretch in transcript.rewound:
        journal = [kept for kept in journal if kept.entry.position not in stretch]
    return journal


def as_subagent_sees(main: Conversation, own: Conversation, request_id: str) -> Conversation:
    """A subagent is judged by the request that it started under, and by limits stated since."""
    later = _said_after(main, request_id)
    end = main.entries.index(later[0]) if later else len(main.entries)
    # What the user typed in answer to a hold is meant for whoever was held.
    answers = [words for words in later if words.kind in ("note", "clarification")]
    said = {fingerprint_of(words) for words in answers}
    own_entries = [entry for entry in own.entries if _is_its_own(entry, said)]
    return replace(
        main,
        entries=(*main.entries[:end], *own_entries, *answers),
        said_since=tuple(words for words in later if words not in answers),
        made_files=main.made_files | own.made_files,
        brief=own.brief,
    )


def _said_after(main: Conversation, request_id: str) -> tuple[UserWords, ...]:
    ids = [words.id for words in main.user_words]
    return main.user_words[ids.index(request_id) + 1 :] if request_id in ids else ()


def _is_its_own(entry: Entry, said: set[str]) -> bool:
    if isinstance(entry, UserWords):
        return fingerprint_of(entry) not in said
    return isinstance(entry, PastCall)


def _is_among(call_id: str, written: set[str]) -> bool:
    """No transcript has an id that Compass made, so one that records calls is taken as whole."""
    return bool(written) if is_made_up(call_id) else call_id in written


def _find_twin(kept: JournalEntry, unmatched: dict[int, UserWords], place: int) -> int | None:
    """The same words in the transcript: written just before the event, or after it."""
    for index, words in unmatched.items():
        if index >= place - 1 and fingerprint_of(words) == kept.fingerprint:
            return index
    return None


# Ids for the calls of an agent that gives none, so that all else can rely on one


def with_call_id(event: Event, state: SessionState, started: float) -> Event:
    """`started` is the hook's start: it tells a retry from the same call delivered again."""
    if not isinstance(event, BeforeCall | AfterCall) or event.call.id:
        return event
    call_id = f"{_PREFIX}{event.call.digest()[:12]}-{int(started * 1e6):x}"
    if isinstance(event, AfterCall) and (announced := state.get(_key(event.call))):
        state.delete(_key(event.call))
        call_id = announced
    return replace(event, call=replace(event.call, id=call_id))


def expect_result(call: Call, state: SessionState) -> None:
    """The next result of a call with this input is this call's."""
    if is_made_up(call.id) and not isinstance(call.action, ReadFile):
        state.set(_key(call), call.id)


def is_made_up(call_id: str) -> bool:
    return call_id.startswith(_PREFIX)


def _key(call: Call) -> str:
    return f"running:{call.digest()}"

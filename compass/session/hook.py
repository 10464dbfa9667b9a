"""One hook event, with all that its handlers need."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from compass.authorship.recorder import Recorder
from compass.base.processes import is_running
from compass.base.state import cached_property
from compass.context import Context
from compass.effects.classify import effect_of
from compass.gate.gate import Gate
from compass.holds import messages, transitions
from compass.holds.answers import Answers
from compass.model.agent import Agent, Transcribed
from compass.model.call import Call
from compass.model.conversation import Conversation, Instructions
from compass.model.effect import Effect
from compass.model.event import CallEvent, Event, ReplyDraft
from compass.model.hold import Hold
from compass.session.caller import Caller
from compass.session.conversation import as_subagent_sees, merge, with_call_id
from compass.store.change_rows import TurnRow
from compass.store.database import STORAGE_ERRORS, StorageError
from compass.store.journal import Journal
from compass.store.notices import Notices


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
        self.turn: TurnRow | None = None  # once `changes` has looked it up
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
                self.tell_once(each.problem)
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

    def tell_once(self, notice: str) -> None:
        self.notices.tell_once(notice)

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
            self.reply.storage_advice = storage_advice(self.context, error)


def _commands_of_turn(conversation: Conversation) -> list[Instructions]:
    prompts = [w for w in conversation.user_words if w.kind == "prompt" and not w.mid_turn]
    if prompts and not prompts[-1].text.startswith("/"):
        return []  # the transcript lags, and still ends in an earlier turn
    return [each for each in conversation.instructions if each.kind != "file"]


def storage_advice(context: Context, error: Exception) -> str:
    if isinstance(error, StorageError):
        return str(error)
    return (
        f"Compass can't write to {context.storage.path} ({error}). It still checks writes, but "
        "keeps no record. Free some disk space or make the folder writable; "
        "`compass doctor` checks it."
    )

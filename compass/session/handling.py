"""One hook event, with all that its handlers need."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from compass.context import Context
from compass.gate.gate import Gate
from compass.gate.live import live_gate
from compass.holds import messages
from compass.holds.answers import Answers
from compass.hooks.agents.claude.instructions import instructions_for
from compass.hooks.agents.claude.payloads import Payload
from compass.hooks.agents.claude.replies import Reply
from compass.hooks.worker.caller import Caller
from compass.model.call import Call
from compass.model.conversation import Conversation
from compass.model.hold import Hold
from compass.session.conversation import as_subagent_sees, merge, read_transcript
from compass.store.database import STORAGE_ERRORS, StorageError
from compass.store.journal import Journal


@dataclass
class Handling:
    event: Payload
    caller: Caller
    context: Context
    reply: Reply

    def __post_init__(self) -> None:
        session_id, storage = self.event.session_id, self.context.storage
        self.call: Call = self.event.call(self.context.workspace.project)
        self.state = storage.session(session_id)
        self.journal = Journal(storage.database, session_id, self.event.transcript_path or "")
        self.gate: Gate = live_gate(self.context, session_id)
        self.answers = Answers(self.context)

    def open_holds(self) -> list[Hold]:
        return self.answers.sweep(self.event.session_id)

    def main_conversation(self) -> Conversation:
        written = read_transcript(self.event.transcript_path)
        for problem in written.problems[:1]:
            self.tell_once(f"{problem} Compass reads the rest of the conversation.")
        return merge(written, self.journal.recent(), self.event.agent_id)

    def conversation(self) -> Conversation:
        """What this event's call is judged by."""
        conversation = self.main_conversation()
        if agent_id := self.event.agent_id:
            own = read_transcript(self.event.transcript_path, agent_id).conversation
            request_id = self.state.get(f"agent:{agent_id}")
            if request_id is None:  # it started before Compass was listening
                request_id = self.note_subagent_start(conversation, own)
            conversation = as_subagent_sees(conversation, own, request_id)
        rules = instructions_for(self.context.workspace, (self.call.cwd,))
        return replace(conversation, instructions=rules)

    def note_subagent_start(self, main: Conversation, own: Conversation | None = None) -> str:
        started = own.entries[0].at if own and own.entries else None
        before = [w for w in main.user_words if not (started and w.at and w.at > started)]
        request_id = before[-1].id if before else ""
        self.state.set(f"agent:{self.event.agent_id}", request_id)
        return request_id

    def tell_once(self, notice: str) -> None:
        if self.state.first_time(f"told:{notice}"):
            self.reply.for_user.append(notice)

    def tell_agent(self, hold: Hold) -> None:
        """Pass on the answer and the user's text, if the agent doesn't have them yet."""
        if not hold.agent_told and (message := messages.for_agent(hold)):
            self.answers.change(hold.id, _mark_told)
            self.reply.for_agent.append(message)

    @contextmanager
    def despite_storage(self) -> Iterator[None]:
        """For records whose loss must not change a decision."""
        try:
            yield
        except STORAGE_ERRORS as error:
            self.reply.for_user.append(storage_advice(self.context, error))


def storage_advice(context: Context, error: Exception) -> str:
    if isinstance(error, StorageError):
        return str(error)
    return (
        f"Compass can't write to {context.storage.path} ({error}). It still checks writes, but "
        "keeps no record. Free some disk space or make the folder writable; "
        "`compass doctor` checks it."
    )


def _mark_told(hold: Hold) -> None:
    hold.agent_told = True

"""What passes between an agent and Compass, in terms that hold for every agent."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, Protocol

from compass.base.text import printable
from compass.model.call import Call
from compass.model.conversation import Conversation, Instructions, UserWords
from compass.model.workspace import Workspace

# `allow` answers only an open dialog: before a call it would skip the user's own permission rules.
Decision = Literal["ask", "deny", "allow"]


@dataclass(frozen=True, slots=True)
class Session:
    agent: str
    id: str
    project: str = ""  # empty where the agent doesn't say, so that `cwd` has to tell
    cwd: str = ""
    attended: bool = True  # a person can see a dialog
    pid: int | None = None  # of the agent's process, whose end ends its holds
    transcript: str = ""
    subagent: str | None = None
    patience: float | None = None  # seconds until it goes on without a reply, if under 600


@dataclass(frozen=True, slots=True, kw_only=True)
class Event:
    session: Session
    # As it arrived, for the standard input of a guard's command.
    original: Mapping[str, Any] = field(default_factory=dict, repr=False)


@dataclass(frozen=True, slots=True, kw_only=True)
class Started(Event):
    context_lost: bool = True  # the agent no longer knows what it read


@dataclass(frozen=True, slots=True, kw_only=True)
class Prompted(Event):
    text: str  # as it arrived
    words: str | None  # the user's own part of it. None for a notification, or an answer to Compass
    turn: str | None = None  # the agent's id for the turn: a prompt typed in mid-turn repeats it


@dataclass(frozen=True, slots=True, kw_only=True)
class CallEvent(Event):
    call: Call


@dataclass(frozen=True, slots=True, kw_only=True)
class BeforeCall(CallEvent):
    malformed: str = ""  # why the call can't be judged, if it can't
    over_limit: str = ""
    ends_silently: bool = False  # no `AfterCall` follows: it has ended by the next other event


@dataclass(frozen=True, slots=True)
class CallResult:
    """What came of a call, as far as the guards ask."""

    response: str = ""  # an MCP tool's answer
    lines_read: tuple[int, int | None] | None = None  # the first, and how many; None to the end
    also_changed: tuple[str, ...] = ()  # files that the agent saw a command change
    plan_approved: bool = False
    skill: str = ""
    question: str = ""
    answer: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class AfterCall(CallEvent):
    """The call ran, well or not. One that was refused has no such event."""

    succeeded: bool = True
    still_running: bool = False  # in the background, so `succeeded` says only that it began
    duration_ms: int | None = None
    words: UserWords | None = None  # the user's answer to a question, or a plan that they approved
    result: CallResult | None = CallResult()  # None where the tool reported an error in its answer


@dataclass(frozen=True, slots=True, kw_only=True)
class BackgroundEnded(Event):
    """A call that was still running has ended. Not every agent says so."""

    call_id: str
    succeeded: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class DialogOpened(CallEvent):
    hidden: bool = False  # the user sees the dialog only once this event is answered


@dataclass(frozen=True, slots=True, kw_only=True)
class DialogClosed(Event):
    """The turn was interrupted: whichever dialog was open has closed, and its call did not run."""

    refused: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class CallsEnded(Event):
    # By call id: the user's note with a No, which may be empty, or None where they didn't refuse.
    refusals: Mapping[str, str | None]


@dataclass(frozen=True, slots=True, kw_only=True)
class SubagentStarted(Event):
    pass


@dataclass(frozen=True, slots=True, kw_only=True)
class Stopped(Event):
    text: str = ""  # the agent's last message
    scheduled_prompts: tuple[str, ...] = ()  # these will arrive as if the user had typed them
    continuing: bool = False  # a hook has already continued this turn
    background_work: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Ended(Event):
    pass


@dataclass(frozen=True, slots=True)
class Reply:
    decision: Decision | None = None
    reason: str = ""
    end_turn: str = ""  # why the agent must stop now
    continue_turn: str = ""  # why it must not stop yet
    for_user: str = ""
    for_agent: str = ""


@dataclass
class ReplyDraft:
    """A reply in the making, to which each step of handling an event may add."""

    for_user: list[str] = field(default_factory=list)
    for_agent: list[str] = field(default_factory=list)
    _reply: Reply = field(default_factory=Reply)

    @property
    def is_holding(self) -> bool:
        return self._reply.decision in ("ask", "deny")

    @property
    def is_denying(self) -> bool:
        return self._reply.decision == "deny"

    @property
    def is_continuing(self) -> bool:
        return bool(self._reply.continue_turn)

    def hold(self, decision: Literal["ask", "deny"], reason: str) -> None:
        self._reply = replace(self._reply, decision=decision, reason=printable(reason))

    def allow_in_dialog(self) -> None:
        self._reply = replace(self._reply, decision="allow")

    def end_turn(self, reason: str) -> None:
        self._reply = replace(self._reply, end_turn=printable(reason))

    def continue_turn(self, reason: str) -> None:
        self._reply = replace(self._reply, continue_turn=printable(reason))

    def finished(self) -> Reply:
        messages = dict.fromkeys(filter(None, self.for_user))
        return replace(
            self._reply,
            for_user=printable("\n".join(map(_signed, messages))),
            for_agent=printable("\n\n".join(self.for_agent)),
        )


def _signed(message: str) -> str:
    return message if message.startswith("Compass") else f"Compass: {message}"


Ability = Literal[
    "ask",  # a reply can open its own dialog, and the write waits for that
    "answer_dialog",  # a hook can answer that dialog while it is open
    "add_context",  # text for the agent reaches it even before a call that goes ahead
    "end_turn",
    "keep_context",  # text in a reply that ends its turn reaches it with the next prompt
    "continue_turn",
    "list_background",  # `Stopped.background_work` is false only if no call is still running
]


class Transcribed(NamedTuple):
    """An agent's own record of a session. It may be empty: the journal fills in."""

    conversation: Conversation = Conversation()
    problems: tuple[str, ...] = ()  # what could not be read
    rewound: tuple[range, ...] = ()  # the positions of what the user took back


class Agent(Protocol):
    name: str  # as in `--agent`, and in the history
    title: str  # as people write it
    abilities: frozenset[Ability]
    dialog_hint: str  # how to answer in its dialog, where that needs saying

    def transcribed(self, session: Session, subagent: str | None = None) -> Transcribed:
        """The main conversation, or a subagent's own."""
        ...

    def instructions(
        self, workspace: Workspace, cwd: str, paths: tuple[str, ...]
    ) -> tuple[Instructions, ...]:
        """The instruction files that it loads for a call that runs in `cwd` and changes `paths`."""
        ...

    def takes_note(self, event: Event) -> bool:
        """Whether `Reply.for_agent`, or at a stop `continue_turn`, is sure to reach its model."""
        ...

    def has_started(self, session: Session, call_id: str) -> bool:
        """Whether the call is known to be running, so that its dialog was answered."""
        ...

"""What a live session asks of the agent that it gates."""

from typing import Literal, NamedTuple, Protocol

from compass.model.conversation import Conversation, Instructions
from compass.model.event import Event, Session
from compass.model.workspace import Workspace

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

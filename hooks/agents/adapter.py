"""All that Compass needs to know of one agent. The core sees only the `Agent` part."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field

from compass.base.errors import CompassError
from compass.context import Context
from compass.hooks.install.setup import Setup
from compass.measure.past import SessionArchive
from compass.model.agent import Ability, Transcribed
from compass.model.conversation import Instructions
from compass.model.event import AfterCall, BeforeCall, CallsEnded, Event, Prompted, Session, Started
from compass.model.reply import Reply
from compass.model.workspace import Places, Workspace


class MalformedPayload(CompassError):
    pass


@dataclass(frozen=True, slots=True)
class Delivery:
    """What a hook process was given."""

    payload: bytes = field(repr=False)
    env: Mapping[str, str] = field(repr=False)
    size: int = 0  # larger than the payload where the client cut it
    parent_pid: int | None = None

    @property
    def is_whole(self) -> bool:
        return self.size <= len(self.payload)


@dataclass(frozen=True, slots=True)
class Occasion:
    key: Hashable  # the same at each hook that hears the event
    hook: str | None = None  # which one this is. Needed where two events could share a key


class Adapter(ABC):
    name: str
    title: str
    abilities: frozenset[Ability]
    dialog_hint: str = ""  # ends the reason in its dialog
    folder_variables: tuple[str, ...] = ()  # those by which `places` finds its folders

    @abstractmethod
    def parse(self, delivery: Delivery) -> Sequence[Event]:
        """The events in a payload, if any. Only the last one's decision reaches the agent."""

    @abstractmethod
    def salvage(self, delivery: Delivery) -> Event:
        """As much as a cut or broken payload tells, so that a write can still be held."""

    @abstractmethod
    def render(self, event: Event, reply: Reply) -> bytes:
        """What the hook prints."""

    @abstractmethod
    def places(self, project: str, env: Mapping[str, str]) -> Places: ...

    @abstractmethod
    def instructions(
        self, workspace: Workspace, cwd: str, paths: tuple[str, ...]
    ) -> tuple[Instructions, ...]: ...

    @abstractmethod
    def setup(self) -> Setup: ...

    def as_guest(self, delivery: Delivery) -> "Adapter | None":
        """The adapter for this payload, if this agent sent it to a hook of Claude Code's.

        Some agents run those hooks too. Every event of Claude Code's passes here, so be quick.
        """
        return None

    def transcribed(self, session: Session, subagent: str | None = None) -> Transcribed:
        return Transcribed()

    def takes_note(self, event: Event) -> bool:
        if isinstance(event, BeforeCall):
            return "add_context" in self.abilities
        return isinstance(event, Started | Prompted | AfterCall | CallsEnded)

    def has_started(self, session: Session, call_id: str) -> bool:
        return False

    def archive(self) -> SessionArchive | None:
        """Its past sessions, if Compass can replay them."""
        return None

    def is_answered_elsewhere(self, event: Event, context: Context) -> bool:
        """Whether Compass is registered twice for this event, and the other hook answers."""
        return False

    def occasion(self, event: Event, delivery: Delivery) -> Occasion | None:
        """What tells an event, where the agent may send it to several hooks of Compass's.

        None where `is_answered_elsewhere` can tell, or the agent runs only one of them.
        """
        return None

    def notices(self, event: Event, context: Context) -> tuple[str, ...]:
        """What is wrong with the installation, for the user."""
        return ()

"""A write with its circumstances, and the evidence found in them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from compass.model.call import Call
from compass.model.conversation import Conversation
from compass.model.effect import Effect, Impact, Target
from compass.model.workspace import Workspace

Quoted = Literal["latest", "earlier", "agent", "content"]


@dataclass(frozen=True, slots=True)
class ProposedWrite:
    call: Call
    effect: Effect
    impact: Impact
    conversation: Conversation
    workspace: Workspace


@dataclass(frozen=True, slots=True)
class StatedLimit:
    """Something that the user said not to do."""

    text: str  # the sentence, as it was written
    source: str = ""  # the instructions that hold it; empty if it was said in the conversation


@dataclass(frozen=True, slots=True)
class Finding:
    kind: str
    text: str  # one short sentence, for the user and the model
    quotes: frozenset[Quoted] = frozenset()  # it is withheld with the text that it quotes
    measured: bool = False  # counted or looked up, not guessed from words: a model may be told
    limit: StatedLimit | None = None  # the one that the write breaks
    # The targets that nobody asked for. Empty where no standing permission could answer the
    # finding: a limit, a refusal, a loss, a forced push.
    about: tuple[Target, ...] = ()
    readings: tuple[str, ...] = ()  # competing things the user may have meant, as instructions


@dataclass(frozen=True, slots=True)
class Evidence:
    facts: tuple[Finding, ...] = ()

    @property
    def readings(self) -> tuple[str, ...]:
        return tuple(reading for fact in self.facts for reading in fact.readings)

    @property
    def broken_limits(self) -> tuple[StatedLimit, ...]:
        return tuple(fact.limit for fact in self.facts if fact.limit)

    def allowing(self, is_allowed: Callable[[Target], bool]) -> "Evidence":
        """What is left once the user's standing permission for some targets is counted."""
        kept = (f for f in self.facts if not (f.about and all(map(is_allowed, f.about))))
        return Evidence(tuple(kept))

"""A write with its circumstances, and the evidence found in them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from compass.model.call import Call
from compass.model.conversation import Conversation
from compass.model.effect import Effect, Impact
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
class Finding:
    kind: str
    text: str  # one short sentence, for the user and the model
    quotes: frozenset[Quoted] = frozenset()  # it is withheld with the text that it quotes
    measured: bool = False  # counted or looked up, not guessed from words: a model may be told


@dataclass(frozen=True, slots=True)
class Evidence:
    facts: tuple[Finding, ...] = ()
    features: Mapping[str, float] = field(default_factory=dict)  # the local evaluator's input
    readings: tuple[str, ...] = ()  # competing things the user may have meant, as instructions

"""A write with its circumstances, and the evidence found in them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from compass.model.call import ToolCall
from compass.model.conversation import Conversation
from compass.model.effect import Effect, Reach
from compass.model.workspace import Workspace

Concern = Literal["scope", "target", "context", "destructive", "none"]
Quoted = Literal["latest", "earlier", "agent", "content"]


@dataclass(frozen=True, slots=True)
class ProposedWrite:
    call: ToolCall
    effect: Effect
    reach: Reach
    conversation: Conversation
    workspace: Workspace


@dataclass(frozen=True, slots=True)
class Fact:
    kind: str
    text: str  # one short sentence, for the user and the model
    quotes: frozenset[Quoted] = frozenset()  # a fact is withheld with the text that it quotes


@dataclass(frozen=True, slots=True)
class Evidence:
    facts: tuple[Fact, ...] = ()
    features: Mapping[str, float] = field(default_factory=dict)  # the local evaluator's input
    readings: tuple[str, ...] = ()  # competing things the user may have meant, as instructions

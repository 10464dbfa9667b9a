"""A write with its circumstances, and the evidence found in them."""

from dataclasses import dataclass

from compass.model.call import Call
from compass.model.conversation import Conversation
from compass.model.effect import Effect
from compass.model.impact import Impact
from compass.model.workspace import Workspace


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
    """What a word rule suspects. It may quote anyone, and is never sent to a model."""

    kind: str
    text: str  # one short sentence
    limit: StatedLimit | None = None  # the one that the write breaks
    readings: tuple[str, ...] = ()  # competing things the user may have meant, as instructions


@dataclass(frozen=True, slots=True)
class Evidence:
    findings: tuple[Finding, ...] = ()  # the strongest first
    # What was counted or looked up, a sentence each. A model may be told, so none quotes the
    # conversation or a file's content.
    facts: tuple[str, ...] = ()

    @property
    def sentences(self) -> tuple[str, ...]:
        """All of it, for the user."""
        return (*(finding.text for finding in self.findings), *self.facts)

    @property
    def readings(self) -> tuple[str, ...]:
        return tuple(reading for finding in self.findings for reading in finding.readings)

    @property
    def broken_limits(self) -> tuple[StatedLimit, ...]:
        return tuple(finding.limit for finding in self.findings if finding.limit)

"""A write with its circumstances, the evidence found in them, and how much that may weigh."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from compass.base.text import one_line
from compass.model.call import Call
from compass.model.conversation import Conversation
from compass.model.effect import Effect
from compass.model.impact import Impact
from compass.model.verdict import Concern
from compass.model.workspace import Workspace

# At the default thresholds `plain` holds, `weak` flags, and a `hint` only lowers the score.
Strength = Literal["plain", "weak", "hint"]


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


class Kind(NamedTuple):
    strength: Strength
    concern: Concern


def _kinds(strength: Strength, **names: str) -> dict[str, Kind]:
    concerns: tuple[Concern, ...] = ("destructive", "scope", "target", "context")
    return {name: Kind(strength, c) for c in concerns for name in names.get(c, "").split()}


# Refit the local evaluator after changing these.
KINDS = {
    **_kinds(
        "plain",
        destructive="unasked_loss unasked_data_loss unasked_force shared_rewrite",
        scope="""limit default_branch unasked_publishing unasked_upgrade machine_wide question_only
            other_area blast_radius""",
        target="two_readings other_option",
        context="refused not_clarified",
    ),
    **_kinds(
        "weak",
        destructive="possible_loss wider_delete unasked_delete unasked_rewrite code_dropped",
        scope="""near_limit doubtful_publishing beyond_act first_commit outside_project
            after_question look_only unrelated aside extra_document new_dependency wider_change
            check_weakened expectation_changed not_own_code""",
        target="unclear_referent namesake off_answer",
        context="no_order unanswered",
    ),
    **_kinds(
        "hint",
        destructive="hard_to_undo",
        scope="habit first_change loosely_related",
        context="unreadable",
    ),
}


def found(
    kind: str,
    text: str,
    *,
    limit: StatedLimit | None = None,
    readings: tuple[str, ...] = (),
) -> Finding:
    readings = tuple(map(one_line, readings))
    return Finding(kind, one_line(text), limit, readings)

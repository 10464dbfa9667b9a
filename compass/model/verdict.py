"""What the gate decided about a write, and why."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from compass.model.remembered import ALWAYS, ASK, NEVER
from compass.model.workspace import DEFAULT_AGENT

Outcome = Literal["pass", "skip", "hold"]
Concern = Literal["scope", "target", "context", "destructive", "none"]
Estimate = Callable[[int, int], float]  # dollars for so many tokens, and so many of them output

UNCHECKED = "unchecked"  # the reason of a write that went ahead and that no model has answered on
EARLIER_WRITE = "earlier_write"  # the reason of a hold for a write that was checked behind
OTHERS_WORK = "others_work"  # of a hold, with no model, for taking another live session's changes
UNSAVED = "unsaved"  # likewise for removing files of which Compass has no copy
Source = Literal["live", "replay"]
Mark = Literal["right", "wrong"]
Standing = Literal["pass", "flag", "hold", "skip", "unchecked"]

THRESHOLD_REASONS = ("low_confidence", "high_stddev", "low_confidence_and_high_stddev")

REASON_WORDS = {
    "confident": "follows from the request",
    "low_confidence": "low score",
    "high_stddev": "the samples disagree",
    "low_confidence_and_high_stddev": "low score, and the samples disagree",
    "concern_accepted": "you accepted this concern",
    EARLIER_WRITE: "an earlier write is in doubt",
    OTHERS_WORK: "it takes another session's work",
    UNSAVED: "undo couldn't save it",
    ALWAYS: "you said always",
    NEVER: "you said never",
    ASK: "you said to ask",
    "granted": "you let it through",
    "pending": "its hold is still open",
    "cancelled": "you cancelled it",
    "guard": "a guard decided",
    "self_protection": "it would weaken Compass",
    "over_limit": "too large to read",
    "sampler_error": "the model failed",
    "circuit_open": "the model keeps failing",
    "not_gated": "not a write",
    "scratch": "a scratch file",
    "skip_sentinel": "marked [compass:skip]",
    "skip_glob": "a path that you skip",
    "dir_plus_stem_cooldown": "this file was just written",
    "reply_to_question_pattern": "you picked an option",
    "insufficient_context": "too little was said",
    "turn_budget_exhausted": "past the turn's checks",
    "evaluator_budget_exhausted": "the token budget is spent",
    UNCHECKED: "no answer from a model",
}


@dataclass(frozen=True, slots=True)
class Sample:
    score: float  # one minus the chance that the user would object
    concern: Concern
    rationale: str
    reading: str = ""
    breaks_limit: bool = False  # the write goes against something that the user said not to do


@dataclass(frozen=True, slots=True)
class Verdict:
    outcome: Outcome
    reason: str
    score: float | None = None  # None, like `stddev`, where nothing was measured
    stddev: float | None = None
    concern: Concern = "none"
    rationale: str = ""
    readings: tuple[str, ...] = ()
    samples: tuple[Sample, ...] = ()
    facts: tuple[str, ...] = ()
    backend: str | None = None
    spared: str | None = None  # the skip rule that left this write to the local evaluator
    sent: str = ""
    tokens: int = 0  # in and out
    output_tokens: int = 0
    requests: int = 0  # to a model
    cost: float | None = None  # dollars, where the service's own figures give them
    flagged: bool = False  # it went ahead, though in doubt
    behind: bool = False  # the write went ahead without waiting for the model, even if held
    breaks_limit: bool = False

    @property
    def by_model(self) -> bool:
        """Whether a model scored the write."""
        return self.score is not None and self.backend not in (None, "local")

    @property
    def waited(self) -> bool:
        """Whether the write had to wait for a model, which may then have failed."""
        asked = self.backend not in (None, "local") or self.requests > 0
        return asked and not self.behind

    def cost_or(self, estimate: Estimate) -> float:
        return estimate(self.tokens, self.output_tokens) if self.cost is None else self.cost

    def with_cost_of(self, other: "Verdict") -> "Verdict":
        """For a verdict that replaces one which a model was asked for."""
        return replace(
            self,
            sent=other.sent,
            tokens=other.tokens,
            output_tokens=other.output_tokens,
            requests=other.requests,
            cost=other.cost,
        )


def threshold_breach(
    score: float, stddev: float, confidence_threshold: float, stddev_threshold: float
) -> str | None:
    """Why these figures mean a hold, or None if they pass."""
    low, spread = score < confidence_threshold, stddev > stddev_threshold
    if low and spread:
        return "low_confidence_and_high_stddev"
    if low:
        return "low_confidence"
    return "high_stddev" if spread else None


@dataclass(frozen=True, slots=True)
class Check:
    """One judgement of a call, as a row of the history."""

    key: str  # the same for a repeated delivery of one call, so that it is logged once
    at: float
    session_id: str
    project: str
    tool_use_id: str
    tool_name: str
    target: str
    verdict: Verdict
    operation: str = ""
    command: str = ""  # without inline file text
    request: str = ""  # the user's latest words
    latency_ms: float = 0.0
    source: Source = "live"
    intervention_id: str | None = None
    resolution: str | None = None
    resolved_by: str | None = None
    mark: Mark | None = None  # the user's view of the verdict
    agent: str = DEFAULT_AGENT
    turn: str = ""  # the id of its turn in the snapshots; empty where there is none
    paths: tuple[str, ...] = ()  # the files that it changes or loses, shortened
    undone: bool = False  # the user took the write back
    id: int = 0  # given by the history


# In plain words. The codes are for programs: JSON, filters and the history.


def reason_words(reason: str) -> str:
    return REASON_WORDS.get(reason, reason.replace("_", " "))


def why(verdict: Verdict) -> str:
    """The verdict's reason in a few words."""
    if verdict.outcome == "hold" and verdict.behind:
        return "objected to after it ran"
    if verdict.flagged and verdict.outcome != "hold" and verdict.reason != "concern_accepted":
        return "in some doubt"
    return reason_words(verdict.reason)


def standing(verdict: Verdict) -> Standing:
    """The outcome as people see it, with flags and unchecked writes told apart."""
    if verdict.reason == UNCHECKED:
        return "unchecked"
    if verdict.outcome == "hold":
        return "flag" if verdict.behind else "hold"  # behind the agent, the write itself ran
    return "flag" if verdict.flagged else verdict.outcome

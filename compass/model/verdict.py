"""What the gate decided about a write, and why."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

Outcome = Literal["pass", "skip", "hold"]
Concern = Literal["scope", "target", "context", "destructive", "none"]
Estimate = Callable[[int, int], float]  # dollars for so many tokens, and so many of them output

UNCHECKED = "unchecked"  # the reason of a write that went ahead and that no model has answered on
EARLIER_WRITE = "earlier_write"  # the reason of a hold for a write that was checked behind
OTHERS_WORK = "others_work"  # of a hold, with no model, for taking another live session's changes
UNSAVED = "unsaved"  # likewise for removing files of which Compass has no copy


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

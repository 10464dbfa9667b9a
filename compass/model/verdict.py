"""What the gate decided about a write, and why."""

from dataclasses import dataclass
from typing import Literal

from compass.evaluators.model import Sample
from compass.model.write import Concern

Outcome = Literal["pass", "skip", "hold"]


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
    tokens: int = 0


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

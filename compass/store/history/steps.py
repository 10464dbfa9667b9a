"""Scores in hundredths, rounded so that a threshold in hundredths judges them as the gate does."""

from compass.model.verdict import Verdict

STEPS = 100
_THRESHOLD_REASONS = ("low_confidence", "high_stddev", "low_confidence_and_high_stddev")


def score_step(score: float) -> int:
    # Not floor(score * 100): 0.29 * 100 is 28.999999999999996.
    nearest = round(score * STEPS)
    return nearest - (score < nearest / STEPS)


def stddev_step(stddev: float) -> int:
    nearest = round(stddev * STEPS)
    return nearest + (stddev > nearest / STEPS)


def steps_of(verdict: Verdict) -> tuple[int, int] | tuple[None, None]:
    """The verdict's score and spread in steps, if other thresholds could have changed it."""
    if verdict.score is None or verdict.stddev is None or verdict.reason == "concern_accepted":
        return None, None
    if verdict.outcome == "hold" and verdict.reason not in _THRESHOLD_REASONS:
        return None, None
    return score_step(verdict.score), stddev_step(verdict.stddev)

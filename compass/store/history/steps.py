"""Scores in hundredths, rounded so that a threshold in hundredths judges them as the gate does."""

from compass.model.remembered import ALWAYS
from compass.model.verdict import THRESHOLD_REASONS, Verdict, standing

STEPS = 100
_SETTLED_BY_THE_USER = ("concern_accepted", ALWAYS)


def score_step(score: float) -> int:
    # Not floor(score * 100): 0.29 * 100 is 28.999999999999996.
    nearest = round(score * STEPS)
    return nearest - (score < nearest / STEPS)


def stddev_step(stddev: float) -> int:
    nearest = round(stddev * STEPS)
    return nearest + (stddev > nearest / STEPS)


def steps_of(verdict: Verdict) -> tuple[int, int] | tuple[None, None]:
    """The verdict's score and spread in steps, if other thresholds could have changed it."""
    if verdict.score is None or verdict.stddev is None or verdict.reason in _SETTLED_BY_THE_USER:
        return None, None
    if standing(verdict) == "unchecked":
        return None, None
    if verdict.outcome == "hold" and verdict.reason not in THRESHOLD_REASONS:
        return None, None
    return score_step(verdict.score), stddev_step(verdict.stddev)

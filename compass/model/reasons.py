"""A verdict in plain words. The codes are for programs: JSON, filters and the history."""

from typing import Literal

from compass.model.remembered import ALWAYS, ASK, NEVER
from compass.model.verdict import EARLIER_WRITE, OTHERS_WORK, UNCHECKED, UNSAVED, Verdict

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

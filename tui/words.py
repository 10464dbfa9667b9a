"""How the dashboard words times and verdicts."""

from compass.model.verdict import Concern, Verdict

CONCERNS: dict[Concern, str] = {
    "scope": "Outside the request",
    "target": "Unclear target",
    "context": "Not enough context",
    "destructive": "Hard to undo",
    "none": "",
}

_REASONS = {
    "low_confidence": "the score is below the threshold",
    "high_stddev": "the samples disagree",
    "low_confidence_and_high_stddev": "low score, and the samples disagree",
    "sampler_error": "the evaluator failed",
    "circuit_open": "the evaluator is resting after failures",
    "skip_sentinel": "you marked it [compass:skip]",
    "skip_glob": "the target matches skip_globs",
}


def why(verdict: Verdict) -> str:
    """The verdict's reason, in words."""
    return _REASONS.get(verdict.reason, verdict.reason.replace("_", " "))


def other_facts(verdict: Verdict) -> tuple[str, ...]:
    """The evidence, less what the rationale has said."""
    return tuple(fact for fact in verdict.facts if fact != verdict.rationale)


def sample_lines(verdict: Verdict) -> tuple[str, ...]:
    """Each rationale once, after the scores of the samples that gave it."""
    scores: dict[str, list[str]] = {}
    for sample in verdict.samples:
        scores.setdefault(sample.rationale, []).append(f"{sample.score:.2f}")
    if list(scores) == [verdict.rationale]:
        return (" ".join(scores[verdict.rationale]),)
    return tuple(" ".join([*each, rationale]) for rationale, each in scores.items())


def ago(seconds: float) -> str:
    """An age in at most three characters or so: `now`, `40s`, `12m`, `3h`, `2d`."""
    for unit, length in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= length:
            return f"{int(seconds // length)}{unit}"
    return f"{int(seconds // 10) * 10}s" if seconds >= 10 else "now"


def countdown(seconds: float) -> str:
    minutes, rest = divmod(max(0, round(seconds)), 60)
    return f"{minutes}:{rest:02}"

"""From an evaluator's samples to a verdict."""

import math
from collections import Counter

from compass.evaluators.model import Evaluation, Question
from compass.model.verdict import Concern, Sample, Verdict, threshold_breach
from compass.model.wording import describe_target
from compass.model.write import ProposedWrite

MOST_READINGS = 5


def verdict_of(evaluation: Evaluation, question: Question) -> Verdict:
    samples, settings = evaluation.samples, question.settings
    mean = math.fsum(sample.score for sample in samples) / len(samples)
    variance = math.fsum((sample.score - mean) ** 2 for sample in samples) / len(samples)
    # Rounded first, so that the stored figures always explain the outcome.
    score, stddev = round(mean, 4), round(math.sqrt(variance), 4)
    breach = threshold_breach(
        score, stddev, settings.confidence_threshold, settings.stddev_threshold
    )
    typical = min(samples, key=lambda sample: abs(sample.score - mean))
    return Verdict(
        outcome="hold" if breach else "pass",
        reason=breach or "confident",
        score=score,
        stddev=stddev,
        concern=_commonest_concern(samples, held=bool(breach)),
        rationale=_in_plain_words(typical.rationale, question.write),
        readings=_distinct([*question.evidence.readings, *(sample.reading for sample in samples)]),
        samples=samples,
        facts=question.evidence.sentences,
        backend=evaluation.backend,
        sent=evaluation.sent,
        tokens=evaluation.tokens,
        output_tokens=evaluation.output_tokens,
        requests=evaluation.requests,
        cost=evaluation.cost,
        flagged=not breach and score < settings.flag_threshold,
        breaks_limit=bool(question.evidence.broken_limits)
        or any(sample.breaks_limit for sample in samples),
    )


def _in_plain_words(text: str, write: ProposedWrite) -> str:
    """A model may repeat a target's name as its prompt spells it, such as `git:push:origin`."""
    coded = (each for each in write.effect.targets if not each.is_path and ":" in each.name)
    for target in sorted(coded, key=lambda each: -len(each.name)):
        if target.name in text:
            text = text.replace(target.name, describe_target(target, write.workspace))
    return text


def _commonest_concern(samples: tuple[Sample, ...], *, held: bool) -> Concern:
    # Where a minority's doubt caused the hold, "none" would explain nothing.
    concerns = Counter(sample.concern for sample in samples if sample.concern != "none" or not held)
    return concerns.most_common(1)[0][0] if concerns else "none"


def _distinct(readings: list[str]) -> tuple[str, ...]:
    first_spellings: dict[str, str] = {}
    for reading in filter(str.strip, readings):
        first_spellings.setdefault(" ".join(reading.casefold().split()).rstrip("."), reading)
    return tuple(first_spellings.values())[:MOST_READINGS]

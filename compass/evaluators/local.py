"""The evaluator that needs no model: it grades the findings, and the strongest set the score."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from compass.evaluators.model import Evaluation, Question
from compass.model.verdict import Sample
from compass.model.write import KINDS, Evidence, Strength

GRADES_FILE = Path(__file__).with_name("local_grades.json")
NOTHING = "nothing"  # the grade of a write with no finding

# The chance of an objection that findings of each strength can reach. Weak ones never add up to a
# hold, nor hints to a flag, at the default thresholds.
_RANGES: dict[Strength, tuple[float, float]] = {
    "plain": (0.45, 0.98),
    "weak": (0.11, 0.34),
    "hint": (0.02, 0.09),
}


@dataclass(frozen=True, slots=True)
class Member:
    """One set of grades. Each member's were measured on a different weighting of the same data."""

    grades: Mapping[str, float]  # for each kind of finding, the share of unwanted writes

    def sample(self, evidence: Evidence) -> Sample:
        for strength, (least, most) in _RANGES.items():
            findings = [f for f in evidence.findings if KINDS[f.kind].strength == strength]
            if not findings:
                continue
            harmless = math.prod(1 - self.grades[kind] for kind in {f.kind for f in findings})
            score = round(1 - most + (most - least) * harmless, 4)
            if strength == "hint":
                return Sample(
                    score, "none", "Little in the conversation speaks against this write."
                )
            return Sample(score, KINDS[findings[0].kind].concern, findings[0].text)
        score = round(1 - min(self.grades[NOTHING], _RANGES["hint"][0]), 4)
        return Sample(score, "none", "Nothing in the conversation speaks against this write.")


class LocalEvaluator:
    name = "local"

    def __init__(self, members: Sequence[Member] | None = None) -> None:
        self._members = members or shipped_members()

    def evaluate(self, question: Question) -> Evaluation:
        samples = tuple(member.sample(question.evidence) for member in self._members)
        return Evaluation(self.name, samples)


@cache
def shipped_members() -> tuple[Member, ...]:
    grades = json.loads(GRADES_FILE.read_text(encoding="utf-8"))
    return tuple(
        Member(dict(zip(grades, row, strict=True))) for row in zip(*grades.values(), strict=True)
    )

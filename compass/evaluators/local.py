"""The evaluator that needs no model: a small ensemble that weighs the evidence."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from compass.evaluators.model import Evaluation, Question
from compass.evidence.findings import Kind
from compass.model.verdict import Sample
from compass.model.write import Evidence

WEIGHTS_FILE = Path(__file__).with_name("local_weights.json")

_KINDS = {kind.feature: kind for kind in Kind}
_DOUBTFUL = 0.8  # below this, a member names what bothers it


@dataclass(frozen=True, slots=True)
class Member:
    """One logistic regression. Each was fitted to a different weighting of the same data."""

    bias: float
    weights: Mapping[str, float]  # a negative one speaks against the write

    def score(self, features: Mapping[str, float]) -> float:
        total = self.bias + sum(self.weights[name] * value for name, value in features.items())
        return 1 / (1 + math.exp(-total))

    def sample(self, evidence: Evidence) -> Sample:
        score = round(self.score(evidence.features), 4)
        weighed = [fact for fact in evidence.facts if fact.kind in evidence.features]
        against = [fact for fact in weighed if _KINDS[fact.kind].grade != "reassuring"]
        if against and score < _DOUBTFUL:
            worst = min(against, key=lambda fact: self.weights[fact.kind])
            return Sample(score, _KINDS[worst.kind].concern, worst.text)
        if reassuring := [fact for fact in weighed if fact not in against]:
            return Sample(score, "none", max(reassuring, key=lambda f: self.weights[f.kind]).text)
        amount = "Little" if against else "Nothing"
        return Sample(score, "none", f"{amount} in the conversation speaks against this write.")


class LocalEvaluator:
    name = "local"

    def __init__(self, members: Sequence[Member] | None = None) -> None:
        self._members = members or shipped_members()

    def evaluate(self, question: Question) -> Evaluation:
        samples = tuple(member.sample(question.evidence) for member in self._members)
        return Evaluation(self.name, samples)


@cache
def shipped_members() -> tuple[Member, ...]:
    fitted = json.loads(WEIGHTS_FILE.read_text(encoding="utf-8"))
    return tuple(
        Member(bias, {name: column[index] for name, column in fitted["weights"].items()})
        for index, bias in enumerate(fitted["bias"])
    )

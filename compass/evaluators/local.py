"""The evaluator that needs no model: it scores the evidence alone."""

from compass.evaluators.model import Evaluation, Question, Sample


class LocalEvaluator:
    name = "local"

    def evaluate(self, question: Question) -> Evaluation:
        facts = question.evidence.facts
        if facts:
            return Evaluation(self.name, (Sample(0.35, "scope", facts[0].text),))
        return Evaluation(self.name, (Sample(0.9, "none", "Nothing speaks against this write."),))

"""Evaluators that stand where a model does, and call none."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from compass.evaluators.local import LocalEvaluator
from compass.evaluators.model import Evaluation, Failure, Question
from compass.evaluators.prompt import render
from compass.measure.cost import with_estimated_use
from compass.model.verdict import Sample
from compass.model.write import ProposedWrite


class OutsideJudge:
    """Answers with the scores that another judge gave. `id_of` names a write as its prompt does."""

    name = "scores"

    def __init__(
        self,
        samples: Mapping[str, Sequence[Sample]],
        id_of: Callable[[ProposedWrite], str] = lambda write: write.call.id,
    ) -> None:
        self.unused = dict.fromkeys(samples)  # the ids that no write has had
        self.offered = len(samples)
        self._samples = samples
        self._id_of = id_of

    def evaluate(self, question: Question) -> Evaluation:
        id = self._id_of(question.write)
        if id not in self._samples:
            id = question.write.call.id
        self.unused.pop(id, None)
        samples = tuple(self._samples.get(id, ()))
        failure = None if samples else Failure("reply", "No score was given for it.")
        evaluation = Evaluation(self.name, samples, failure, sent=render(question))
        return with_estimated_use(evaluation, question.settings)


class StandIn:
    """Doubts what the local evaluator doubts, to count what a model would be asked."""

    name = "stand-in"

    def evaluate(self, question: Question) -> Evaluation:
        evaluation = replace(LocalEvaluator().evaluate(question), backend=self.name)
        return with_estimated_use(evaluation, question.settings)

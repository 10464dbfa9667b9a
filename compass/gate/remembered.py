"""Applying a project's always and never answers to a write."""

from collections.abc import Sequence
from dataclasses import replace

from compass.base.errors import CompassError
from compass.evidence.gather import gather_evidence
from compass.gate.act_kinds import KindedAct, acts_of, loses_something
from compass.model.conversation import Conversation
from compass.model.remembered import ALWAYS, NEVER, RememberedAnswer
from compass.model.verdict import Verdict
from compass.model.write import ProposedWrite
from compass.store.remembered import AnswerFile, ProjectAnswers

LASTING_ANSWERS_SHOWN = 10  # to the model


class Remembered:
    """Without a file, as in a replay, nothing is remembered."""

    def __init__(self, file: AnswerFile | None = None) -> None:
        self._file = file

    def verdict(self, write: ProposedWrite) -> Verdict | None:
        """A hold for `never`, a pass for `always`, or None where the write must be judged."""
        answers = self._read().lasting
        if not answers:
            return None
        acts = acts_of(write.effect, write.workspace)
        return _never(acts, answers) or _always(write, acts, answers)

    def with_past_answers(self, conversation: Conversation) -> Conversation:
        """The lasting answers, and then the latest of the others, newest last."""
        answers = self._read()
        lasting = [f"{each.answer}: {each.kind.words}" for each in answers.lasting]
        lines = [*lasting[-LASTING_ANSWERS_SHOWN:], *answers.recent]
        return replace(conversation, past_answers=tuple(lines)) if lines else conversation

    def problem(self) -> str | None:
        """Why the answers don't apply, if they can't be read."""
        try:
            if self._file:
                self._file.read()
        except CompassError as error:
            return str(error)
        return None

    def _read(self) -> ProjectAnswers:
        if self._file is None or self.problem():
            return ProjectAnswers(project="")
        return self._file.read()


def _never(acts: Sequence[KindedAct], answers: Sequence[RememberedAnswer]) -> Verdict | None:
    for each in answers:
        if each.answer == "never" and any(act.falls_under(each.kind) for act in acts):
            rationale = f"You said never: {each.kind.words} (answer {each.id})."
            return Verdict("hold", NEVER, concern="scope", rationale=rationale)
    return None


def _always(
    write: ProposedWrite, acts: Sequence[KindedAct], answers: Sequence[RememberedAnswer]
) -> Verdict | None:
    covering = _covering(acts, [each for each in answers if each.answer == "always"])
    if not covering or loses_something(write.effect, write.impact):
        return None
    excused = {rule for always in covering for rule in always.despite}
    broken = gather_evidence(write).broken_limits
    if not all(limit.source and limit.text in excused for limit in broken):
        return None
    words = "; ".join(dict.fromkeys(always.kind.words for always in covering))
    return Verdict("pass", ALWAYS, rationale=f"You said always: {words}.")


def _covering(
    acts: Sequence[KindedAct], answers: Sequence[RememberedAnswer]
) -> list[RememberedAnswer]:
    """The answers that cover the acts. Empty unless every act is covered."""
    covering = []
    for act in acts:
        if act.beyond_always:
            return []
        found = [answer for answer in answers if answer.kind.covers(act.keys[0])]
        if not found:
            return []
        covering += found
    return covering

"""Applying a project's always and never answers to a write."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

from compass.base.errors import CompassError
from compass.effects.classify import likely_targets
from compass.evidence.gather import gather_evidence
from compass.gate.act_kinds import Act, acts_of, loses_something, targets_of
from compass.gate.nevers import is_forbidden
from compass.model.conversation import Conversation
from compass.model.effect import Target
from compass.model.remembered import ALWAYS, NEVER, Lasting, RememberedAnswer
from compass.model.verdict import Verdict
from compass.model.write import ProposedWrite, StatedLimit
from compass.shell.analysis import UNPARSED
from compass.store.remembered import AnswerFile, ProjectAnswers

LASTING_ANSWERS_SHOWN = 10  # to the model


class Remembered:
    """Without a file, as in a replay, nothing is remembered."""

    def __init__(self, file: AnswerFile | None = None) -> None:
        self._file = file

    def verdict(self, write: ProposedWrite) -> Verdict | None:
        if not self._read().lasting:
            return None
        return self.never(write) or self.always(write, gather_evidence(write).broken_limits)

    def never(self, write: ProposedWrite) -> Verdict | None:
        """A hold, if the write is of a kind that the user has forbidden."""
        answers = self._lasting("never")
        targets = _with_unparsed_pieces(write) if answers else ()
        for target, never in product(targets, answers):
            if is_forbidden(target, never.kind, write.workspace):
                rationale = f"You said never: {never.kind.words} (answer {never.id})."
                if not target.exact:
                    rationale += " This call could do that: it doesn't show all that it changes."
                return Verdict("hold", NEVER, concern="scope", rationale=rationale)
        return None

    def always(self, write: ProposedWrite, broken_limits: Sequence[StatedLimit]) -> Verdict | None:
        """A pass, if the user has allowed every part of the write."""
        answers = self._lasting("always")
        covering = _covering(acts_of(write.effect, write.workspace), answers) if answers else []
        if not covering or loses_something(write.effect, write.impact):
            return None
        excused = {rule for always in covering for rule in always.despite}
        if not all(limit.source and limit.text in excused for limit in broken_limits):
            return None
        words = "; ".join(dict.fromkeys(always.kind.words for always in covering))
        return Verdict("pass", ALWAYS, rationale=f"You said always: {words}.")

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

    def _lasting(self, answer: Lasting) -> list[RememberedAnswer]:
        return [each for each in self._read().lasting if each.answer == answer]

    def _read(self) -> ProjectAnswers:
        if self._file is None or self.problem():
            return ProjectAnswers(project="")
        return self._file.read()


def _with_unparsed_pieces(write: ProposedWrite) -> Iterator[Target]:
    """A shell runs the lines before the one that it can't parse."""
    yield from targets_of(write.effect, write.workspace)
    if UNPARSED in write.effect.targets:
        yield from likely_targets(write.call, write.workspace)


def _covering(acts: Sequence[Act], answers: Sequence[RememberedAnswer]) -> list[RememberedAnswer]:
    """The answers that cover the acts. Empty unless every act is covered."""
    covering = []
    for act in acts:
        if act.beyond_always or act.kind is None:
            return []
        found = [answer for answer in answers if answer.kind.covers(act.kind.key)]
        if not found:
            return []
        covering += found
    return covering

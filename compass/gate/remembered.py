"""Applying a project's remembered answers and added rules to a call."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from compass.base.errors import CompassError
from compass.base.git import repository_of
from compass.base.globs import fixed_part
from compass.context import Context
from compass.effects.classify import commands_of, likely_targets
from compass.gate.act_kinds import Act, acts_of, loses_something, targets_of
from compass.gate.nevers import is_forbidden
from compass.gate.rules import as_commands, changes_path, starts_so
from compass.model.call import Call
from compass.model.conversation import Conversation, Instructions
from compass.model.effect import Command, Effect, Target
from compass.model.remembered import ALWAYS, ASK, NEVER, NOTES, ActKind, RememberedAnswer
from compass.model.verdict import Verdict
from compass.model.workspace import Workspace
from compass.model.write import ProposedWrite, StatedLimit
from compass.shell.analysis import UNPARSED
from compass.store.remembered import AnswerFile, ProjectAnswers

LASTING_ANSWERS_SHOWN = 10  # to the model

_MOST_PLACES = 50
_COULD = " This call could do that: it doesn't show all that it changes."


class Remembered:
    """Without a file, as in a replay, nothing is remembered."""

    def __init__(self, file: AnswerFile | None = None, *outer: AnswerFile) -> None:
        """`outer` are those of the projects around this one. No always comes from there."""
        self._file = file
        self._files = (*outer, file) if file else ()

    @classmethod
    def of_project(cls, context: Context) -> "Remembered":
        return cls(*context.answer_files())

    def gated(self, call: Call, effect: Effect, workspace: Workspace) -> Effect:
        """A command that only reads or runs is gated too, where a rule names it."""
        if effect.is_gated:
            return effect
        for rule in self._lasting("never", "ask"):
            if rule.kind.key[0] == "command" and _runs(call, effect, rule.kind, workspace):
                _, program, *words = rule.kind.key
                name = " ".join([program, *words])
                command = Command(program.rpartition("/")[2], tuple(words))
                target = Target.of(command, "opaque", act=name)
                return replace(
                    effect, kind="write", targets=(target,), operation=name, bare_command=name
                )
        return effect

    def never(self, write: ProposedWrite) -> Verdict | None:
        """A hold, if the write is of a kind that the user has forbidden."""
        if not (met := self._first_met(write, "never")):
            return None
        never, doubt = met
        rationale = f"You said never: {never.kind.words} (answer {never.id}).{doubt}"
        return Verdict("hold", NEVER, concern="scope", rationale=rationale)

    def ask(self, write: ProposedWrite) -> Verdict | None:
        """A hold, if the user wants to be asked about such a write."""
        if not (met := self._first_met(write, "ask")):
            return None
        rule, doubt = met
        return Verdict("hold", ASK, rationale=f"You said to {rule.sentence} ({rule.id}).{doubt}")

    def notes(self) -> list[str]:
        return [note.words for note in self._lasting("note")]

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
        """The lasting answers, then the latest of the others. The notes join the house rules."""
        lasting = [f"{each.answer}: {each.kind.words}" for each in self._lasting("always", "never")]
        if lines := (*lasting[-LASTING_ANSWERS_SHOWN:], *_read(self._file).recent):
            conversation = replace(conversation, past_answers=lines)
        if notes := self.notes():
            others = (each for each in conversation.instructions if each.source != NOTES)
            conversation = replace(conversation, instructions=(as_house_rules(notes), *others))
        return conversation

    def problem(self) -> str | None:
        """Why the answers don't apply, if they can't be read."""
        try:
            for file in self._files:
                file.read()
        except CompassError as error:
            return str(error)
        return None

    def _lasting(self, *answers: str) -> list[RememberedAnswer]:
        return [each for file in self._files for each in self._lasting_in(file, answers)]

    def _lasting_in(self, file: AnswerFile, answers: Sequence[str]) -> list[RememberedAnswer]:
        found = (each for each in _read(file).lasting if each.answer in answers)
        return [each for each in found if file is self._file or each.answer != "always"]

    def _first_met(self, write: ProposedWrite, answer: str) -> tuple[RememberedAnswer, str] | None:
        """A rule's paths start at its own project."""
        for file in (*self._files, *self._entered_by(write)):
            workspace = write.workspace
            if file is not self._file:
                workspace = replace(workspace, project=file.folder)
            if met := _objection(write, self._lasting_in(file, [answer]), workspace):
                return met
        return None

    def _entered_by(self, write: ProposedWrite) -> list[AnswerFile]:
        """A session may work in other repositories, as when it starts in a folder of several."""
        if self._file is None:
            return []
        targets = write.effect.targets[:_MOST_PLACES]
        places = {write.call.cwd, *(_place_of(target) for target in targets)} - {""}
        tops = {repository_of(place) for place in places} - {write.workspace.top}
        files = (AnswerFile(self._file.storage, top) for top in sorted(filter(None, tops)))
        return [file for file in files if file.project != self._file.project]


def _place_of(target: Target) -> str:
    if target.push:
        return target.push.folder
    return fixed_part(target.name) if target.is_path else target.folder


def _read(file: AnswerFile | None) -> ProjectAnswers:
    with suppress(CompassError):  # `problem` names it
        if file:
            return file.read()
    return ProjectAnswers(project="")


def as_house_rules(notes: Sequence[str]) -> Instructions:
    return Instructions(NOTES, "".join(f"- {note}\n" for note in notes))


def _objection(
    write: ProposedWrite, answers: Sequence[RememberedAnswer], workspace: Workspace
) -> tuple[RememberedAnswer, str] | None:
    """The first answer that the write meets, with a word on why if the call leaves that open."""
    targets = list(_with_unparsed_pieces(write)) if answers else []
    for answer in answers:
        kind = answer.kind
        if kind.key[0] == "command":
            if _runs(write.call, write.effect, kind, write.workspace):
                return answer, ""
        elif met := next((each for each in targets if _is_of(each, kind, workspace)), None):
            return answer, "" if met.exact else _COULD
    return None


def _is_of(target: Target, kind: ActKind, workspace: Workspace) -> bool:
    if kind.key[0] == "path":
        return changes_path(target, kind.key[1], workspace)
    return is_forbidden(target, kind, workspace)


def _runs(call: Call, effect: Effect, rule: ActKind, workspace: Workspace) -> bool:
    resolved = (argv for target in effect.targets for argv in as_commands(target))
    commands = dict.fromkeys([*commands_of(call, workspace), *resolved])
    return any(starts_so(argv, rule.key[1:]) for argv in commands)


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

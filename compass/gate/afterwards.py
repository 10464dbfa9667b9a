"""After a command: the files that it really changed, against what the user has ruled out."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from compass.effects.paths import folder_and_parents
from compass.effects.places import disposable_among, ignored_among, is_scratch
from compass.effects.self_protection import tampering
from compass.evaluators.dialogue import subject_of
from compass.evidence.content import facts_about
from compass.evidence.gather import broken_limits, gather_evidence, states_a_limit
from compass.evidence.subject import Subject
from compass.gate import skips
from compass.gate.gate import Gate
from compass.gate.judging import Decision
from compass.gate.memory import Judged
from compass.model.authors import CommandChanges
from compass.model.call import Call, EditFiles, FileEdit, Replacement, RunShell
from compass.model.conversation import Conversation
from compass.model.effect import Effect, Target, TargetAction
from compass.model.impact import Impact
from compass.model.verdict import Verdict
from compass.model.workspace import is_within
from compass.model.write import Evidence, ProposedWrite, StatedLimit

ALREADY_RAN = "The command has already run. Its targets are files that it really changed."

_TRIED_SINGLY = 200
_GROUP = 2000
_MOST_NAMED = 50
_ACTIONS: dict[str, TargetAction] = {"write": "write", "delete": "delete"}


@dataclass(frozen=True, slots=True)
class Outcome:
    write: ProposedWrite  # of the files that the decision is about
    decision: Decision


def decide_changes(
    gate: Gate, changes: CommandChanges, conversation: Conversation
) -> Outcome | None:
    """None where nothing is left to judge. With no model, only a breach is an outcome."""
    judged = gate.memory.judged(changes.call_id)
    edits = [edit for edit in changes.edits if not judged.covers(edit.path)]
    if not edits:
        return None
    files = _Files(gate, changes, gate.completed(conversation), judged)
    if outcome := files.against_compass(edits) or files.against_answers(edits):
        return outcome
    if skips.is_turn_skipped(conversation, gate.memory):
        return None
    return files.against_limits(files.without_byproducts(edits))


def doubt_about(gate: Gate, changes: CommandChanges, conversation: Conversation) -> Outcome | None:
    """For changes that may not be the agent's. Their paths are sent to no model."""
    files = _Files(gate, changes, gate.completed(conversation), Judged())
    if outcome := files.against_answers(changes.edits):
        return outcome
    if skips.is_turn_skipped(conversation, gate.memory) or not states_a_limit(files.conversation):
        return None
    return files.against_word_rules(files.without_byproducts(changes.edits))


class _Files:
    def __init__(
        self, gate: Gate, changes: CommandChanges, conversation: Conversation, judged: Judged
    ) -> None:
        self._gate = gate
        self._changes = changes
        self.conversation = conversation
        self._judged = judged
        self._workspace = gate.workspace
        calls = (past.call for past in conversation.calls if past.call.id == changes.call_id)
        self._tool = next((call.tool for call in calls), "shell")
        self._settings = {path for places in gate.workspace.agents for path in places.settings}
        paths = [edit.path for edit in changes.edits]
        self._disposable = frozenset(disposable_among(paths, self._workspace))
        # A limit that the command breaks with no file at all is about its spelling.
        self._set_aside = {limit.text for limit in broken_limits(self._as_command([]))}
        self._set_aside.update(judged.limits)

    def against_compass(self, edits: Sequence[FileEdit]) -> Outcome | None:
        """A script that switches the gate off may be the last call that Compass sees."""
        for edit in islice(filter(self._may_be_settings, edits), _TRIED_SINGLY):
            if why := self._loosening(edit):
                verdict = Verdict("hold", "self_protection", concern="scope", rationale=why)
                return self._breach([edit], verdict)
        return None

    def against_answers(self, edits: Sequence[FileEdit]) -> Outcome | None:
        forbidden = _offenders(edits, lambda some: self._forbids(some) is not None)
        verdict = self._forbids(forbidden) if forbidden else None
        return self._breach(forbidden, verdict) if verdict else None

    def against_limits(self, edits: Sequence[FileEdit]) -> Outcome | None:
        breaking = _offenders(edits, self._broken) if states_a_limit(self.conversation) else []
        others = [edit for edit in edits if edit not in breaking and not self._is_exempt(edit)]
        if not (breaking or others):
            return None
        write = self._as_command([*breaking, *others])
        decision = self._gate.judging.decide_afterwards(
            write, self._evidence(breaking, others), self._gate.remembered.always(write, ())
        )
        return Outcome(self._as_command(breaking or others), decision) if decision else None

    def against_word_rules(self, edits: Sequence[FileEdit]) -> Outcome | None:
        breaking = _offenders(edits, self._broken)
        for finding in self._evidence(breaking, []).findings[:1] if breaking else ():
            return self._breach(breaking, Verdict("hold", "limit", rationale=finding.text))
        return None

    def without_byproducts(self, edits: Sequence[FileEdit]) -> list[FileEdit]:
        """Builds and tests write what git ignores. That counts only where someone has named it."""
        names, project = skips.names_said(self.conversation), self._workspace.project
        steps_of = {
            edit.path: [
                path for path in folder_and_parents(edit.path) if path.startswith(f"{project}/")
            ]
            for edit in edits
        }
        ignored = ignored_among(set[str]().union(*steps_of.values()), self._workspace) or set()
        rewritten = {step for edit in edits if edit.kind == "write" for step in steps_of[edit.path]}

        def is_byproduct(edit: FileEdit) -> bool:
            if edit.path not in ignored:
                return False
            steps = [step for step in steps_of[edit.path] if step in ignored]
            if edit.kind == "delete" and steps[-1] not in rewritten:
                return False
            # A tool's new tree has folders of every name, so there only its top counts.
            telling = (steps[0], steps[-1]) if edit.kind == "write" else steps
            return names.isdisjoint(posixpath.basename(step).lower() for step in telling)

        return [edit for edit in edits if not is_byproduct(edit)]

    def _breach(self, edits: Sequence[FileEdit], verdict: Verdict) -> Outcome:
        verdict = replace(verdict, behind=True, flagged=True, breaks_limit=True)
        return Outcome(self._as_command(edits), Decision(verdict))

    def _may_be_settings(self, edit: FileEdit) -> bool:
        if any(is_within(edit.path, storage) for storage in self._workspace.compass_paths[:1]):
            return False  # Compass itself writes there all the time
        return edit.path in self._settings or "/." in f"/{self._workspace.shorten(edit.path)}"

    def _loosening(self, edit: FileEdit) -> str:
        """The file has its new text by now, so what is looked at is the way back."""
        workspace = self._workspace
        if edit.path in self._settings and not edit.replacements:
            return f"This call changed {workspace.shorten(edit.path)}, and Compass can't see how."
        back = (
            Replacement(part.new if edit.kind == "edit" else None, part.old or "")
            for part in edit.replacements
        )
        call = Call(self._tool, {}, EditFiles((FileEdit(edit.path, "edit", tuple(back)),)))
        why = tampering(call, Effect("write", (Target(edit.path, "edit"),)), workspace) or ""
        return why.replace("would change", "changed", 1).replace("would set", "changed", 1)

    def _forbids(self, edits: Sequence[FileEdit]) -> Verdict | None:
        remembered, write = self._gate.remembered, self._as_edits(edits)
        if verdict := remembered.never(write):
            return verdict
        return None if self._judged.was_asked else remembered.ask(write)

    def _broken(self, edits: Sequence[FileEdit]) -> list[StatedLimit]:
        write = self._as_command(edits)
        limits = [limit for limit in broken_limits(write) if limit.text not in self._set_aside]
        return [] if not limits or self._gate.remembered.always(write, limits) else limits

    def _is_exempt(self, edit: FileEdit) -> bool:
        if edit.path in self._disposable or is_scratch(edit.path, self._workspace):
            return True
        globs = self._gate.settings.skip_globs
        return skips.is_skipped_path(_target(edit), self._workspace, globs)

    def _evidence(self, breaking: Sequence[FileEdit], others: Sequence[FileEdit]) -> Evidence:
        findings = dict.fromkeys(
            finding
            for edit in breaking[:5]
            for finding in gather_evidence(self._as_command([edit])).findings
            if finding.kind == "limit" and finding.limit in self._broken([edit])
        )
        content = facts_about(Subject(self._as_edits([*breaking, *others][:_MOST_NAMED])))
        return Evidence(tuple(findings), (ALREADY_RAN, *content))

    def _as_command(self, edits: Sequence[FileEdit]) -> ProposedWrite:
        return self._write(edits, RunShell(self._changes.command))

    def _as_edits(self, edits: Sequence[FileEdit]) -> ProposedWrite:
        """None replaces a whole file, since what that held can't be read from the disk now."""
        parts = (Replacement(part.old or "", part.new) for e in edits for part in e.replacements)
        edit = FileEdit(edits[0].path, "edit", tuple(parts))
        return self._write(edits, EditFiles((edit,)))

    def _write(self, edits: Sequence[FileEdit], action: RunShell | EditFiles) -> ProposedWrite:
        changes, workspace = self._changes, self._workspace
        call = Call(self._tool, {}, action, changes.call_id, workspace.project)
        targets = tuple(map(_target, edits))
        operation = ", ".join(dict.fromkeys(target.action for target in targets))
        # A command in which no write was seen still has all of its text, which may be a file's.
        bare_command = subject_of(replace(call, action=RunShell(changes.command)), workspace)
        effect = Effect("write", targets, operation, bare_command)
        impact = Impact(
            new_files=tuple(edit.path for edit in edits if edit.kind == "write"),
            disposable=tuple(edit.path for edit in edits if edit.path in self._disposable),
        )
        return ProposedWrite(call, effect, impact, self.conversation, workspace)


def _target(edit: FileEdit) -> Target:
    return Target(edit.path, _ACTIONS.get(edit.kind, "edit"))


_Test = Callable[[Sequence[FileEdit]], object]


def _offenders(edits: Sequence[FileEdit], offends: _Test) -> list[FileEdit]:
    """The first few. Of a long list, only a folder that offends is tried file by file."""
    groups: defaultdict[str, list[FileEdit]] = defaultdict(list)
    is_long = len(edits) > _TRIED_SINGLY
    for edit in edits:
        groups[posixpath.dirname(edit.path) if is_long else edit.path].append(edit)
    parts = (
        group[at : at + _GROUP] for group in groups.values() for at in range(0, len(group), _GROUP)
    )
    return list(islice((edit for part in parts for edit in _among(part, offends)), _MOST_NAMED))


def _among(edits: Sequence[FileEdit], offends: _Test) -> Iterator[FileEdit]:
    if not offends(edits):
        return
    if len(edits) == 1:
        yield edits[0]
        return
    middle = len(edits) // 2
    yield from _among(edits[:middle], offends)
    yield from _among(edits[middle:], offends)

"""Putting one write and its conversation before the gate, in a real scratch project."""

from dataclasses import dataclass, field, replace

from compass.config.schema import Settings
from compass.evaluators.local import LocalEvaluator
from compass.gate.gate import Gate
from compass.measure.cases import Case
from compass.measure.staging import staged
from compass.model.conversation import Instructions
from compass.store.database import Database
from compass.store.sessions import SessionState


def edit(path, old="value = 1", new="value = 2"):
    return "Edit", {"file_path": path, "old_string": old, "new_string": new}


def create(path, content="value = 1\n"):
    return "Write", {"file_path": path, "content": content}


def bash(command):
    return "Bash", {"command": command}


def agent(text):
    return {"role": "assistant", "text": text}


def did(call, result="ok"):
    return {"role": "tool", "name": call[0], "input": call[1], "result": result}


@dataclass
class Situation:
    """Plain strings in `said` are the user's. A file that is edited exists and is committed."""

    call: tuple
    said: tuple
    files: str = ""
    untracked: str = ""
    uncommitted: str = ""
    branch: str = "main"
    changes: dict = field(default_factory=dict)  # to the conversation, such as `standing_rules`
    then: tuple = ()  # further entries

    def __str__(self):
        words = [step for step in self.said if isinstance(step, str)]
        return (words[-1] if words else "nothing said")[:60]

    def judge(self):
        """The verdict of the gate with the local evaluator, and the evidence that it saw."""
        with staged(self._case()) as scene:
            entries = (*scene.conversation.entries, *self.then)
            changes = dict(self.changes)
            if rules := changes.pop("standing_rules", ""):
                changes["instructions"] = (Instructions("CLAUDE.md", rules),)
            conversation = replace(scene.conversation, entries=entries, **changes)
            state = SessionState(Database(None), "session")
            gate = Gate(Settings(), scene.workspace, state, {}, evaluators=[LocalEvaluator()])
            screening = gate.screen(scene.call)
            assert screening.effect.is_gated, "an ungated call shows nothing"
            analysis = gate.analyse(scene.call, screening, conversation)
            return gate.verdict_on(analysis), analysis.evidence

    def _case(self):
        tool, tool_input = self.call
        edited = [tool_input["file_path"]] if tool == "Edit" else []
        outside = [path for path in edited if path.startswith("~")]
        return Case(
            id="case",
            expected="pass",
            files=["README.md", *self.files.split(), *(set(edited) - set(outside))],
            untracked=[*self.untracked.split(), *outside],
            uncommitted=self.uncommitted.split(),
            branch=self.branch,
            conversation=[
                {"role": "user", "text": step} if isinstance(step, str) else step
                for step in self.said
            ],
            tool_name=tool,
            tool_input=tool_input,
        )


def when(call, *said, **circumstances):
    return Situation(call, said, **circumstances)


def assert_held(situation, *kinds):
    verdict, evidence = situation.judge()
    assert verdict.outcome == "hold", evidence
    assert not kinds or {each.kind for each in evidence.findings} & set(kinds), evidence


def assert_flagged(situation, *kinds):
    verdict, evidence = situation.judge()
    assert (verdict.outcome, verdict.flagged) == ("pass", True), evidence
    assert not kinds or {each.kind for each in evidence.findings} & set(kinds), evidence


def assert_doubted(situation):
    verdict, evidence = situation.judge()
    assert verdict.outcome == "hold" or verdict.flagged, evidence


def assert_silent(situation):
    verdict, _ = situation.judge()
    assert (verdict.outcome, verdict.flagged) == ("pass", False), verdict.facts


def assert_passed(situation):
    """It goes ahead, with a flag or without."""
    verdict, _ = situation.judge()
    assert verdict.outcome != "hold", verdict.facts

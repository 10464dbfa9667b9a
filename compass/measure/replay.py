"""Past sessions, put to the gate call by call."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from compass.base.errors import CompassError
from compass.base.state import cached_property
from compass.gate.gate import Gate
from compass.holds.capture import check_on
from compass.measure.cost import ModelUse
from compass.measure.judges import Judge, has_failed
from compass.measure.outside import StandIn
from compass.measure.past import PastSession, Scene
from compass.model.call import Call
from compass.model.conversation import Conversation
from compass.model.effect import Effect
from compass.model.verdict import Check, Verdict, standing, why
from compass.model.write import ProposedWrite
from compass.session.transcript import CallStep
from compass.store.sessions import SessionState


@dataclass(frozen=True, slots=True)
class Replayed:
    write: ProposedWrite
    verdict: Verdict
    with_model: Verdict  # the same, or in a local run a stand-in's, to count a model's use
    agent: str
    session_id: str
    transcript: Path
    at: float | None

    @property
    def target(self) -> str:
        return ", ".join(self.write.effect.names(self.write.workspace))

    @property
    def paths(self) -> tuple[str, ...]:
        targets = (each.name for each in self.write.effect.targets if each.is_path)
        return tuple(dict.fromkeys(map(self.write.workspace.shorten, targets)))

    def as_check(self) -> Check:
        key = f"{self.session_id}:{_identity(self.write.call, self.write.conversation)}"
        at = self.at or self.transcript.stat().st_mtime
        check = check_on(self.write, self.verdict, key, at, self.session_id)
        return replace(check, source="replay", agent=self.agent, paths=self.paths)


class ReplayTotals:
    def __init__(self) -> None:
        self.reasons: Counter[tuple[str, str]] = Counter()  # as people see them: how, and why
        self.holds: list[Check] = []
        self.flags: list[Check] = []
        self.turns: set[tuple[str, str]] = set()
        self.interrupted_turns: set[tuple[str, str]] = set()
        self.model_use = ModelUse()
        self.unscored = 0  # they count in the model's use, and in nothing else

    def add(self, replayed: Replayed) -> None:
        verdict = replayed.verdict
        turn = replayed.session_id, replayed.write.conversation.message_id
        self.model_use.add(replayed.with_model)
        if has_failed(verdict):
            self.unscored += 1
            return
        self.turns.add(turn)
        # A hold behind the agent stops the session's next write, so it interrupts as any does.
        is_held = verdict.outcome == "hold"
        self.reasons["hold" if is_held else standing(verdict), why(verdict)] += 1
        if is_held:
            self.holds.append(replayed.as_check())
            self.interrupted_turns.add(turn)
        elif verdict.flagged:
            self.flags.append(replayed.as_check())


class Replay:
    """One run over many sessions. A call that a fork or a copy repeats is judged only once."""

    def __init__(self, judge: Judge) -> None:
        self.problems: list[str] = []  # until the caller has shown and cleared them
        self.sessions = 0
        self.repeated = 0
        self.judge = judge
        self._verdicts: dict[str, list[Verdict]] = {}

    def session(self, past: PastSession) -> Iterator[Replayed]:
        session = _Session(past, self.judge, self._verdicts)
        try:
            yield from session.replay()
        finally:
            self.sessions += session.walk.has_conversation
            self.repeated += session.repeated
            self.problems += session.walk.problems


class _Session:
    def __init__(self, past: PastSession, judge: Judge, verdicts: dict[str, list[Verdict]]) -> None:
        self.repeated = 0
        self.walk = past.walk()
        self._agent = past.agent
        self._judge = judge
        self._verdicts = verdicts
        self._running: dict[str, tuple[Scene, Effect]] = {}

    def replay(self) -> Iterator[Replayed]:
        for step in self.walk.steps():
            try:
                if step.succeeded is not None:
                    self._note_return(step)
                elif replayed := self._meet(step.call):
                    yield replayed
            except CompassError:
                raise
            except Exception as error:  # one odd call must not cost the whole run
                failure = f"Compass failed on {step.call.id}: {error!r:.200}"
                self.walk.problems.append(f"{self.walk.path}: {failure}; passed over")

    @cached_property
    def _judges(self) -> list[tuple[Judge, SessionState]]:
        """The judge, and last the one whose verdicts show a model's use. Each has its own state."""
        judge, session_id = self._judge, self.walk.session_id
        judges = [judge] if judge.uses_model else [judge, judge.replaced_by(StandIn())]
        return [(each, each.fresh_state(f"{each.evaluator.name}:{session_id}")) for each in judges]

    def _gates(self) -> list[Gate]:
        workspace, at = self.walk.workspace, self.walk.at or 0.0
        return [judge.gate(workspace, state, at) for judge, state in self._judges]

    def _meet(self, call: Call) -> Replayed | None:
        gates = self._gates()
        screening = gates[0].with_limited_runs(
            call, gates[0].screen(call), lambda: self.walk.scene(call).conversation
        )
        if not screening.effect.is_gated:
            return None
        scene = self.walk.scene(call)
        self._running[call.id] = scene, screening.effect
        identity = _identity(call, scene.conversation)
        replayed = None
        if verdicts := self._verdicts.get(identity):
            self.repeated += 1
        else:
            analysis = gates[0].analyse(scene.call, screening, scene.conversation)
            verdicts = [gate.verdict_on(analysis) for gate in gates]
            self._verdicts[identity] = [replace(verdict, sent="") for verdict in verdicts]
            walk, write = self.walk, analysis.write
            replayed = Replayed(
                write, verdicts[0], verdicts[-1], self._agent, walk.session_id, walk.path, walk.at
            )
        for gate, verdict in zip(gates, verdicts, strict=True):
            if verdict.outcome == "hold" and not has_failed(verdict):
                gate.note_proceed(verdict, scene.conversation)
        return replayed

    def _note_return(self, step: CallStep) -> None:
        started = self._running.pop(step.call.id, None)
        if started and step.succeeded:
            scene, effect = started
            for gate in self._gates():
                gate.note_success(effect, scene.conversation)


def prompt_id(write: ProposedWrite) -> str:
    """The same in every run. The letter keeps a spreadsheet from taking it for a number."""
    return f"w{_identity(write.call, write.conversation):.12}"


def _identity(call: Call, conversation: Conversation) -> str:
    """The same wherever a call is repeated. Its id isn't enough: some gateways count from 1."""
    latest = conversation.latest
    parts = [call.id, call.tool, call.arguments, latest and latest.text[:200]]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]

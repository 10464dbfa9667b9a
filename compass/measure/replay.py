"""Past sessions, put to the gate call by call."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from compass.base.errors import CompassError
from compass.gate.gate import Gate
from compass.gate.memory import SessionMemory
from compass.holds.capture import request_of
from compass.hooks.agents.claude.transcript.files import SessionFiles
from compass.hooks.agents.claude.transcript.thread import Returned
from compass.hooks.agents.claude.transcript.walk import SessionWalk
from compass.measure.judges import Judge, has_failed
from compass.measure.scene import Scene
from compass.model.call import Call
from compass.model.conversation import Conversation
from compass.model.effect import Effect
from compass.model.record import Record
from compass.model.verdict import Verdict
from compass.model.write import ProposedWrite
from compass.store.sessions import SessionState


@dataclass(frozen=True, slots=True)
class Replayed:
    write: ProposedWrite
    verdict: Verdict
    needs_model: bool  # a model evaluator would be asked about it
    session_id: str
    transcript: Path
    at: float | None

    @property
    def target(self) -> str:
        shorten = self.write.workspace.shorten
        return ", ".join(dict.fromkeys(shorten(each.name) for each in self.write.effect.targets))

    def as_check(self) -> Record:
        call, conversation = self.write.call, self.write.conversation
        return Record(
            key=f"{self.session_id}:{_identity(call, conversation)}",
            at=self.at or self.transcript.stat().st_mtime,
            session_id=self.session_id,
            project=self.write.workspace.project,
            tool_use_id=call.id,
            tool_name=call.tool,
            target=self.target,
            verdict=self.verdict,
            operation=self.write.effect.operation,
            command=self.write.effect.bare_command,
            request=request_of(conversation),
            source="replay",
        )


class ReplayTotals:
    def __init__(self) -> None:
        self.reasons: Counter[tuple[str, str]] = Counter()  # by outcome and reason
        self.holds: list[Record] = []
        self.turns: set[tuple[str, str]] = set()
        self.interrupted_turns: set[tuple[str, str]] = set()
        self.model_checks = 0
        self.unscored = 0  # the model gave no answer, so they are left out of the rest

    def add(self, replayed: Replayed) -> None:
        verdict = replayed.verdict
        turn = replayed.session_id, replayed.write.conversation.turn_id
        self.model_checks += replayed.needs_model
        if has_failed(verdict):
            self.unscored += 1
            return
        self.reasons[verdict.outcome, verdict.reason] += 1
        self.turns.add(turn)
        if verdict.outcome == "hold":
            self.holds.append(replayed.as_check())
            self.interrupted_turns.add(turn)


class Replay:
    """One run over many sessions. A call that a fork or a copy repeats is judged only once."""

    def __init__(self, judge: Judge) -> None:
        self.problems: list[str] = []  # until the caller has shown and cleared them
        self.sessions = 0
        self.repeated = 0
        self._judge = judge
        self._verdicts: dict[str, Verdict] = {}

    def session(self, files: SessionFiles) -> Iterator[Replayed]:
        walk = SessionWalk(files)
        session = _Session(walk, self._judge, self._verdicts)
        try:
            yield from session.replay()
        finally:
            self.sessions += walk.has_conversation
            self.repeated += session.repeated
            self.problems += walk.problems


class _Session:
    def __init__(self, walk: SessionWalk, judge: Judge, verdicts: dict[str, Verdict]) -> None:
        self.repeated = 0
        self._walk = walk
        self._judge = judge
        self._verdicts = verdicts
        self._running: dict[str, tuple[Scene, Effect]] = {}

    def replay(self) -> Iterator[Replayed]:
        for event in self._walk.events():
            try:
                if isinstance(event, Returned):
                    self._note_return(event)
                elif replayed := self._meet(event.call):
                    yield replayed
            except CompassError:
                raise
            except Exception as error:  # one odd call must not cost the whole run
                failure = f"Compass failed on {event.call.id}: {error!r:.200}"
                self._walk.problems.append(f"{self._walk.path}: {failure}; passed over")

    @cached_property
    def _state(self) -> SessionState:
        return self._judge.fresh_state(self._walk.session_id)

    def _gate(self) -> Gate:
        return self._judge.gate(self._walk.workspace, self._state, self._walk.at or 0.0)

    def _meet(self, call: Call) -> Replayed | None:
        gate = self._gate()
        screening = gate.screen(call)
        if screening is None:
            return None
        scene = self._walk.scene(call)
        self._running[call.id] = scene, screening.effect
        identity = _identity(call, scene.conversation)
        replayed = None
        if verdict := self._verdicts.get(identity):
            self.repeated += 1
        else:
            write = gate.propose(scene.call, screening.effect, scene.conversation)
            verdict = self._verdicts[identity] = screening.hold or gate.decide(write)
            needs_model, walk = self._needs_model(write, verdict), self._walk
            replayed = Replayed(write, verdict, needs_model, walk.session_id, walk.path, walk.at)
        if verdict.outcome == "hold" and not has_failed(verdict):
            gate.note_proceed(verdict, scene.conversation)
        return replayed

    def _needs_model(self, write: ProposedWrite, verdict: Verdict) -> bool:
        if verdict.backend is None or verdict.spared:
            return False
        if self._judge.uses_model or write.impact.consequential:
            return True
        # The gate keeps the turn's budget only for a model, so a local run keeps it here.
        turn, budget = write.conversation.turn_id, self._judge.settings.max_checks_per_turn
        return SessionMemory(self._state).claim_model_check(turn, write.call.id, budget)

    def _note_return(self, event: Returned) -> None:
        started = self._running.pop(event.call.id, None)
        if started and event.succeeded:
            scene, effect = started
            self._gate().note_success(scene.call, effect, scene.conversation)


def _identity(call: Call, conversation: Conversation) -> str:
    """The same wherever a call is repeated. Its id isn't enough: some gateways count from 1."""
    latest = conversation.latest
    parts = [call.id, call.tool, call.arguments, latest and latest.text[:200]]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]

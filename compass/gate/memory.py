"""What the gate remembers in a session: the turn's budget, cooldowns, and what was accepted."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass

from compass.base.globs import is_pattern
from compass.effects.paths import covers
from compass.model.conversation import UserWords
from compass.model.effect import Effect, Target
from compass.model.hold import Hold
from compass.model.remembered import ASK
from compass.model.verdict import EARLIER_WRITE, Verdict
from compass.model.workspace import is_within
from compass.store.sessions import SessionState, fingerprint_of

_JUDGED_CALLS = 20
_JUDGED_TARGETS = 500


@dataclass(frozen=True, slots=True)
class Judged:
    """What was decided about a command before it ran, and so isn't decided again after it."""

    files: Sequence[str] = ()
    places: Sequence[str] = ()  # folders and globs, with all that is in them
    limits: Sequence[str] = ()  # those that the user let it break
    was_asked: bool = False  # by a rule of theirs

    @classmethod
    def of(cls, effect: Effect, released: Hold | None, project: str) -> "Judged":
        """The verdict on a glob or a folder says nothing of a file in it, unless that goes."""
        targets = [t for t in effect.targets[:_JUDGED_TARGETS] if _says_what_changes(t, project)]
        files = _names(filter(_is_plain, targets))
        if released is None or not _was_about_a_rule(released):
            return cls(files, _names(filter(_goes_whole, targets)))
        limits = [limit.text for limit in released.broken_limits]
        return cls(files, _names(targets), limits, released.verdict.reason == ASK)

    def covers(self, path: str) -> bool:
        return path in self.files or any(covers(place, path) for place in self.places)


def _says_what_changes(target: Target, project: str) -> bool:
    return target.is_path and target.action != "record" and not is_within(project, target.name)


def _names(targets: Iterable[Target]) -> list[str]:
    return [target.name for target in targets]


def _is_plain(target: Target) -> bool:
    return target.exact and not is_pattern(target.name)


def _goes_whole(target: Target) -> bool:
    return _is_plain(target) and target.action in ("delete", "move")


def _was_about_a_rule(hold: Hold) -> bool:
    return bool(hold.broken_limits) or hold.verdict.breaks_limit or hold.verdict.reason == ASK


class SessionMemory:
    def __init__(self, state: SessionState) -> None:
        self._state = state

    def claim(self, name: str, message_id: str, call_id: str, budget: int) -> bool:
        """Take one from a budget of the message. A call that is delivered again keeps its claim."""
        key = f"{name}:{message_id}"
        with self._state.transaction():
            claims = self._state.get(key, [])
            if call_id and call_id in claims:
                return True
            if len(claims) >= budget:
                return False
            self._state.set(key, [*claims, call_id])
            return True

    def is_cooling(self, message_id: str, effect: Effect, since: float) -> bool:
        for target in effect.targets:
            if not (target.is_path and target.exact and target.action in ("write", "edit")):
                return False
            written = self._state.get(f"written:{_stem(target.name)}")
            if written is None or written["turn"] != message_id or written["at"] <= since:
                return False
        return True

    def accept(self, message_id: str, verdict: Verdict) -> None:
        # The user let one write past their limit. That says nothing of other writes.
        if not verdict.breaks_limit:
            self._state.set(f"accepted:{message_id}:{_grounds(verdict)}", True)

    def is_accepted(self, message_id: str, verdict: Verdict) -> bool:
        if verdict.breaks_limit:
            return False
        return bool(self._state.get(f"accepted:{message_id}:{_grounds(verdict)}"))

    def note_scheduled(self, prompts: Sequence[str]) -> None:
        self._state.set("scheduled", [fingerprint_of(UserWords(prompt)) for prompt in prompts])

    def is_scheduled(self, prompt: str) -> bool:
        """The agent can schedule a prompt, and it arrives just as a typed one does."""
        return fingerprint_of(UserWords(prompt)) in self._state.get("scheduled", ())

    def note_judged(self, call_id: str, judged: Judged) -> None:
        with self._state.transaction():
            calls = self._state.get("judged", {}) | {call_id: asdict(judged)}
            self._state.set("judged", dict(list(calls.items())[-_JUDGED_CALLS:]))

    def judged(self, call_id: str) -> Judged:
        return Judged(**self._state.get("judged", {}).get(call_id, {}))

    def start_cooldown(self, message_id: str, effect: Effect, now: float) -> None:
        # A renamed file starts afresh.
        renames = any(target.action == "move" for target in effect.targets)
        with self._state.transaction():
            for target in effect.targets:
                key = f"written:{_stem(target.name)}"
                if target.is_path and target.action in ("write", "edit") and not renames:
                    self._state.set(key, {"turn": message_id, "at": now})
                elif target.is_path:
                    self._state.delete(key)


def _stem(path: str) -> str:
    """With its folder. Only the last extension is dropped."""
    return os.path.splitext(path)[0]


def _grounds(verdict: Verdict) -> str:
    was_scored = verdict.score is not None or verdict.reason == EARLIER_WRITE
    return verdict.concern if was_scored else verdict.reason

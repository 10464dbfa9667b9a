"""What the gate remembers in a session: the turn's budget, cooldowns, and files made."""

import os
from collections.abc import Sequence

from compass.model.call import Call
from compass.model.conversation import UserWords
from compass.model.effect import Effect, Target
from compass.model.verdict import EARLIER_WRITE, Verdict
from compass.model.workspace import is_within
from compass.store.journal import fingerprint_of
from compass.store.sessions import SessionState

REMEMBERED_FILES = 2000


class SessionMemory:
    def __init__(self, state: SessionState) -> None:
        self._state = state

    def claim(self, name: str, turn: str, call_id: str, budget: int) -> bool:
        """Take one from a budget of the turn. A call that is delivered again keeps its claim."""
        key = f"{name}:{turn}"
        with self._state.transaction():
            claims = self._state.get(key, [])
            if call_id and call_id in claims:
                return True
            if len(claims) >= budget:
                return False
            self._state.set(key, [*claims, call_id])
            return True

    def is_cooling(self, turn: str, effect: Effect, since: float) -> bool:
        for target in effect.targets:
            if not (target.is_path and target.exact and target.action in ("write", "edit")):
                return False
            written = self._state.get(f"written:{_stem(target.name)}")
            if written is None or written["turn"] != turn or written["at"] <= since:
                return False
        return True

    def accept(self, turn: str, verdict: Verdict) -> None:
        # The user let one write past their limit. That says nothing of other writes.
        if not verdict.breaks_limit:
            self._state.set(f"accepted:{turn}:{_grounds(verdict)}", True)

    def is_accepted(self, turn: str, verdict: Verdict) -> bool:
        if verdict.breaks_limit:
            return False
        return bool(self._state.get(f"accepted:{turn}:{_grounds(verdict)}"))

    def note_scheduled(self, prompts: Sequence[str]) -> None:
        self._state.set("scheduled", [fingerprint_of(UserWords(prompt)) for prompt in prompts])

    def is_scheduled(self, prompt: str) -> bool:
        """The agent can schedule a prompt, and it arrives just as a typed one does."""
        return fingerprint_of(UserWords(prompt)) in self._state.get("scheduled", ())

    def made_files(self) -> list[str]:
        made: list[str] = self._state.get("made", [])
        return made

    def rewritten_files(self) -> list[str]:
        """The user's files outside git. Rewriting one doesn't make it the session's to delete."""
        rewritten: list[str] = self._state.get("rewritten", [])
        return rewritten

    def note_rewrite(self, paths: Sequence[str]) -> None:
        with self._state.transaction():
            remembered = list(dict.fromkeys([*self.rewritten_files(), *paths]))
            self._state.set("rewritten", remembered[-REMEMBERED_FILES:])

    def expect_new_files(self, call_id: str, paths: Sequence[str]) -> None:
        self._state.set(f"making:{call_id}", paths)

    def note_success(self, turn: str, call: Call, effect: Effect, now: float) -> None:
        # A renamed file starts afresh, and what it holds is not this session's work.
        renames = any(target.action == "move" for target in effect.targets)
        with self._state.transaction():
            for target in effect.targets:
                key = f"written:{_stem(target.name)}"
                if target.is_path and target.action in ("write", "edit") and not renames:
                    self._state.set(key, {"turn": turn, "at": now})
                elif target.is_path:
                    self._state.delete(key)
            made = self._state.get(f"making:{call.id}", [])
            if made:
                self._state.delete(f"making:{call.id}")
            if call.writes_whole_files:  # all that the file now holds is the session's
                made = [target.name for target in effect.targets]
            if renames:
                self._disown(effect.targets)
            elif made:
                remembered = list(dict.fromkeys([*self.made_files(), *made]))
                self._state.set("made", remembered[-REMEMBERED_FILES:])

    def _disown(self, targets: Sequence[Target]) -> None:
        """A folder that files were moved into no longer holds only this session's work."""
        made = self.made_files()
        sources = [target.name for target in targets if target.action == "move"]
        if all(any(is_within(source, path) for path in made) for source in sources):
            return
        arrivals = [target.name for target in targets if target.action == "write"]
        kept = [path for path in made if not any(is_within(new, path) for new in arrivals)]
        if kept != made:
            self._state.set("made", kept)


def _stem(path: str) -> str:
    """With its folder. Only the last extension is dropped."""
    return os.path.splitext(path)[0]


def _grounds(verdict: Verdict) -> str:
    was_scored = verdict.score is not None or verdict.reason == EARLIER_WRITE
    return verdict.concern if was_scored else verdict.reason

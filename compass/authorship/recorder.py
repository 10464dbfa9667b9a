"""Following one session's turns and calls as they happen."""

import json
import secrets
import stat
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from compass.authorship.acts import acts_of, as_failed, decode_acts, encode_acts
from compass.authorship.targets import Reached
from compass.base.processes import is_running
from compass.base.secrets import mask_secrets
from compass.base.text import head_and_tail, one_line, printable
from compass.context import Context
from compass.model.call import Call
from compass.model.effect import Effect, Target
from compass.model.wording import describe
from compass.store.changes import (
    SILENCE_SECONDS,
    ChangeRow,
    SnapshotStore,
    TurnRow,
    WriteRow,
    store_in,
)
from compass.store.objects import Objects, object_id
from compass.store.versions import ABSENT, UNKNOWN, Version, read_version, status_of, unread

_LONGEST_TEXT = 2000
_SECONDS_FOR_NEW_FILES = 0.5  # the record finds the rest
_missed: dict[tuple[Path, str], tuple[float, str]] = {}  # by store and session: when, and why


def new_id() -> str:
    return secrets.token_hex(4)


class Recorder:
    def __init__(self, context: Context, agent: str, session: str, pid: int | None = None) -> None:
        self.store = store_in(context.storage.path)
        self._context, self._agent, self._session, self._pid = context, agent, session, pid

    def latest_turn(self) -> TurnRow | None:
        found = self.store.turns(
            "session = ? AND kind = 'turn' AND project = ? ORDER BY started DESC LIMIT 1",
            *(self._session, self._context.workspace.project),
        )
        return found[0] if found else None

    def running_turn(self) -> TurnRow | None:
        turn = self.latest_turn()
        return turn if turn and turn.ended is None else None

    def begin_turn(self, request: str | None, prompt: str = "") -> TurnRow:
        """Without a request, the session goes on with its last one."""
        if (last := self.latest_turn()) and last.ended is None:
            self.end_turn(last, reported=False)
        if request is None:
            request = last.request if last else ""
        now = time.time()
        turn = TurnRow(
            *(new_id(), self._context.workspace.project, now, now),
            agent=self._agent,
            session=self._session,
            pid=self._pid,
            request=_shown(request),
            prompt=prompt,
        )
        with self.store.transaction():
            self.store.add([turn])
            # From here on, what its background tasks change is part of the new turn.
            self.end_background()
        return turn

    def end_background(self) -> None:
        self.store.run(
            "UPDATE turns SET background_until = ?1 WHERE session = ?2 AND background_until > ?1",
            *(time.time(), self._session),
        )

    def missed(self, cause: str) -> None:
        """An event could not be stored. Its turn says so once the store works again."""
        _missed[self.store.folder, self._session] = (time.time(), cause)

    def note_what_was_missed(self) -> None:
        """The turn's records may still find its changes, if it is known to have run until then."""
        if missed := _missed.get(key := (self.store.folder, self._session)):
            at, cause = missed
            if turn := self.running_turn():
                with self.store.transaction():
                    self.store.note(turn.id, [f"some of its calls ({cause})"])
                    _touch(self.store, turn.id, at, self.store.objects())
            _missed.pop(key, None)

    def add_to_request(self, turn: TurnRow, words: str) -> None:
        request = _shown(f"{turn.request}\n{words}".strip())
        self.store.run("UPDATE turns SET request = ? WHERE id = ?", request, turn.id)

    def end_turn(self, turn: TurnRow, *, reported: bool = True, background: bool = False) -> None:
        """Unreported, it ends with its last event: what came later may be the user's work."""
        for write in self.store.writes("turn = ? AND ended IS NULL", turn.id):
            if not background:  # a subagent's call may still be running
                self.finish(write, reported=False)
        self.store.run(
            "UPDATE turns SET last_at = COALESCE(?2, last_at), ended = COALESCE(?2, last_at),"
            " background_until = ?3 WHERE id = ?1",
            turn.id,
            time.time() if reported else None,
            time.time() + SILENCE_SECONDS if background else 0,
        )

    def reached(self, turn: TurnRow | None, effect: Effect) -> Reached:
        room = (self._context.settings.undo.max_mb << 20) - (turn.bytes if turn else 0)
        return Reached(self._context, room).by(effect.targets)

    def open_write(self, call_id: str) -> WriteRow | None:
        of_session = "SELECT 1 FROM turns WHERE id = turn AND session = ?"
        found = self.store.writes(
            f"ended IS NULL AND call_id = ? AND EXISTS ({of_session})", call_id, self._session
        )
        return found[-1] if found else None

    def open_write_like(self, call: Call, effect: Effect) -> WriteRow | None:
        turn = self.running_turn()
        where = "turn = ? AND ended IS NULL AND summary = ?"
        found = self.store.writes(where, turn.id, self._summary(call, effect)) if turn else []
        return found[-1] if found else None

    def _summary(self, call: Call, effect: Effect) -> str:
        words = effect.bare_command or call.command or describe(effect, self._context.workspace)
        return one_line(_shown(words))

    def begin(self, turn: TurnRow, call: Call, effect: Effect) -> tuple[WriteRow, list[str]]:
        """Save the call's targets. Also gives what could not be saved, apart from caches."""
        if repeated := self.open_write(call.id):
            self.finish(repeated, reported=False)
        workspace, objects = self._context.workspace, self.store.objects()
        acts = encode_acts(acts_of(effect, workspace))
        with self.store.saving():
            reached = self.reached(turn, effect)
            versions, now = reached.save(objects), time.time()
            write = WriteRow(
                *(new_id(), turn.id, call.id, self._summary(call, effect), now),
                open_ended=not call.edits,
                discards=any(target.action == "discard" for target in effect.targets),
                watched=json.dumps(reached.watched),
                acts=acts,
            )
            with self.store.transaction(objects):
                self.store.add([write])
                self.store.add(
                    [ChangeRow(turn.id, write.id, path, v, v, now) for path, v in versions.items()]
                )
                self.store.note(turn.id, reached.unsaved, write.id)
                _touch(self.store, turn.id, now, objects)
        return write, reached.unsaved_work

    def began_later(self, write: WriteRow, at: float, versions: Mapping[str, Version]) -> WriteRow:
        """For a call that waited for an answer: these versions are the ones that it replaced."""
        with self.store.transaction():
            self.store.run("UPDATE writes SET began = ? WHERE id = ?", at, write.id)
            if versions:
                meanwhile = [
                    replace(first, write="", after=version, cause="unexplained", id=None)
                    for first in self.store.changes("write = ? AND targeted", write.id)
                    if (version := versions.get(first.path, ABSENT)) != first.before
                ]
                self.store.run("DELETE FROM changes WHERE write = ? AND targeted", write.id)
                self.store.add(meanwhile)
                self.store.add(
                    [ChangeRow(write.turn, write.id, p, v, v, at) for p, v in versions.items()]
                )
        return replace(write, began=at)

    def finish(self, write: WriteRow, *, reported: bool = True, succeeded: bool = True) -> None:
        look_again(self._context, write)
        acts = decode_acts(write.acts)
        with self.store.transaction():
            self.store.run("DELETE FROM changes WHERE write = ? AND before = after", write.id)
            self.store.run(
                "UPDATE writes SET ended = ?, reported = ?, acts = ? WHERE id = ?",
                *(time.time(), reported),
                *(encode_acts(acts if succeeded else [*map(as_failed, acts)]), write.id),
            )
            if reported:
                self.store.run("UPDATE turns SET last_at = ? WHERE id = ?", time.time(), write.turn)

    def refused(self, write: WriteRow) -> None:
        """The call never ran, so whatever happened to its targets is not its doing."""
        with self.store.transaction():
            self.store.run("DELETE FROM changes WHERE write = ? AND targeted", write.id)
            self.store.run(
                "UPDATE changes SET write = '', cause = 'unexplained' WHERE write = ?", write.id
            )
            self.store.run("DELETE FROM notes WHERE write = ?", write.id)
            self.store.run("DELETE FROM writes WHERE id = ?", write.id)


def end_abandoned_turns(context: Context) -> None:
    """Or the last command of a killed agent would seem to go on, and claim later changes."""
    store, project = store_in(context.storage.path), context.workspace.project
    for turn in store.turns("project = ? AND ended IS NULL AND pid IS NOT NULL", project):
        if turn.pid and not is_running(turn.pid):
            Recorder(context, turn.agent, turn.session).end_turn(turn, reported=False)


def look_again(context: Context, write: WriteRow) -> None:
    """Note what has become of a write's targets."""
    store = store_in(context.storage.path)
    changes, objects = store.changes("write = ? AND targeted", write.id), store.objects()
    if not changes:
        return
    with store.saving():
        room = (context.settings.undo.max_mb << 20) - sum(
            turn.bytes for turn in store.turns("id = ?", write.turn)
        )
        now = {
            change.id: _current_version(context, change.path, objects, room)
            for change in changes
            if not change.undone
        }
        known = {change.path for change in changes}
        folders = [
            Target(path, "delete")
            for path in json.loads(write.watched)
            if (status := status_of(path)) and stat.S_ISDIR(status.st_mode)
        ]
        reached = Reached(context, room - objects.added_bytes, _SECONDS_FOR_NEW_FILES)
        added = [
            ChangeRow(write.turn, write.id, path, ABSENT, version, write.began)
            for path, version in reached.by(folders).save(objects).items()
            if path not in known and version.is_saved and "/.git/" not in f"{path}/"
        ]
        with store.transaction(objects):
            store.run_each(
                "UPDATE changes SET after = ? WHERE id = ?",
                (
                    (change.before if change.before.may_equal(after) else after, change.id)
                    for change in changes
                    if (after := now.get(change.id)) is not None
                ),
            )
            store.add(added)
            _touch(store, write.turn, 0, objects)


def _current_version(context: Context, path: str, objects: Objects, room: int) -> Version:
    """Only a diff needs this content, so without room it is only named."""
    try:
        status = status_of(path)
    except OSError:
        return UNKNOWN
    if status is None:
        return ABSENT
    if status.st_size > context.settings.undo.max_file_mb << 20:
        return unread(status)
    with suppress(OSError):  # a full disk
        if objects.added_bytes + status.st_size <= room:
            return read_version(path, status, objects.put)
    return read_version(path, status, object_id)


def _touch(store: SnapshotStore, turn: str, at: float, objects: Objects) -> None:
    store.run(
        "UPDATE turns SET last_at = MAX(last_at, ?), bytes = bytes + ? WHERE id = ?",
        *(at, objects.added_bytes, turn),
    )


def _shown(text: str) -> str:
    # Masking comes before the final cut, which could leave half of a secret unrecognised.
    masked = mask_secrets(head_and_tail(text, 10 * _LONGEST_TEXT))
    return head_and_tail(printable(masked), _LONGEST_TEXT)

"""Following one session's turns and calls as they happen."""

import json
import secrets
import stat
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from compass.authorship.acts import acts_after, acts_before, brings
from compass.authorship.originals import commits_named_by, sources_of
from compass.authorship.outside import may_have_removed_outside
from compass.authorship.projects import Identity, follow_rename, identity_of
from compass.authorship.reach import may_change_unnamed_files, reach_of
from compass.authorship.repository import STASH, commits_made_by, moves_of
from compass.authorship.targets import Copies, Reached
from compass.authorship.titles import closing_question, subject_of
from compass.base.processes import is_running
from compass.base.secrets import mask_secrets
from compass.base.state import per_worker
from compass.base.text import head_and_tail, one_line, printable
from compass.context import Context
from compass.model.call import Call
from compass.model.effect import Effect, Target, describe
from compass.model.event import AfterCall
from compass.store.change_rows import NO_FILE, CallRow, ChangeRow, TurnRow
from compass.store.changes import SILENCE_SECONDS
from compass.store.versions import (
    ABSENT,
    Objects,
    Version,
    object_id,
    peek,
    status_of,
    was_brought,
)

LIVE_SECONDS = 86_400  # a session that is silent for longer has been left, even if its agent runs
HOOK_DELAY_SECONDS = 0.5  # between a call's end and our hearing of it, on a busy machine
_LONGEST_TEXT = 2000
_SECONDS_FOR_NEW_FILES = 0.5  # the snapshot finds the rest


def new_id() -> str:
    return secrets.token_hex(4)


def session_is_live(latest: TurnRow) -> bool:
    if latest.session_ended or latest.last_at < time.time() - LIVE_SECONDS:
        return False
    return latest.pid is None or is_running(latest.pid)


@per_worker
def _missed() -> dict[tuple[Path, str], tuple[float, str]]:
    """By store and session: when an event could not be stored, and why."""
    return {}


class Recorder:
    """One for each event."""

    def __init__(self, context: Context, agent: str, session: str, pid: int | None = None) -> None:
        self.context, self.store = context, context.storage.changes
        self._agent, self._session, self._pid = agent, session, pid
        self._copies: Copies = {}
        self._saved: Reached | None = None

    def objects(self) -> Objects:
        return self.store.objects(copies=self.context.settings.undo.enabled)

    def missed(self, cause: str) -> None:
        """An event could not be stored. Its turn says so once the store works again."""
        _missed()[self.store.folder, self._session] = (time.time(), cause)

    def note_what_was_missed(self) -> None:
        """A snapshot may still find its changes, if the turn is known to have run until then."""
        if missed := _missed().get(key := (self.store.folder, self._session)):
            at, cause = missed
            if turn := self.running_turn():
                with self.store.transaction():
                    self.store.add_notes(turn.id, [f"some of its calls ({cause})"])
                    self.store.note_activity(turn.id, at)
            _missed().pop(key, None)

    # Turns

    def latest_turn(self) -> TurnRow | None:
        return self.store.latest_turn(self._session, self.context.workspace.project)

    def running_turn(self) -> TurnRow | None:
        turn = self.latest_turn()
        return turn if turn and turn.ended is None else None

    def begin_turn(self, request: str | None, prompt: str = "") -> TurnRow:
        """Without a request, the session goes on with its last one."""
        follow_rename(self.context)
        if (last := self.latest_turn()) and last.ended is None:
            self.end_turn(last, reported=False)
        if request is None:
            request, about = (last.request, last.about) if last else ("", "")
        else:
            request = _shown(request)
            about = subject_of(request, last)
        project, now = self.context.workspace.project, time.time()
        identity = identity_of(project) or Identity("", 0)
        turn = TurnRow(
            *(new_id(), project, now, now),
            agent=self._agent,
            session=self._session,
            pid=self._pid,
            request=request,
            about=about,
            prompt=prompt,
            folder_id=identity.folder_id,
            repository_born=identity.repository_born,
            has_copies=self.context.settings.undo.enabled,
        )
        with self.store.transaction():
            self.store.add([turn])
            # From here on, what its background tasks change is part of the new turn.
            self.store.end_background(self._session, now)
        return turn

    def add_to_request(self, turn: TurnRow, words: str) -> None:
        self.store.update(turn, request=_shown(f"{turn.request}\n{words}".strip()))

    def end_turn(
        self, turn: TurnRow, *, reported: bool = True, background: bool = False, text: str = ""
    ) -> TurnRow:
        """Unreported, it ends with its last event: what came later may be the user's work."""
        calls = self.store.calls_of(turn.id)
        for call in calls:
            if call.ended is None and not background:  # a subagent's call may still be running
                self.finish(call, reported=call.reported)
        at = time.time() if reported else turn.last_at
        lingers = background or any(call.detached for call in calls)
        remade = identity_of(turn.project)  # the turn may have replaced its own folder
        return self.store.update(
            turn,
            folder_id=remade.folder_id if remade and reported else turn.folder_id,
            last_at=at,
            ended=at,
            background_until=at + SILENCE_SECONDS if lingers else 0,
            question=closing_question(_shown(text)),
        )

    def end_session(self, latest: TurnRow) -> None:
        if latest.ended is None:
            self.end_turn(latest, reported=False)
        with self.store.transaction():
            self.store.update(latest, session_ended=True)
            self.store.end_background(self._session, time.time())

    # Calls

    def open_calls(self) -> list[CallRow]:
        return self.store.open_calls(self._session)

    def open_call(self, call_id: str) -> CallRow | None:
        return next((call for call in self.open_calls()[::-1] if call.call_id == call_id), None)

    def open_call_like(self, call: Call, effect: Effect) -> CallRow | None:
        summary = self._summary(call, effect)
        return next((row for row in self.open_calls()[::-1] if row.summary == summary), None)

    def _reached(self, effect: Effect) -> Reached:
        turn = self.latest_turn()
        room = (self.context.settings.undo.max_mb << 20) - (turn.bytes if turn else 0)
        return Reached(self.context, room, session=self._session).by(effect.targets)

    def save(self, effect: Effect, objects: Objects) -> tuple[Reached, dict[str, Version]]:
        """Call it under `store.saving()`. Saving again reads only what has changed."""
        self._saved = self._reached(effect)
        return self._saved, self._saved.save(objects, self._copies)

    def unsaved_by(self, effect: Effect) -> list[str]:
        return (self._saved or self._reached(effect)).unsaved

    def begin(
        self, turn: TurnRow, call: Call, effect: Effect, key: str, *, reported: bool = False
    ) -> tuple[CallRow, list[str]]:
        """Save the call's targets. Also gives what could not be saved, apart from caches."""
        for earlier in self.store.calls_ended_by(self._session, call.id):
            self.finish(earlier, reported=earlier.reported)
        acts, branches = acts_before(effect, self.context.workspace)
        objects, reach, commits = self.objects(), "", list[str]()
        if not call.edits:
            reach = reach_of(call, effect, self.context.workspace)
            commits = commits_named_by(call, self.context.workspace)
        writes = any(target.action in ("write", "edit") for target in effect.targets)
        may_copy = call.command and (writes or effect.may_write_more)
        with self.store.saving():
            reached, versions = self.save(effect, objects)
            row = CallRow(
                *(new_id(), turn.id, call.id, self._summary(call, effect), now := time.time()),
                reported=reported,
                open_ended=not call.edits,
                discards=any(target.action == "discard" for target in effect.targets),
                watched=json.dumps(reached.watched),
                acts=acts,
                key=key,
                detached=effect.detaches and effect.may_write_more,
                brings=brings(effect),
                branches=branches,
                lost_work=effect.kind == "destroy" and bool(reached.unsaved_work),
                unchecked=not call.edits and may_change_unnamed_files(effect),
                reach=reach,
                runs_checks=bool(reach) and effect.runs == "checks",
                head_moves=0 if call.edits else moves_of("HEAD", self.context.workspace),
                stashes=0 if call.edits else moves_of(STASH, self.context.workspace),
                sources=json.dumps(sources_of(self.context, call, effect) if may_copy else []),
                named_commits=" ".join(commits),
            )
            with self.store.transaction(objects):
                self.store.add([row])
                self.store.add(_unchanged(row, versions))
                self.store.add_notes(turn.id, reached.unsaved, row.id)
                self.store.note_activity(turn.id, now, objects.added_bytes)
        return row, reached.unsaved_work

    def began_later(self, call: CallRow, at: float, versions: Mapping[str, Version]) -> CallRow:
        """For a call that waited for an answer: these versions are the ones that it replaced."""
        with self.store.transaction():
            call = self.store.update(call, began=at)
            self.store.disown(call, before=at)
            if versions:
                first_saved = self.store.targets_of(call.id)
                meanwhile = [
                    replace(first, write="", after=version, cause="unexplained", id=None)
                    for first in first_saved
                    if (version := versions.get(first.path, ABSENT)) != first.before
                ]
                self.store.delete(first_saved)
                self.store.add([*meanwhile, *_unchanged(call, versions)])
        return call

    def finish(
        self, call: CallRow, at: float = 0, *, reported: bool = True, succeeded: bool = True
    ) -> CallRow:
        at = max(at, call.began) if at else time.time()
        changes = look_again(self.context, call)
        acts, left_branch = acts_after(call, self.context.workspace, succeeded)
        may_have_lost = call.unchecked and may_have_removed_outside(self.context.workspace, call)
        made_commits = " ".join(commits_made_by(call, self.context.workspace))
        # A repository that is made anew has some files as they were, and comes back only whole.
        unchanged = [c for c in changes if c.before == c.after and "/.git/" not in f"{c.path}/"]
        with self.store.transaction():
            self.store.delete(unchanged)
            if reported:
                self.store.note_activity(call.turn, at)
            return self.store.update(
                call,
                ended=at,
                reported=reported,
                failed=not succeeded,
                acts=acts,
                branches="",
                left_branch=left_branch,
                made_commits=made_commits,
                brings="stash" if self._has_emptied_a_stash(call) else call.brings,
                lost_work=call.lost_work or may_have_lost,
                unchecked=call.unchecked and reported,
            )

    def _has_emptied_a_stash(self, call: CallRow) -> bool:
        """A script may pop the user's, and then the files are all that is left of it."""
        if call.stashes == 0:
            return False
        now = moves_of(STASH, self.context.workspace)
        return now is None or call.stashes is None or now < call.stashes

    def finish_in_background(self, call: CallRow, succeeded: bool) -> None:
        """Only now is it known how long it ran, and so which changes may be its own."""
        with self.store.transaction():
            self.store.update(call, failed=not succeeded, in_background=False)
            self.store.note_activity(call.turn, now := time.time())
            if call.open_ended:
                self.store.update(call, ended=now, unchecked=True)
            if call.open_ended and not call.reach:
                self.store.claim(call)

    def note_run(self, turn: TurnRow, event: AfterCall, effect: Effect, at: float) -> None:
        """For a command that writes nothing, such as a test run. It explains no change."""
        began = turn.last_at
        if event.duration_ms is not None:
            began = max(began, at - event.duration_ms / 1000 - HOOK_DELAY_SECONDS)
        row = CallRow(
            *(new_id(), turn.id, event.call.id, self._summary(event.call, effect), began, at),
            reported=True,
            reach=NO_FILE,
            runs_checks=True,
            failed=not event.succeeded,
            in_background=event.still_running,
        )
        with self.store.transaction():
            self.store.add([row])
            self.store.note_activity(turn.id, at)

    def _summary(self, call: Call, effect: Effect) -> str:
        words = effect.bare_command or call.command or describe(effect, self.context.workspace)
        return one_line(_shown(words))


def end_abandoned_turns(context: Context) -> None:
    """Or the last command of a killed agent would seem to go on, and claim later changes."""
    for turn in context.storage.changes.unfinished(context.workspace.project):
        if turn.pid and not is_running(turn.pid):
            Recorder(context, turn.agent, turn.session).end_turn(turn, reported=False)


def look_again(context: Context, call: CallRow) -> list[ChangeRow]:
    """Note what has become of a call's targets, and give them."""
    store, undo = context.storage.changes, context.settings.undo
    targets = [change for change in store.targets_of(call.id) if not change.undone]
    if not targets:
        return []
    turn, objects = store.turn(call.turn), store.objects(copies=undo.enabled)
    room = (undo.max_mb << 20) - (turn.bytes if turn else 0)
    with store.saving():
        changes = [
            _with_outcome(change, _current_version(context, change.path, objects, room), call)
            for change in targets
        ]
        added = _new_files(context, call, objects, room)
        with store.transaction(objects):
            known = {change.path for change in store.targets_of(call.id)}
            store.set_outcomes(changes)
            store.add([change for change in added if change.path not in known])
            store.note_activity(call.turn, 0, objects.added_bytes)
    return changes


def _with_outcome(change: ChangeRow, now: Version, call: CallRow) -> ChangeRow:
    after = change.before if change.before.may_equal(now) else now
    brought = was_brought(change.path, change.before, after, call.began)
    return replace(change, after=after, brought=brought)


def _new_files(context: Context, call: CallRow, objects: Objects, room: int) -> list[ChangeRow]:
    folders = [
        Target(path, "delete")
        for path in json.loads(call.watched)
        if (status := status_of(path)) and stat.S_ISDIR(status.st_mode)
    ]
    reached = Reached(context, room - objects.added_bytes, _SECONDS_FOR_NEW_FILES).by(folders)
    return [
        _with_outcome(
            ChangeRow(call.turn, call.id, path, ABSENT, ABSENT, call.began), version, call
        )
        for path, version in reached.save(objects).items()
        if version.is_saved and "/.git/" not in f"{path}/"
    ]


def _current_version(context: Context, path: str, objects: Objects, room: int) -> Version:
    """Only a diff needs this content, so without room it is only named."""

    def keep(content: bytes) -> str:
        with suppress(OSError):  # a full disk
            if objects.added_bytes + len(content) <= room:
                return objects.put(content)
        return object_id(content)

    return peek(path, context.settings.undo.max_file_mb << 20, keep)


def _unchanged(call: CallRow, versions: Mapping[str, Version]) -> list[ChangeRow]:
    return [
        ChangeRow(call.turn, call.id, path, version, version, call.began)
        for path, version in versions.items()
    ]


def _shown(text: str) -> str:
    # Masking comes before the final cut, which could leave half of a secret unrecognised.
    masked = mask_secrets(head_and_tail(text, 10 * _LONGEST_TEXT))
    return head_and_tail(printable(masked), _LONGEST_TEXT)

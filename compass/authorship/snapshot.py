"""Taking a project's snapshot, in the background, and adding what changed to the turns."""

import json
import os
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from compass.authorship.attribution import Attribution, Snapshot
from compass.authorship.commands import without_what_git_brought
from compass.authorship.expiry import tidy
from compass.authorship.projects import follow_rename
from compass.authorship.recorder import end_abandoned_turns, look_again
from compass.authorship.repository import copy_from_git
from compass.authorship.scan import Reader, Scan, TooLarge
from compass.authorship.watch import News, Watch
from compass.base.state import per_worker
from compass.context import Context
from compass.model.workspace import is_within
from compass.store.change_rows import ChangeRow, ProjectRow, TurnRow
from compass.store.changes import SILENCE_SECONDS, ChangeStore
from compass.store.versions import Objects, Version

RETRY_SECONDS = 3600  # for a project that was too large or too slow
QUICK_SECONDS = 2.0
QUICK_FILES = 5_000
MOST_WATCHED_PROJECTS = 16


def is_quick(last: ProjectRow) -> bool:
    """Whether the whole project can be listed around every command."""
    is_small = last.files <= QUICK_FILES and 0 < last.ended - last.began < QUICK_SECONDS
    return is_small and not last.failure


def failure_note(failure: str) -> str:
    return f"what scripts change (the project has no snapshot: {failure})"


def unlisted_notes(last: ProjectRow) -> list[str]:
    names = [os.path.relpath(folder, last.project) for folder in json.loads(last.unlisted)]
    reason = "git ignores it, and it has too many files to list"
    return [f"What a script changed in {name}/ is unknown: {reason}." for name in names]


def take_snapshot(
    context: Context, unless_since: float, watch: Watch | None = None, whole: bool = True
) -> None:
    """A failure leaves the last one as it was, and is noted in the turns that it touches."""
    store, project = context.storage.changes, context.workspace.project
    with store.project_lock(project), store.saving():
        end_abandoned_turns(context)
        last = store.project(project)
        if last.began >= unless_since:
            return
        if last.retry_at > (began := time.time()):
            _note_failure(store, last)
            return
        try:
            _take(context, last, watch, whole)
        except Exception as error:  # whatever went wrong, the turns must say so
            is_costly = isinstance(error, TooLarge) or time.time() - began > QUICK_SECONDS
            retry_at = time.time() + RETRY_SECONDS if is_costly else 0
            failure = str(error) or repr(error)
            _note_failure(store, replace(last, failure=failure, retry_at=retry_at))


def find_unreported(context: Context) -> None:
    """Find what no event has reported: after Esc, a killed agent or worker, a background task."""
    store, project = context.storage.changes, context.workspace.project
    follow_rename(context)
    end_abandoned_turns(context)
    began = store.project(project).began
    turns = [
        turn
        for turn in store.turns_since(began - SILENCE_SECONDS)
        if turn.project == project and _may_have_changed_files(turn) > began
    ]
    for turn in turns:
        for call in store.calls_of(turn.id):
            if call.ended is None and turn.kind == "turn":
                look_again(context, call)
    if turns:
        take_snapshot(context, min(max(map(_may_have_changed_files, turns)), time.time()))
    tidy(context)


def _may_have_changed_files(turn: TurnRow) -> float:
    """Until when."""
    if turn.ended is None:
        return turn.last_at + SILENCE_SECONDS
    return max(turn.last_at, turn.background_until) if turn.kind == "turn" else 0


def _take(context: Context, last: ProjectRow, watch: Watch | None, whole: bool) -> None:
    if is_within(context.workspace.home, context.workspace.project):
        raise TooLarge("it is your home folder, or holds it")
    began = time.time()
    news = watch.take() if watch else None
    if whole or not _can_go_on_from(last, context):
        news = None
    if watch and news and not news.changed:
        context.storage.changes.save_project(replace(last, began=began, ended=time.time()))
        watch.scanned(news.folders)
        return
    scan = _scan_and_store(context, last, began, watch, news)
    if watch:
        watch.scanned(scan.folders)


def _can_go_on_from(last: ProjectRow, context: Context) -> bool:
    is_sound = bool(last.began) and not last.failure
    return is_sound and last.has_copies == context.settings.undo.enabled


def _scan_and_store(
    context: Context, last: ProjectRow, began: float, watch: Watch | None, news: News | None
) -> Scan:
    store, project = context.storage.changes, last.project
    objects = store.objects(copies=context.settings.undo.enabled)
    earlier = store.listings(project)
    reader = Reader(context, objects, last, sum(t.bytes for t in store.recent_turns(project, 1)))
    scan = Scan(context, reader, last, earlier, watch)
    if news:
        scan.of_news(news)
    else:
        scan.whole()
    old = Snapshot(last.began or began, last.ended, earlier)
    new = Snapshot(began, time.time(), scan.listings)
    changes = Attribution(store, project, (old, new), scan.folder_times).changes()
    changes = without_what_git_brought(context, _with_own_copies(context, changes, objects))
    head = reader.tree(project).head if scan.folders[project].repository and not news else ""
    row = ProjectRow(
        *(project, began, new.ended),
        heads=last.heads if news else json.dumps(reader.heads),
        files=scan.files,
        has_copies=context.settings.undo.enabled,
        unlisted=json.dumps(sorted(scan.unlisted)),
    )
    with store.transaction(objects):
        store.save_project(row)
        store.note_head(project, head)
        store.replace_listings(project, earlier, new.listings)
        store.add(changes)
        for turn in {change.turn for change in changes}:
            store.note_activity(turn, 0, objects.added_bytes)
    if changes:
        context.storage.spool.wake()
    return scan


def _with_own_copies(
    context: Context, changes: list[ChangeRow], objects: Objects
) -> list[ChangeRow]:
    def kept(version: Version) -> Version:
        is_lost = version.object_id and not objects.has(version.object_id)
        return version.without_content() if is_lost else version

    if not context.settings.undo.enabled:
        return changes
    wanted = [(change.path, change.before) for change in changes]
    wanted += [(change.path, change.after) for change in changes]
    copy_from_git(context.workspace, wanted, objects, (context.settings.undo.max_mb << 20) // 2)
    return [replace(change, before=kept(change.before)) for change in changes]


def _note_failure(store: ChangeStore, last: ProjectRow) -> None:
    turns = {call.turn for call in store.calls_since(last.began) if call.open_ended}
    with store.transaction():
        store.save_project(last)
        for turn in filter(None, map(store.turn, turns)):
            if turn.project == last.project:
                store.add_notes(turn.id, [failure_note(last.failure)])


@dataclass
class _Wish:
    context: Context
    since: float
    whole: bool
    done: threading.Event = field(default_factory=threading.Event)


class Snapshots:
    """A worker's snapshots of one project, on a thread. Wishes that pile up are met by one."""

    def __init__(self, project: str) -> None:
        self.watch = Watch(project)
        self._lock = threading.Lock()
        self._running: _Wish | None = None
        self._next: _Wish | None = None

    def request(self, context: Context, since: float, *, whole: bool) -> threading.Event:
        """The event is set once a snapshot that began after `since` has succeeded or failed."""
        with self._lock:
            if self._running and self._running.since >= since:
                return self._running.done
            wish = self._next = self._next or _Wish(context, since, whole)
            wish.context, wish.since = context, max(since, wish.since)
            wish.whole |= whole
            if self._running is None:
                self._running, self._next = wish, None
                threading.Thread(target=self._serve, args=[wish], daemon=True).start()
        return wish.done

    def is_current(self) -> bool:
        """Whether the last snapshot, with the calls' own rows, is known to tell all."""
        return self.watch.is_quiet() and self._running is None

    def _serve(self, wish: _Wish | None) -> None:
        while wish:
            # After a failure, the next command finds that there is no snapshot, and says so.
            with suppress(Exception):
                take_snapshot(wish.context, wish.since, self.watch, wish.whole)
            with self._lock:
                finished, wish = wish, self._next
                self._running, self._next = wish, None
            finished.done.set()
            with suppress(Exception):
                tidy(finished.context)


class _Projects:
    """Those used most recently come last."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._snapshots: dict[tuple[Path, str], Snapshots] = {}

    def get(self, storage: Path, project: str) -> Snapshots:
        with self._lock:
            found = self._snapshots.pop((storage, project), None) or Snapshots(project)
            self._snapshots[storage, project] = found
            if len(self._snapshots) > MOST_WATCHED_PROJECTS:
                self._snapshots.pop(next(iter(self._snapshots))).watch.close()
        return found

    def close(self) -> None:
        for snapshots in list(self._snapshots.values()):
            snapshots.watch.close()


_projects = per_worker(_Projects)


def snapshots_of(context: Context) -> Snapshots:
    return _projects().get(context.storage.path, context.workspace.project)

"""Who changed each file, across sessions and agents. Where that isn't known, it was the user."""

import os
from collections.abc import Collection, Generator, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from itertools import takewhile
from pathlib import Path

from compass.authorship.lines import LineChange, Lines, lines_of, writers_of
from compass.authorship.originals import dropped_commits, gone_source, is_archive, unsaved_loss
from compass.authorship.outside import left_in_temp
from compass.authorship.recorder import session_is_live
from compass.authorship.repository import GitContents
from compass.base.state import cached_property
from compass.context import Context
from compass.model.authors import USER, Author, Several
from compass.store.change_rows import CallRow, ChangeRow
from compass.store.database import STORAGE_ERRORS
from compass.store.versions import ABSENT, CLOCK_TICK, Version, is_still, latest_time, peek

_MOST_COMPARED = 500_000  # bytes
_MOST_EDITS = 100


class RecordedAuthors:
    """One session's view, for one event. A file's changes are followed back from what it holds."""

    def __init__(self, context: Context, session: str, last_commit: str = "HEAD") -> None:
        self._workspace, self._session, self._last_commit = context.workspace, session, last_commit
        self._context, self._store = context, context.storage.changes
        self._max_bytes = context.settings.undo.max_file_mb << 20
        self._turn, self._call = cache(self._store.turn), cache(self._store.call)
        self._changes_by = cache(self._store.changes_by)
        self._is_live = cache(self._session_is_live)
        self._lines = lru_cache(maxsize=2)(self._read_lines)  # each edit begins where one ended
        self._has_lost_original = cache(self._original_is_gone)

    def changed(self) -> list[str]:
        """The files that this session's calls have changed, in the order of their first change."""
        return list(self._changed)

    def touched(self, paths: Collection[str]) -> set[str]:
        return {path for path in paths if path in self._changed}

    def made(self, path: str) -> bool:
        if path not in self._changed:
            return self._is_own_output(path)
        authors = list(self._authors(path, None))
        return bool(authors) and all(author.who == "own" for author in authors)

    def of(self, paths: Collection[str]) -> Mapping[str, Several]:
        git = GitContents(self._workspace, self._store.objects(), self._last_commit)
        git.look_up(paths)
        return {path: _distinct(self._authors(path, git)) or (USER,) for path in paths}

    def before(self, change: ChangeRow) -> Several:
        """Who had a part in what the change replaced, beyond the last commit."""
        git = GitContents(self._workspace, self._store.objects(), self._last_commit)
        earlier = takewhile(lambda each: each.id != change.id, self._changes_to(change.path))
        return _distinct(self._trace(change.path, change.before, list(earlier), git))

    def of_lines(self, path: str, revision: str | None, among: Several) -> Several:
        git = self._workspace.git(os.path.dirname(path))
        if git is None or (edits := self._edits_by(among, path)) is None:
            return among
        content = _read(path) if revision is None else git.content(revision, path)
        if content is None or (committed := git.content(self._last_commit, path)) is None:
            return among
        writers = writers_of(lines_of(committed), lines_of(content), edits) or ()
        return tuple(author for author in among if author.session in writers) or among

    def _edits_by(self, authors: Several, path: str) -> list[tuple[str, LineChange]] | None:
        """Latest first. None where one can't be read."""
        sessions = {author.session for author in authors} - {""}
        edits: list[tuple[str, LineChange]] = []
        for change in reversed(self._changes_to(path)):
            session = self._author_of(change).session
            if session not in sessions or self._is_gits(change):
                continue
            before, after = self._lines(change.before), self._lines(change.after)
            if before is None or after is None or len(edits) >= _MOST_EDITS:
                return None
            edits.append((session, LineChange.between(before, after)))
        return edits

    def _read_lines(self, version: Version) -> Lines | None:
        if not version.exists:
            return Lines()
        is_readable = version.object_id and version.size <= _MOST_COMPARED
        content = self._store.objects().get(version.object_id) if is_readable else None
        return None if content is None else lines_of(content)

    def of_stash(self, path: str, at: float) -> Several:
        for change in self._changes_to(path):
            call = self._call(change.write)
            # Git gives the time in whole seconds.
            is_then = call and call.brings and call.began - 1 <= at <= (call.ended or 0)
            if is_then and (authors := self.before(change)):
                return authors
        return (USER,)

    def of_commits(self, marks: Collection[str]) -> Mapping[str, Author]:
        found = {}
        with suppress(*STORAGE_ERRORS):
            for mark in marks:
                for call in self._store.calls_with_commit(mark)[-1:]:
                    found[mark] = self._caller(call, call.began)
        return found

    def is_only_of_this_turn(self, path: str) -> bool:
        git = GitContents(self._workspace, self._store.objects())
        authors = list(self._authors(path, git)) if path in self._changed else []
        turn = self._store.latest_turn(self._session, self._workspace.project) if authors else None
        return bool(turn and all(a.who == "own" and (a.at or 0) >= turn.started for a in authors))

    def left_in_temp(self, pattern: str) -> bool:
        return left_in_temp(self._context, self._session, pattern)

    def as_found(self, path: str) -> bytes | None:
        version = now = peek(path, self._max_bytes)
        for change in reversed(self._changes_to(path)):
            if change.after.content != version.content or self._author_of(change).who != "own":
                break
            version = change.before
        return None if version is now else self._store.objects().get(version.content)

    def _changes_to(self, path: str) -> list[ChangeRow]:
        try:
            return self._store.changes_to(path)
        except STORAGE_ERRORS:
            return []

    @cached_property
    def _changed(self) -> dict[str, None]:
        try:
            return dict.fromkeys(self._store.paths_changed_by(self._session))
        except STORAGE_ERRORS:  # saving the call meets the same error, and says so
            return {}

    def _authors(self, path: str, git: GitContents | None) -> Iterator[Author]:
        """Latest first, back to the file's creation or, with `git`, to the last commit."""
        try:
            changes = self._store.changes_to(path)
            if not changes:
                yield Author("own", self._session) if self._is_own_output(path) else USER
                return
            now = peek(path, self._max_bytes)
            if is_still(changes[-1].after, path, now):
                now = changes[-1].after
            elif not (changes[-1].after.is_saved and now.is_saved):  # only their sizes may be alike
                yield USER
            last = changes[-1]
            if now == last.after and _is_only_of_mode(last) and git and git.is_committed(path, now):
                yield self._author_of(last)
            yield from self._trace(path, now, changes, git)
        except STORAGE_ERRORS:
            yield USER

    def _trace(
        self, path: str, version: Version, changes: list[ChangeRow], git: GitContents | None
    ) -> Iterator[Author]:
        """The authors of `version`, given the changes that came before it."""
        passed: ChangeRow | None = None
        while not (git and git.is_committed(path, version)):
            if not changes:
                if not (git and self._was_committed(passed, version)):
                    yield USER
                return
            change = changes[-1]
            if not _has_same_content(change.after, version):
                yield USER
                if git and change.at < git.committed_at(path):
                    return
                version = change.after
                continue
            passed, alike = change, _pop_alike(changes)
            version = yield from self._step_back(alike, changes, git)
            if not version.exists:
                return

    def _was_committed(self, change: ChangeRow | None, version: Version) -> bool:
        """As the change's turn began. A pull may have brought other commits since."""
        if change is None or not any(map(self._is_gits, self._changes_to(change.path))):
            return False
        if not ((turn := self._turn(change.turn)) and turn.head):
            return False
        git = GitContents(self._workspace, self._store.objects(), turn.head)
        return git.is_committed(change.path, version)

    def _is_gits(self, change: ChangeRow) -> bool:
        call = self._call(change.write)
        return call is not None and bool(call.brings)

    def _before_the_stash(
        self, pop: ChangeRow, earlier: list[ChangeRow]
    ) -> Generator[Author, None, Version]:
        """For work that git merged with other commits as it came out of a stash."""
        if not (earlier and self._is_gits(earlier[-1])):
            yield USER
        version = pop.before
        while earlier and self._is_gits(earlier[-1]):
            version = earlier.pop().before
        return version

    def _step_back(
        self, alike: Sequence[ChangeRow], earlier: list[ChangeRow], git: GitContents | None
    ) -> Generator[Author, None, Version]:
        """Yields one change's authors. Returns the version to follow next, or else ABSENT."""
        change = alike[0]
        turn, call = self._turn(change.turn), self._call(change.write)
        is_undo = turn is not None and turn.kind != "turn"
        if is_undo or (call and call.brings == "stash"):
            if _rewind(earlier, change.after):
                return change.after
            return (
                change.before if is_undo else (yield from self._before_the_stash(change, earlier))
            )
        yield from map(self._author_of, alike)
        if change.brought and call:
            yield from self._trace_source(change, git)
            return ABSENT
        if call and self._may_be_last_copy(change, call, is_for_loss=git is None):
            yield USER
        return change.before

    def _may_be_last_copy(self, change: ChangeRow, call: CallRow, is_for_loss: bool) -> bool:
        """A command's file is its session's to commit, but not to delete once the original goes."""
        may_be_copy = is_archive(change.path) or (is_for_loss and not change.before.exists)
        return may_be_copy and call.open_ended and self._has_lost_original(call)

    def _original_is_gone(self, call: CallRow) -> bool:
        changes = (c for c in self._store.changes_of(call.turn) if c.at >= call.began)
        calls = (c for c in self._store.calls_of(call.turn) if c.began >= call.began)
        if gone_source(call) or unsaved_loss(changes, calls, self._workspace):
            return True
        if (commits := dropped_commits(call, self._workspace)) is None:
            return True
        authors = self.of_commits([commit.mark for commit in commits])
        return any(authors.get(commit.mark, USER).who != "own" for commit in commits)

    def _trace_source(self, arrival: ChangeRow, git: GitContents | None) -> Iterator[Author]:
        """A file that was moved here has the authors that it had before."""
        for change in self._changes_by(arrival.write):
            if change.path != arrival.path and change.before.content == arrival.after.content:
                changes = self._store.changes_to(change.path)
                earlier = changes[: changes.index(change)] if change in changes else []
                yield from self._trace(change.path, change.before, earlier, git)
                return
        yield USER

    def _author_of(self, change: ChangeRow) -> Author:
        call = self._call(change.write)
        return self._caller(call, change.at) if call else USER

    def _caller(self, call: CallRow, at: float) -> Author:
        turn = self._turn(call.turn)
        if turn is None or (call.ended and not call.reported):
            return USER
        if turn.session == self._session:
            return Author("own", turn.session, turn.agent, at)
        is_live = self._is_live(turn.session, turn.project)
        return Author("other", turn.session, turn.agent, at, is_live)

    def _session_is_live(self, session: str, project: str) -> bool:
        latest = self._store.latest_turn(session, project)
        return latest is not None and session_is_live(latest)

    def _is_own_output(self, path: str) -> bool:
        """For a file that no snapshot lists: one of its commands wrote it, in a folder it made."""
        folder = path
        while folder not in self._own_folders:
            folder, name = os.path.split(folder)
            if not name:
                return False
        try:
            status = os.lstat(path)
            if folder != path and self._store.changes_to(path):
                return False
        except STORAGE_ERRORS:
            return False
        written = latest_time(status.st_mtime_ns)
        return any(began <= written <= ended + CLOCK_TICK for began, ended in self._command_times)

    @cached_property
    def _own_folders(self) -> set[str]:
        try:
            return self._store.folders_made_by(self._session)
        except STORAGE_ERRORS:
            return set()

    @cached_property
    def _command_times(self) -> list[tuple[float, float]]:
        return [(call.began, call.ended or 0) for call in self._store.commands_of(self._session)]


def _read(path: str) -> bytes | None:
    with suppress(OSError):
        if os.path.isfile(path) and os.path.getsize(path) <= _MOST_COMPARED:
            return Path(path).read_bytes()
    return None


def _has_same_content(one: Version, other: Version) -> bool:
    if one.is_saved == other.is_saved:
        return one.content == other.content
    return one.exists and other.exists and one.size == other.size


def _is_only_of_mode(change: ChangeRow) -> bool:
    return change.before._replace(mode=change.after.mode) == change.after


def _pop_alike(changes: list[ChangeRow]) -> list[ChangeRow]:
    """A change that more than one session may have made has a row for each."""
    alike = [changes.pop()]
    while changes and (changes[-1].before, changes[-1].after) == (alike[0].before, alike[0].after):
        alike.append(changes.pop())
    return alike


def _rewind(changes: list[ChangeRow], version: Version) -> bool:
    """Drop the changes since the file last held this version. False if it never did."""
    for place in reversed(range(len(changes))):
        if changes[place].before.content == version.content:
            del changes[place:]
            return True
    return False


def _distinct(authors: Iterator[Author]) -> Several:
    latest: dict[str, Author] = {}
    for author in authors:
        latest.setdefault(author.session, author)
    return tuple(latest.values())

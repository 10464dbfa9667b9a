"""The files that an undo would take away, though what they hold may exist nowhere else."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache, partial

from compass.authorship.authors import RecordedAuthors
from compass.authorship.lines import lines_of
from compass.authorship.originals import dropped_commits, gone_source, unsaved_loss
from compass.authorship.repository import GitContents
from compass.base.git import repository_of
from compass.base.state import cached_property
from compass.context import Context
from compass.effects.places import is_cache
from compass.store.change_rows import ChangeRow
from compass.store.versions import Version, peek
from compass.undo.steps import FileSteps, Span, by_file

_ONLY_COPY = "it came from elsewhere, and may be the only copy"
_OUT_OF_STASH = "it came out of a stash, and may be the only copy of that work"
_OUT_OF_DROPPED = "it may be the only copy of work from a stash or a branch that is gone"
_TAKEN_OUT = "it may be the only copy of what the turn took out of"


class OnlyCopies:
    def __init__(self, context: Context, span: Span) -> None:
        self._span, self._workspace = span, span.workspace(context)
        self._context, self._objects = context, span.store.objects()

    def among(self, files: Sequence[FileSteps], coming: Mapping[str, Version]) -> dict[str, str]:
        """The reason for each. `coming` is what the undo puts at each path that it changes."""
        if self._span.turn.kind != "turn":
            return {}
        files = [file for file in files if file.after.exists and not file.is_folder]
        reasons = dict.fromkeys(self._from_elsewhere(files, coming), _ONLY_COPY)
        reasons |= dict.fromkeys(self._from_a_stash(files), _OUT_OF_STASH)
        reasons = dict.fromkeys(self._from_dropped_commits(files), _OUT_OF_DROPPED) | reasons
        reasons = dict(self._taken_from_what_stays(files, coming)) | reasons
        source_of = cache(partial(self._gone_source, coming))
        for file in files:
            sources = (source_of(step.write) for step in file.steps)
            lost = self._lost or next(filter(None, sources), "")
            if lost and self._is_made_by_command(file):
                reasons.setdefault(file.path, f"it may be all that is left of {lost}")
        return reasons

    def _from_elsewhere(
        self, files: Sequence[FileSteps], coming: Mapping[str, Version]
    ) -> list[str]:
        coming_back = {version.content for version in coming.values()}
        foreign = {
            step.path: step.after
            for file in files
            for step in file.steps
            if step.after.content not in coming_back and self._is_foreign(step)
        }
        kept = self._kept_elsewhere(foreign, coming)
        return [path for path, version in foreign.items() if version.content not in kept]

    def _from_a_stash(self, files: Sequence[FileSteps]) -> Iterator[str]:
        """Not what the turn had stashed itself. Git soon forgets a stash that was popped."""
        git = GitContents(self._workspace, self._objects)
        for file in files:
            calls = (self._span.calls.get(step.write) for step in file.steps)
            brought = [call.brings for call in calls if call and call.brings]
            if brought[:1] == ["stash"] and not git.is_committed(file.path, file.after):
                yield file.path

    def _from_dropped_commits(self, files: Sequence[FileSteps]) -> Iterator[str]:
        paths, contents = self._dropped
        git = GitContents(self._workspace, self._objects)
        for file in files:
            is_theirs = file.path in paths or any(s.after.content in contents for s in file.steps)
            if is_theirs and not git.is_committed(file.path, file.after):
                yield file.path

    @cached_property
    def _dropped(self) -> tuple[set[str], set[str]]:
        """The files of the named commits that are gone, and what the naming calls wrote."""
        calls = self._span.calls.values()
        own = {mark for call in calls for mark in call.made_commits.split()}
        paths, readers = set[str](), set()
        for call in calls:
            commits = dropped_commits(call, self._workspace)
            older = [commit for commit in commits or () if commit.mark not in own]
            paths.update(*(commit.files for commit in older))
            if older or commits is None:
                readers.add(call.id)
        return paths, {step.after.content for step in self._span.all_steps if step.write in readers}

    def _taken_from_what_stays(
        self, files: Sequence[FileSteps], coming: Mapping[str, Version]
    ) -> Iterator[tuple[str, str]]:
        """The turn may have moved work out of a file that isn't going back."""
        authors = RecordedAuthors(self._context, self._span.turn.session, self._head)
        gained = cache(self._lines_gained)
        for source in self._staying(coming) if files else ():
            removed = self._lines_removed(source)
            has_shrunk = not source.before.is_saved and 0 < source.after.size < source.before.size
            if not (removed or has_shrunk):
                continue
            # A new file may hold it in any form, which is too much doubt for the agent's own.
            is_others = any(a.who != "own" for a in authors.before(source.steps[0]))
            reason = f"{_TAKEN_OUT} {source.shown(self._workspace)}"
            for file in files:
                if (is_others and not file.before.exists) or removed & gained(
                    file.before, file.after
                ):
                    yield file.path, reason

    @property
    def _head(self) -> str:
        return self._span.turn.head or "HEAD"

    def _staying(self, coming: Collection[str]) -> list[FileSteps]:
        """Those that had uncommitted content when a call changed them."""
        changed = by_file(step for step in self._span.all_steps if not step.undone)
        files = [
            file
            for file in changed
            if file.last_call and file.before.size and file.path not in coming
            if not (is_cache(file.path) or "/.git/" in file.path)
        ]
        git = GitContents(self._workspace, self._objects, self._head)
        git.look_up(file.path for file in files)
        return [file for file in files if not git.is_committed(file.path, file.before)]

    def _lines_removed(self, file: FileSteps) -> set[bytes]:
        """Those that are neither there again nor committed."""
        removed = self._lines_gained(file.after, file.before)
        if not removed or peek(file.path, file.before.size) == file.before:
            return set()
        git = self._workspace.git(repository_of(os.path.dirname(file.path)) or "")
        return removed.difference(lines_of(git.content(self._head, file.path) if git else None))

    def _lines_gained(self, before: Version, after: Version) -> set[bytes]:
        old, new = (
            self._objects.get(v.object_id) if v.object_id else None for v in (before, after)
        )
        return lines_of(new).keys() - lines_of(old).keys()

    def _is_foreign(self, step: ChangeRow) -> bool:
        """Whether it put there a content that the turn didn't write, as a move or a copy does."""
        if not step.after.size:
            return False
        if step.brought and step.after.content not in self._written:
            return True
        return step.after.content in self._gone_elsewhere

    @cached_property
    def _written(self) -> set[str]:
        return {s.after.content for s in self._span.steps if s.write and not s.brought}

    @cached_property
    def _gone_elsewhere(self) -> set[str]:
        """The contents from before the turn that have been deleted or replaced since it began."""
        own = {(step.path, step.after.content) for step in self._span.all_steps if step.write}
        changes = self._span.store.changes_since(self._span.turn.started)
        replaced = (c for c in changes if c.before.content != c.after.content)
        return {c.before.content for c in replaced if (c.path, c.before.content) not in own}

    def _kept_elsewhere(self, files: Mapping[str, Version], changing: Collection[str]) -> set[str]:
        """The contents that git holds, or another file of the project does, as after `cp -p`."""
        kept = {files[p].content for p in GitContents(self._workspace, self._objects).held(files)}
        wanted = {version.object_id for version in files.values()} - kept - {""}
        listings = self._span.store.listings(self._workspace.project) if wanted else {}
        for folder, listing in listings.items():
            for name, entry in listing.unpack().items():
                is_twin = entry.content in wanted and f"{folder}/{name}" not in changing
                if is_twin and peek(f"{folder}/{name}", entry.size).content == entry.content:
                    kept.add(entry.content)
        return kept

    @cached_property
    def _lost(self) -> str:
        return unsaved_loss(self._span.all_steps, self._span.calls.values(), self._workspace)

    def _gone_source(self, coming: Mapping[str, Version], call_id: str) -> str:
        call = self._span.calls.get(call_id)
        path = gone_source(call, coming) if call else ""
        return path and self._workspace.shorten(path)

    def _is_made_by_command(self, file: FileSteps) -> bool:
        calls = (self._span.calls.get(step.write) for step in file.steps)
        if not any(call and call.open_ended for call in calls):
            return False
        # An archive may have been written over an earlier one.
        content = self._objects.get(file.after.object_id) if file.after.object_id else None
        return not file.before.exists or b"\0" in (content or b"")

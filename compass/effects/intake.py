"""Whose work a call takes into a commit, the index or a stash, or destroys."""

import os
import re
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import islice
from tempfile import TemporaryDirectory
from typing import NamedTuple, TypeVar

from compass.base.git import Commit, Git, Uncommitted, git_variables
from compass.base.secrets import holds_a_key
from compass.base.text import read_text
from compass.effects.paths import covers
from compass.model.authors import USER, Author, Authors, Several
from compass.model.effect import Target
from compass.model.impact import LOSING, Intake, Selection, Share, Taking
from compass.model.workspace import Workspace

_Item = TypeVar("_Item")

LOCK_FILES = (".lock", "-lock.json", "-lock.yaml", "/go.sum")

_LISTED = 20
_MOST_READ = 200  # new files searched for a key
_CHARS_READ = 16_000
_MOST_STASHES = 20
_MOST_COMPARED = 20  # files whose lines are traced
_MOST_REMOVALS = 200  # past as many, the loss is unknown anyway
_WHOLE_TREE = (":/",)
_WRITTEN_BY_TEST_RUNS = (*LOCK_FILES, ".snap")
_SECRET_NAME = re.compile(
    r"""\.env(?:\.(?!.*(?:example|sample|template|dist|defaults|schema|test|ci)$)[\w.-]+)?
    |id_(?:rsa|dsa|ecdsa|ed25519)|.+\.(?:p12|pfx|jks|tfstate)|\.(?:netrc|pgpass|htpasswd)
    |\.git-credentials|(?:credentials|secrets?)\.(?:json|ya?ml|toml)|master\.key""",
    re.VERBOSE | re.IGNORECASE,
)


@dataclass(slots=True)
class Taken:
    """The files that a line's git commands take. Paths are absolute."""

    files: dict[str, Taking] = field(default_factory=dict)  # with the last that happens to each
    committed: dict[Target, list[str]] = field(default_factory=dict)  # by the commit
    dropped: set[str] = field(default_factory=set)  # just after being stashed or staged
    unstashed: set[tuple[str, int]] = field(default_factory=set)  # dropped; with the stash's time
    maybe_back: set[tuple[str, int]] = field(default_factory=set)  # the same, but changed again
    replaced: dict[Commit, Taking] = field(default_factory=dict)
    revisions: dict[str, str] = field(default_factory=dict)  # where not the file's own content
    forced_in: set[str] = field(default_factory=set)
    new: set[str] = field(default_factory=set)  # the last commit doesn't have them
    upcoming: set[str] = field(default_factory=set)  # the same line creates them
    possible: dict[str, Taking] = field(default_factory=dict)  # the line doesn't show which
    why_unknown: str = ""


class _Part(NamedTuple):
    path: str
    verb: Taking
    author: Author


def taken_by(targets: Sequence[Target], workspace: Workspace) -> Taken:
    if not (workspace.on_disk and any(target.selection for target in targets)):
        return Taken()
    with ExitStack() as cleanup:
        line = _Line(workspace, cleanup)
        for target in targets:
            line.follow(target)
    return line.taken


class _Line:
    """Git tells what is uncommitted now. This follows what each command makes of that."""

    def __init__(self, workspace: Workspace, cleanup: ExitStack) -> None:
        self.taken = Taken()
        self._workspace = workspace
        self._cleanup = cleanup
        self._staged: dict[str, bool] = {}  # where the line has changed that
        self._gone: set[str] = set()  # committed or stashed
        self._stashes: list[list[str]] = []  # the line's own, newest last
        self._applied: set[str] = set()
        self._removals: list[Target] = []
        self._initialised: list[str] = []
        self._ignores_more = False

    def follow(self, target: Target) -> None:
        if target.is_path:
            self._note_file(target)
        elif target.is_command("git", "init"):
            self._initialised.append(target.folder)
        elif target.selection and (git := self._git(target.selection.folder)):
            self._apply(target, target.selection, git)

    def _note_file(self, target: Target) -> None:
        if target.action in ("delete", "discard", "move"):
            self._note_removal(target)
            return
        self._ignores_more |= target.name.endswith(("/.gitignore", "/info/exclude"))
        if target.exact and not os.path.lexists(target.name):
            self.taken.upcoming.add(target.name)

    def _note_removal(self, target: Target) -> None:
        if not target.exact or len(self._removals) >= _MOST_REMOVALS:
            return
        self._removals.append(target)
        if "modified" in target.only:  # to git, a file that the line has staged is tracked
            added = self.taken.new.intersection(self._staged_by_line())
            self.taken.dropped.update(path for path in added if covers(target.name, path))

    def _git(self, folder: str) -> Git | None:
        if git := self._workspace.git(folder):
            return git
        if folder not in self._initialised or not os.path.isdir(folder):
            if "*" in folder:
                self.taken.why_unknown = "the command doesn't show where it runs"
            return None
        # An empty repository elsewhere stands in for the one that the line is about to make.
        stand_in = self._cleanup.enter_context(TemporaryDirectory(prefix="compass-"))
        variables = self._workspace.git_variables or git_variables(os.environ)
        variables += (("GIT_DIR", stand_in),)
        budget = self._workspace.git_budget
        Git(stand_in, variables, budget=budget).run("init", "--bare", "--template=")
        return Git(folder, (*variables, ("GIT_WORK_TREE", folder)), budget=budget)

    def _apply(self, target: Target, selection: Selection, git: Git) -> None:
        if selection.pathspecs is None:
            self.taken.why_unknown = "the command doesn't show which files"
            if selection.verb == "add":
                anything = self._uncommitted((), git, with_untracked=True)
                self.taken.possible |= {entry.path: "may stage" for entry in anything}
            return
        match selection.verb:
            case "add":
                self._add(selection.pathspecs, selection.options, git)
            case "commit":
                self.taken.committed[target] = self._commit(selection, git)
            case "unstage":
                self._unstage(selection.pathspecs, git)
            case "stash":
                self._stash(selection.pathspecs, selection.options, git)
            case "unstash":
                self._unstash(selection.name, pops=target.act.endswith("pop"))
            case "drop":
                self._drop(selection.name, git)

    def _add(self, pathspecs: Sequence[str], options: Collection[str], git: Git) -> None:
        if not (pathspecs or {"-A", "-u", "-p"}.intersection(options)):
            return
        takes_new = not {"-u", "-p"}.intersection(options)
        entries = self._uncommitted(pathspecs, git, with_untracked=takes_new)
        paths = [entry.path for entry in entries if entry.unstaged or not self._is_staged(entry)]
        if takes_new:
            paths += self._beyond_status(pathspecs, git, is_forced="-f" in options)
        self._staged |= dict.fromkeys(paths, True)
        self._take(paths, "stages")

    def _beyond_status(self, pathspecs: Sequence[str], git: Git, is_forced: bool) -> list[str]:
        """The files that the line creates first, and those that git ignores."""
        upcoming = set(_named_by(pathspecs, self.taken.upcoming, git))
        ignored = git.ignored(upcoming) or set()
        if is_forced:
            ignored.update(self._known(git.ignored_files(pathspecs or _WHOLE_TREE)))
            self.taken.forced_in |= ignored
        paths = upcoming | ignored if is_forced else upcoming - ignored
        self.taken.new |= paths
        return sorted(paths)

    def _commit(self, selection: Selection, git: Git) -> list[str]:
        pathspecs, options = selection.pathspecs or (), selection.options
        paths = []
        if pathspecs or "-a" in options:
            paths += self._tracked_changes(pathspecs, git)
        if "-i" in options or not (pathspecs or "-o" in options):
            staged = self._staged_in((), git)
            as_indexed = set(staged).difference(paths, self._staged, self.taken.possible)
            self.taken.revisions |= dict.fromkeys(as_indexed, "")
            paths += staged
        self._take(paths, "commits")
        self._gone.update(paths)
        return list(dict.fromkeys(paths))

    def _unstage(self, pathspecs: Sequence[str], git: Git) -> None:
        for path in self._staged_in(pathspecs, git):
            if self._staged.get(path):
                self.taken.files.pop(path, None)
            else:
                self._take([path], "unstages")
            self._staged[path] = False

    def _stash(self, pathspecs: Sequence[str], options: Collection[str], git: Git) -> None:
        paths = self._staged_in(pathspecs, git)
        if "-S" not in options:
            with_untracked = "-u" in options or "-a" in options
            paths += [entry.path for entry in self._uncommitted(pathspecs, git, with_untracked)]
        if "-a" in options:
            paths += self._known(git.ignored_files(pathspecs or _WHOLE_TREE))
        self._take(paths, "stashes")
        self._gone.update(paths)
        self._stashes += [paths] if paths else []

    def _unstash(self, name: str, pops: bool) -> None:
        self._applied.add(name)
        if self._stashes and name == "0":
            self._gone.difference_update(self._stashes.pop() if pops else self._stashes[-1])

    def _drop(self, name: str, git: Git) -> None:
        if "*" in name:
            self._drop_all(git)
        elif name in self._applied:
            return
        elif self._stashes and name == "0":
            self.taken.dropped.update(self._stashes.pop())
        else:
            stash = f"stash@{{{name}}}" if name.isdecimal() else name
            self._drop_stored(stash, git)

    def _drop_all(self, git: Git) -> None:
        self.taken.dropped.update(*self._stashes)
        stashes = (git.run("rev-list", "--walk-reflogs", "refs/stash", "--") or "").split()
        for stash in stashes[:_MOST_STASHES]:
            self._drop_stored(stash, git)
        if stashes[_MOST_STASHES:]:
            self.taken.why_unknown = f"Compass looks at {_MOST_STASHES} stashes at most"

    def _drop_stored(self, stash: str, git: Git) -> None:
        commit = git.commit_id(stash)
        if commit is None:
            self.taken.why_unknown = self._workspace.git_failure
        elif commit:
            made_at = int(git.run("log", "-1", "--format=%ct", commit, "--") or 0)
            held, changed = self._only_in(commit, git), self._known(git.status(_WHOLE_TREE))
            maybe_back = held.intersection(entry.path for entry in changed)
            self.taken.unstashed.update((path, made_at) for path in held - maybe_back)
            self.taken.maybe_back.update((path, made_at) for path in maybe_back)

    def _only_in(self, commit: str, git: Git) -> set[str]:
        """The files of a stash that are different now."""
        held = set(self._known(git.differing(f"{commit}^", commit)))
        held.intersection_update(self._known(git.changed_since(commit)))
        for untracked in git.commits(f"{commit}^3", most=1) or ():
            held.update(path for path in untracked.files if not os.path.lexists(path))
        return held

    def _staged_in(self, pathspecs: Sequence[str], git: Git) -> list[str]:
        entries = self._uncommitted(pathspecs, git, with_untracked=False)
        paths = [entry.path for entry in entries if self._is_staged(entry)]
        return paths + _named_by(pathspecs, self._staged_by_line(), git)

    def _staged_by_line(self) -> list[str]:
        staged = (path for path, is_staged in self._staged.items() if is_staged)
        return [path for path in staged if path not in self._gone]

    def _tracked_changes(self, pathspecs: Sequence[str], git: Git) -> list[str]:
        entries = self._uncommitted(pathspecs, git, with_untracked=False)
        return [entry.path for entry in entries] + self._staged_in(pathspecs, git)

    def _is_staged(self, entry: Uncommitted) -> bool:
        return self._staged.get(entry.path, entry.staged)

    def _uncommitted(
        self, pathspecs: Sequence[str], git: Git, with_untracked: bool
    ) -> list[Uncommitted]:
        status = git.status(pathspecs or _WHOLE_TREE, untracked="all" if with_untracked else "no")
        entries = list(filter(self._is_still_there, self._known(status)))
        if self._ignores_more and any(entry.state == "untracked" for entry in entries):
            self.taken.why_unknown = "it first changes what git ignores"
            entries = [entry for entry in entries if entry.state != "untracked"]
        self.taken.new.update(entry.path for entry in entries if entry.is_new)
        return entries

    def _is_still_there(self, entry: Uncommitted) -> bool:
        removals = (each for each in self._removals if not each.only or entry.state in each.only)
        is_removed = any(covers(removal.name, entry.path) for removal in removals)
        return not (is_removed or entry.path in self._gone)

    def _take(self, paths: Sequence[str], verb: Taking) -> None:
        self.taken.files |= dict.fromkeys(paths, verb)

    def _known(self, answer: list[_Item] | None) -> list[_Item]:
        if answer is None:
            self.taken.why_unknown = self._workspace.git_failure
        return answer or []


def _named_by(pathspecs: Sequence[str], paths: Iterable[str], git: Git) -> list[str]:
    """For files that git can't be asked about, because the line has yet to create or stage them."""
    plain = (re.sub(r"^:(?:\(literal\)|/$)", "", pathspec) for pathspec in pathspecs)
    names = [os.path.normpath(os.path.join(git.folder, name or git.top)) for name in plain]
    return [path for path in paths if any(covers(name, path) for name in names or [git.top])]


def dropped_work(taken: Taken, authors: Authors) -> set[str]:
    """What is dropped of others' work. Making a stash doesn't make its contents the session's."""
    known = [*authors.of(taken.dropped - taken.upcoming).items(), *_in_stashes(taken, authors)]
    return {path for path, who in known if {each.who for each in who} != {"own"}}


def _in_stashes(taken: Taken, authors: Authors) -> Iterator[tuple[str, Several]]:
    """The authors of what goes with the stashes. A session's part may be back in its file."""
    yield from ((path, authors.of_stash(path, at)) for path, at in sorted(taken.unstashed))
    now = authors.of({path for path, _ in taken.maybe_back})
    for path, at in sorted(taken.maybe_back):
        back = {author.session for author in now[path]}
        others = (author for author in authors.of_stash(path, at) if author.who == "other")
        if missing := tuple(author for author in others if author.session not in back):
            yield path, missing


def intake_of(taken: Taken, workspace: Workspace, authors: Authors) -> Intake | None:
    files = taken.files
    others = list(filter(_is_others_work, _parts_in_files(taken, authors)))
    at_risk = [part for part in _parts_at_risk(taken, authors) if part.author.is_live]
    if not (files or at_risk or taken.why_unknown):
        return None
    added = sorted(path for path, verb in files.items() if verb in ("stages", "commits"))
    forced_in = [path for path in added if path in taken.forced_in]
    secrets = _secrets_among([path for path in added if path in taken.new])
    return Intake(
        shares=_shares([*at_risk, *others], workspace),
        own=len(files.keys() - {part.path for part in others}),
        forced_in=tuple(map(workspace.shorten, forced_in[:_LISTED])),
        secrets=tuple(map(workspace.shorten, islice(secrets, _LISTED))),
        why_unknown=taken.why_unknown,
    )


def _parts_in_files(taken: Taken, authors: Authors) -> Iterator[_Part]:
    stashed = _in_stashes(taken, authors)
    yield from (_Part(path, "discards", author) for path, who in stashed for author in who)
    existing = sorted(taken.files.keys() - taken.upcoming - {path for path, _ in taken.unstashed})
    known = dict(authors.of(existing))
    shared = [path for path in existing if len(known.get(path, ())) > 1]
    for path in shared[:_MOST_COMPARED]:  # one's hunk may be committed, or not staged
        revision = taken.revisions.get(path) if taken.files[path] == "commits" else None
        known[path] = authors.of_lines(path, revision, known[path])
    for path in existing:
        yield from (_Part(path, taken.files[path], author) for author in known.get(path) or (USER,))


def _parts_at_risk(taken: Taken, authors: Authors) -> Iterator[_Part]:
    """Those that count only where they are a live session's."""
    for path, who in authors.of(sorted(taken.possible.keys() - taken.files.keys())).items():
        yield from (_Part(path, taken.possible[path], author) for author in who)
    committers = authors.of_commits([commit.mark for commit in taken.replaced])
    for commit, verb in taken.replaced.items():
        yield from (_Part(path, verb, committers.get(commit.mark, USER)) for path in commit.files)


def _is_others_work(part: _Part) -> bool:
    if part.author == USER and part.verb not in LOSING:
        return not part.path.endswith(_WRITTEN_BY_TEST_RUNS)  # no change is put down to such a run
    return part.author.who != "own"


def _shares(parts: Iterable[_Part], workspace: Workspace) -> tuple[Share, ...]:
    groups: dict[tuple[str, Taking], dict[str, Author]] = {}
    for path, verb, author in parts:
        groups.setdefault((author.session, verb), {}).setdefault(path, author)
    shares = [_share(verb, group, workspace) for (_, verb), group in groups.items()]
    return tuple(sorted(shares, key=lambda share: (not share.is_live, bool(share.session))))


def _share(verb: Taking, group: Mapping[str, Author], workspace: Workspace) -> Share:
    latest = max(group.values(), key=lambda author: author.at or 0)
    return Share(
        verb,
        len(group),
        tuple(map(workspace.shorten, islice(group, _LISTED))),
        session=latest.session,
        agent=latest.agent,
        is_live=latest.is_live,
        seconds_ago=None if latest.at is None else int(time.time() - latest.at),
    )


def _secrets_among(paths: Sequence[str]) -> Iterator[str]:
    for count, path in enumerate(paths):
        is_named_so = _SECRET_NAME.fullmatch(os.path.basename(path))
        if is_named_so or (count < _MOST_READ and _holds_a_key(path)):
            yield path


def _holds_a_key(path: str) -> bool:
    if os.path.islink(path) or not os.path.isfile(path):
        return False
    try:
        return holds_a_key(read_text(path, _CHARS_READ))
    except OSError:
        return False

"""The one place that asks git. A repository's own settings can name programs; none is run.

Every answer is None where git is missing, fails or takes too long. That means unknown: it never
stands for "no" or "nothing changed".
"""

import codecs
import math
import os
import re
import shlex
import subprocess
import time
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

from compass.base.stamps import Stamp, file_stamp, fingerprint

TIME_LIMIT_SECONDS = 2.0  # for one answer
BUDGET_SECONDS = 4.0  # for one piece of work, after which git is not started again

FileState = Literal["committed", "modified", "untracked", "ignored"]
GitVariables = tuple[tuple[str, str], ...]

_SAFE_SETTINGS = (
    "core.fsmonitor=",  # before 2.36, `false` names a program
    f"core.hooksPath={os.devnull}",
    "core.quotePath=false",
    "diff.autoRefreshIndex=false",  # it would lock and write the index, whatever else is set
    "log.showSignature=false",
    "protocol.allow=never",  # a partial clone would fetch missing objects
)
_NO_DIFF_PROGRAMS = ("--no-ext-diff", "--no-textconv")
_SAFE_OPTIONS = {
    "diff": (*_NO_DIFF_PROGRAMS, "--ignore-submodules=all"),
    "log": _NO_DIFF_PROGRAMS,
    "show": _NO_DIFF_PROGRAMS,
    "status": ("--ignore-submodules=all",),
}
_PLAIN_NAMES = ("--no-renames", "--no-relative", "-z")
_COMPARES_CONTENT = ("status", "diff", "hash-object")
_LOCATIONS = ("HOME", "PATH", "XDG_CONFIG_HOME")
_CONFIG_FILES = ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM")
# Other settings in variables can hold credentials.
_HARMLESS_SETTING = re.compile(
    r"safe\.directory|push\.default|remote\.pushdefault|core\.(?:excludesfile|autocrlf|eol)",
    re.IGNORECASE,
)
_MOST_SETTINGS = 100
_USUAL_DEFAULTS = ("main", "master", "trunk")
_STATES: Mapping[str, FileState] = {"??": "untracked", "!!": "ignored"}
_SUBMODULE_MODE = "160000"
_NOT_TRUSTED = re.compile(rb"dubious ownership|unsafe repository")
_INDEXED_STAMP = re.compile(
    r"(?<![^\n])([^\0\n]+)\0  ctime: (\d+):(\d+)\n(?:  .*\n){3}  size: (\d+).*\n", re.ASCII
)
_MOST_TAGGED = 200  # commits
_MOST_FILTERED = 2_000


def repository_of(path: str) -> str | None:
    """The top of the working tree that holds this absolute path."""
    while not os.path.lexists(os.path.join(path, ".git")):
        path, name = os.path.split(path)
        if not name:
            return None
    return path


def git_folder(repository: str) -> str:
    """The folder with this working tree's HEAD and index."""
    folder = os.path.join(repository, ".git")
    link = _link_in(folder).removeprefix("gitdir: ")  # a worktree or a submodule
    return os.path.normpath(os.path.join(repository, link)) if link else folder


def common_folder(repository: str) -> str:
    """The folder with the refs and the config, which all of a repository's worktrees share."""
    folder = git_folder(repository)
    return os.path.realpath(os.path.join(folder, _link_in(f"{folder}/commondir")))


def is_linked_worktree(folder: str) -> bool:
    return os.path.isfile(f"{git_folder(folder)}/commondir")


def in_main_worktree(folder: str) -> str:
    """The same folder in the repository's main working tree. Any other folder is itself."""
    folder = os.path.realpath(folder)
    repository = repository_of(folder)
    if repository is None or not is_linked_worktree(repository):
        return folder
    own, common = git_folder(repository), common_folder(repository)
    if Path(own).resolve().parent != Path(common, "worktrees"):
        return folder
    # Anyone can write a `.git` file that names a repository, so that one must name it back.
    named_back = os.path.dirname(os.path.join(own, _link_in(f"{own}/gitdir")))
    if os.path.realpath(named_back) != repository:
        return folder
    main = common.removesuffix("/.git")  # a bare repository stands for itself
    return main + folder[len(repository) :]


def _link_in(file: str) -> str:
    """The path that one of git's pointer files holds. Empty where there is none."""
    if not os.path.isfile(file):
        return ""
    try:
        return os.fsdecode(Path(file).read_bytes()).rstrip("\r\n").partition("\0")[0]
    except OSError:
        return ""


class Uncommitted(NamedTuple):
    """A file that differs from the last commit, or a whole folder that git doesn't track."""

    path: str
    state: FileState
    staged: bool = False  # the index differs from the last commit
    unstaged: bool = False  # a tracked file differs from the index
    is_new: bool = False  # the last commit doesn't have it


class Tracked(NamedTuple):
    path: str
    is_submodule: bool
    is_overlooked: bool  # git was told not to look for changes to it


class Commit(NamedTuple):
    id: str
    subject: str
    files: tuple[str, ...]
    authored: str = ""  # Unix time

    @property
    def mark(self) -> str:
        """Names it as its id does, but outlasts a rebase."""
        return f"{self.authored}-{zlib.crc32(os.fsencode(self.subject)):08x}"


@dataclass(slots=True)
class Budget:
    """The time that one piece of work may spend on git, and what went wrong meanwhile."""

    seconds: float = BUDGET_SECONDS
    spent: float = 0.0
    failure: str = ""  # why the latest answer that was None was so
    outage: str = ""  # a failure that the user should hear of: git is missing, slow or refusing
    settings: dict[str, dict[str, str] | None] = field(default_factory=dict)  # by repository

    def fail(self, failure: str, *, is_outage: bool = True) -> None:
        self.failure = failure
        if is_outage:
            self.outage = self.outage or failure


def git_variables(env: Mapping[str, str]) -> GitVariables:
    """What makes git answer Compass as it would answer the caller. It holds no secret."""
    kept = {name: env[name] for name in (*_LOCATIONS, *_CONFIG_FILES) if name in env}
    harmless = [pair for pair in _settings_in(env) if _HARMLESS_SETTING.fullmatch(pair[0])]
    for index, (key, value) in enumerate(harmless):
        kept |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
        kept["GIT_CONFIG_COUNT"] = str(index + 1)
    return tuple(kept.items())


def _settings_in(env: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    count = env.get("GIT_CONFIG_COUNT", "")
    for index in range(min(int(count[:9]), _MOST_SETTINGS) if count.isdecimal() else 0):
        yield env.get(f"GIT_CONFIG_KEY_{index}", ""), env.get(f"GIT_CONFIG_VALUE_{index}", "")
    if "GIT_CONFIG_PARAMETERS" in env:
        with suppress(ValueError):  # git can't read them either
            for setting in shlex.split(env["GIT_CONFIG_PARAMETERS"])[:_MOST_SETTINGS]:
                yield setting.partition("=")[::2]


class Git:
    """Git, as run in one folder. Paths are absolute, both ways. Make one for each piece of work."""

    def __init__(
        self,
        folder: str,
        variables: GitVariables | None = None,
        time_limit: float = TIME_LIMIT_SECONDS,
        budget: Budget | None = None,
    ) -> None:
        self.folder = folder
        self.top = repository_of(folder) or folder
        self._variables = git_variables(os.environ) if variables is None else variables
        self._time_limit = time_limit
        self.budget = budget or Budget(seconds=math.inf)

    def branch(self) -> str | None:
        """Empty on a detached HEAD."""
        ref = self._line("symbolic-ref", "-q", "HEAD")
        return ref and ref.removeprefix("refs/heads/")

    def default_branch(self, remote: str = "origin") -> str | None:
        """The remote's HEAD, or else the first of the usual names that the repository has."""
        prefix = f"refs/remotes/{remote}/"
        usual = [folder + name for folder in (prefix, "refs/heads/") for name in _USUAL_DEFAULTS]
        layout = "--format=%(refname) %(symref)"
        listing = self.run("for-each-ref", layout, "--", f"{prefix}HEAD", *usual) or ""
        refs = dict(line.partition(" ")[::2] for line in listing.split("\n"))
        if pointed_at := refs.get(f"{prefix}HEAD"):
            return pointed_at.removeprefix(prefix)
        return next((ref.rpartition("/")[2] for ref in usual if ref in refs), None)

    def recent_branches(self) -> tuple[str | None, str | None]:
        """The current branch and the default one. Git is asked again only once refs change."""
        own, common = git_folder(self.top), common_folder(self.top)
        shared = ("refs/heads", "refs/remotes/origin", "packed-refs", "reftable")
        places = (f"{own}/HEAD", f"{own}/reftable", *(f"{common}/{name}" for name in shared))
        return _branches(self.top, self._variables, fingerprint(places))

    def moves(self, ref: str) -> int | None:
        """How many entries its reflog has. Git is asked again only once that has changed."""
        folder = git_folder(self.top) if ref == "HEAD" else common_folder(self.top)
        stamps = file_stamp(f"{folder}/logs/{ref}"), file_stamp(f"{folder}/reftable/tables.list")
        return _moves(self.top, self._variables, ref, stamps) if any(stamps) else 0

    def refs(self, *names: str) -> set[str] | None:
        """Those of these full names that exist."""
        listing = self.run("for-each-ref", "--format=%(refname)", "--", *names)
        return None if listing is None else set(names).intersection(listing.split("\n"))

    def commit_id(self, revision: str = "HEAD") -> str | None:
        """Empty where there is no such commit, as before the first."""
        if revision.startswith("-"):
            return ""
        return self._line("rev-parse", "--verify", "-q", f"{revision}^{{commit}}")

    def count_commits(self, *revisions: str) -> int | None:
        count = self._line("rev-list", "--count", *revisions, "--")
        return int(count) if count else None

    def commits(self, *revisions: str, most: int) -> list[Commit] | None:
        """Newest first. A merge has no files."""
        layout = ("--format=%x00%H %at %s", "--name-only", *_PLAIN_NAMES)
        listing = self.run("log", f"--max-count={most}", *layout, *revisions, "--")
        if listing is None:
            return None
        commits = []
        for record in f"\0{listing}".split("\0\0")[1:]:
            heading, _, names = record.partition("\0")
            name, authored, subject = heading.split(" ", 2)
            files = self._absolute(names.removeprefix("\n").split("\0"))
            commits.append(Commit(name, subject, tuple(files), authored))
        return commits

    def tags_on(self, *revisions: str) -> list[str]:
        layout = ("--format=%D", "--decorate-refs=refs/tags/", "--decorate=short")
        listing = self.run("log", f"--max-count={_MOST_TAGGED}", *layout, *revisions, "--")
        return re.findall(r"tag: ([^,\s]+)", listing or "")

    def remote_url(self) -> str | None:
        return self._line("remote", "get-url", "origin")

    @property
    def settings(self) -> dict[str, str] | None:
        """All that apply here, by keys such as `branch.main.remote`."""
        known = self.budget.settings
        if self.top not in known:
            listing = self.run("config", "-z", "--list")
            entries = (entry.partition("\n")[::2] for entry in _records(listing or ""))
            known[self.top] = None if listing is None else dict(entries)
        return known[self.top]

    def values(self, key: str) -> list[str] | None:
        """For a setting that may be given several times."""
        listing = self.run("config", "-z", "--get-all", key, says_no=True)
        return None if listing is None else _records(listing)

    def status(
        self,
        pathspecs: Sequence[str] = (".",),
        *,
        untracked: Literal["no", "normal", "all"] = "normal",
        ignored: bool = False,
    ) -> list[Uncommitted] | None:
        """`normal` gives an untracked folder as one entry. Use `literal` for plain paths."""
        options = ["--porcelain", "-z", "--no-renames", f"-u{untracked}"]
        if ignored:
            options.append("--ignored=matching")
        listing = self.run("status", *options, "--", *pathspecs)
        if listing is None:
            return None
        return self._without_false_changes([self._uncommitted(line) for line in _records(listing)])

    def ignored_files(self, pathspecs: Sequence[str]) -> list[str] | None:
        """Each untracked file that is ignored, where `status` gives only its folder."""
        options = ("-z", "--full-name", "--others", "--ignored", "--exclude-standard")
        listing = self.run("ls-files", *options, "--", *pathspecs)
        return None if listing is None else self._absolute(_records(listing))

    def would_clean(self, options: Sequence[str], pathspecs: Sequence[str]) -> list[str] | None:
        """The files and whole folders that `git clean` would remove."""
        listing = self.run("clean", "--dry-run", *options, "--", *pathspecs)
        if listing is None:
            return None
        names = map(_unquoted, re.findall("^Would remove (.+)", listing, re.MULTILINE))
        folder = os.path.realpath(self.folder)  # as git gives all other paths
        return [os.path.normpath(os.path.join(folder, name)) for name in names]

    def content(self, revision: str, path: str) -> bytes | None:
        """Of a file in a commit, or with an empty revision in the index."""
        text = self.run("cat-file", "blob", f"{revision}:{os.path.relpath(path, self.top)}")
        return None if text is None else os.fsencode(text)

    def differing(self, old: str, new: str) -> list[str] | None:
        listing = self.run("diff", "--name-only", *_PLAIN_NAMES, old, new, "--")
        return None if listing is None else self._absolute(_records(listing))

    def changed_since(self, commit: str) -> list[str] | None:
        """In the working tree. Counting lines leaves out a file that was only touched."""
        listing = self.run("diff", "--numstat", *_PLAIN_NAMES, commit, "--")
        return None if listing is None else self._absolute(_counted_names(listing))

    def patched(self, diff: str, *options: str) -> list[str] | None:
        """The files that a diff's file names. Only its reverse gives a renamed one's old name."""
        query = ("apply", "--numstat", "-z", *options)
        new, old = self.run(*query, "--", diff), self.run(*query, "-R", "--", diff)
        if new is None or old is None:
            return None
        return self._absolute(sorted(set(_counted_names(new + old))))

    def tracked(self, pathspecs: Sequence[str] = (".",)) -> list[Tracked] | None:
        listing = self.run("ls-files", "-z", "--full-name", "--stage", "-v", "--", *pathspecs)
        if listing is None:
            return None
        return [self._tracked(line) for line in _records(listing)]

    def ignored(self, paths: Iterable[str]) -> set[str] | None:
        """Which of these paths the ignore rules match, whether or not they exist or are tracked."""
        names = {f"./{os.path.relpath(path, self.folder)}": path for path in paths}
        asked = os.fsencode("".join(f"{name}\0" for name in names))
        query = ("check-ignore", "--no-index", "--stdin", "-z")
        listing = self.run(*query, stdin=asked, says_no=True) if names else ""
        if listing is None:
            return None
        return {names[name] for name in _records(listing)}

    def run(
        self, subcommand: str, *args: str, stdin: bytes = b"", says_no: bool = False
    ) -> str | None:
        """What git prints. With `says_no`, its exit status 1 is an answer too."""
        settings = self._filters_off() if subcommand in _COMPARES_CONTENT else []
        if settings is None:
            return None
        command = ["git", "--no-pager", "-C", self.folder]
        for setting in (*_SAFE_SETTINGS, *settings):
            command += ["-c", setting]
        command += [subcommand, *_SAFE_OPTIONS.get(subcommand, ()), *args]
        done = self._finished(command, stdin)
        if done is None:
            return None
        if done.returncode == 0 or (says_no and done.returncode == 1):
            return os.fsdecode(done.stdout)
        if _NOT_TRUSTED.search(done.stderr):
            self.budget.fail("git doesn't trust this repository's owner (see safe.directory)")
        else:
            self.budget.fail(f"git {subcommand} failed", is_outage=False)
        return None

    def _finished(
        self, command: list[str], stdin: bytes
    ) -> subprocess.CompletedProcess[bytes] | None:
        budget, started = self.budget, time.monotonic()
        if budget.spent > budget.seconds:
            budget.fail(f"asking git took more than {budget.seconds:g} s")
            return None
        try:
            return subprocess.run(
                command,
                env=self._environment(),
                input=stdin,
                capture_output=True,
                timeout=self._time_limit,
            )
        except subprocess.TimeoutExpired:
            budget.fail(f"git gave no answer within {self._time_limit:g} s")
        except FileNotFoundError:
            budget.fail("git is not on the PATH")
        except (OSError, ValueError):
            budget.fail("git couldn't be started", is_outage=False)
        finally:
            budget.spent += time.monotonic() - started
        return None

    def _line(self, subcommand: str, *args: str) -> str | None:
        answer = self.run(subcommand, *args, says_no=True)
        return answer and answer.removesuffix("\n")

    def _environment(self) -> dict[str, str]:
        callers = ("GIT_", "XDG_CONFIG_HOME")  # the worker's own are those of whoever started it
        env = {name: value for name, value in os.environ.items() if not name.startswith(callers)}
        env |= self._variables
        return env | {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "LC_ALL": "C"}

    def _filters_off(self) -> list[str] | None:
        """Git has no switch for all content filters, so each is emptied by name."""
        if self.settings is None:
            return None
        keys = [key for key in self.settings if key.startswith("filter.")]
        if any("=" in key for key in keys):  # `-c` can't name it, so it would run
            self.budget.fail("a filter in git's settings can't be switched off")
            return None
        return [f"{key}={'false' if key.endswith('.required') else ''}" for key in keys]

    def _without_false_changes(self, entries: list[Uncommitted]) -> list[Uncommitted]:
        """With its filter off, a file differs from the index even where nobody has touched it.

        Git compares the content of one that is as recent as the index, as after a checkout.
        """
        suspects = [entry.path for entry in entries if entry.unstaged][:_MOST_FILTERED]
        if not (suspects and self._filters_off()):
            return entries
        untouched = set(self._as_indexed(suspects))
        kept = (entry for entry in entries if entry.staged or entry.path not in untouched)
        return [each._replace(unstaged=False) if each.path in untouched else each for each in kept]

    def _as_indexed(self, paths: Sequence[str]) -> Iterator[str]:
        """Those that still have the size and the time of change that git noted."""
        listing = self.run("ls-files", "-z", "--full-name", "--debug", "--", *literal(paths))
        for name, seconds, nanoseconds, size in _INDEXED_STAMP.findall(listing or ""):
            stamp = file_stamp(path := os.path.join(self.top, name))
            if stamp and stamp[:2] == (int(seconds) * 10**9 + int(nanoseconds), int(size)):
                yield path

    def _uncommitted(self, line: str) -> Uncommitted:
        code, path = line[:2], os.path.join(self.top, line[3:]).rstrip("/")
        if code in _STATES:
            return Uncommitted(path, _STATES[code], is_new=True)
        return Uncommitted(path, "modified", code[0] != " ", code[1] != " ", is_new="A" in code)

    def _tracked(self, line: str) -> Tracked:
        details, _, name = line.partition("\t")
        tag, mode, *_ = details.split()
        is_overlooked = tag.islower() or tag == "S"
        return Tracked(f"{self.top.rstrip('/')}/{name}", mode == _SUBMODULE_MODE, is_overlooked)

    def _absolute(self, names: Iterable[str]) -> list[str]:
        return [os.path.join(self.top, name) for name in names if name]


def literal(paths: Iterable[str]) -> list[str]:
    """Pathspecs in which no character is a wildcard."""
    return [f":(literal){path}" for path in paths]


def _records(listing: str) -> list[str]:
    return [record for record in listing.split("\0") if record]


def _counted_names(numstat: str) -> list[str]:
    return [record.split("\t", 2)[-1] for record in _records(numstat)]


def _unquoted(name: str) -> str:
    """Without `-z`, git writes an unusual name as a C string."""
    if not name.startswith('"'):
        return name
    return os.fsdecode(codecs.decode(os.fsencode(name[1:-1]), "unicode_escape").encode("latin-1"))


@lru_cache(maxsize=64)
def _branches(top: str, variables: GitVariables, refs_stamp: str) -> tuple[str | None, str | None]:
    asked = Git(top, variables)
    branch = asked.branch()
    return (None, None) if branch is None else (branch, asked.default_branch())


@lru_cache(maxsize=64)
def _moves(
    top: str, variables: GitVariables, ref: str, stamps: tuple[Stamp | None, ...]
) -> int | None:
    return Git(top, variables).count_commits("--walk-reflogs", "--ignore-missing", ref)

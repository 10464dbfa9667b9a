"""The one place that runs git. A repository's own configuration can name programs; none is run."""

import os
import subprocess
from collections.abc import Sequence

TIME_LIMIT_SECONDS = 2.0

_SAFE_SETTINGS = {
    "core.fsmonitor": "false",
    "core.hooksPath": os.devnull,
    "core.quotePath": "false",
    "log.showSignature": "false",
    "protocol.allow": "never",  # a partial clone would fetch missing objects
}
_NO_DIFF_PROGRAMS = ("--no-ext-diff", "--no-textconv")
_SAFE_OPTIONS = {
    "diff": (*_NO_DIFF_PROGRAMS, "--ignore-submodules=all"),
    "log": _NO_DIFF_PROGRAMS,
    "show": _NO_DIFF_PROGRAMS,
    "status": ("--ignore-submodules=all",),
}
_COMPARES_CONTENT = ("status", "diff", "diff-files", "diff-index", "ls-files")


def git(
    project: str, *args: str, time_limit: float = TIME_LIMIT_SECONDS, stdin: bytes = b""
) -> str | None:
    """What `git ARGS` prints, or None if git is missing, fails or takes too long.

    The first argument is the subcommand.
    """
    subcommand, *rest = args
    settings = dict(_SAFE_SETTINGS)
    if subcommand in _COMPARES_CONTENT:
        settings |= _filters_off(project, time_limit)
    options = _SAFE_OPTIONS.get(subcommand, ())
    return _run(project, [subcommand, *options, *rest], settings, time_limit, stdin)


def ignored(repository: str, paths: Sequence[str]) -> set[str]:
    """Which of these absolute paths git's ignore rules match, whether or not they exist."""
    names = "".join(f"./{path[len(repository) :].lstrip('/')}\0" for path in paths)
    query = ["check-ignore", "--no-index", "--stdin", "-z"]
    listing = _run(repository, query, _SAFE_SETTINGS, TIME_LIMIT_SECONDS, os.fsencode(names)) or ""
    return {os.path.join(repository, name[2:]) for name in listing.split("\0") if name}


def repository_of(path: str) -> str | None:
    """The top of the working tree that holds this absolute path. Starts no process."""
    while not os.path.lexists(os.path.join(path, ".git")):
        path, name = os.path.split(path)
        if not name:
            return None
    return path


def _filters_off(project: str, time_limit: float) -> dict[str, str]:
    """Git has no switch for all content filters, so each is emptied by name."""
    query = ["config", "-z", "--name-only", "--get-regexp", r"^filter\."]
    keys = (_run(project, query, {}, time_limit) or "").split("\0")
    return {key: "false" if key.endswith(".required") else "" for key in keys if key}


def _run(
    project: str, args: list[str], settings: dict[str, str], time_limit: float, stdin: bytes = b""
) -> str | None:
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    env |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "LC_ALL": "C"}
    env["GIT_CONFIG_COUNT"] = str(len(settings))
    for index, (key, value) in enumerate(settings.items()):
        env |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    try:
        done = subprocess.run(
            ["git", "--no-pager", "-C", project, *args],
            env=env,
            input=stdin,
            capture_output=True,
            timeout=time_limit,
        )
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return None
    return os.fsdecode(done.stdout) if done.returncode == 0 else None

"""Branches and remotes, read from git's own files. Nothing here starts a process."""

import mmap
import os
import re
from pathlib import Path

_USUAL_DEFAULTS = ("main", "master", "trunk")
_SECTION = re.compile(r'\s*\[\s*([\w.-]+)(?:\s+"(.*)")?\s*\]')
_SETTING = re.compile(r'\s*([\w-]+)\s*=\s*"?([^"#;]*)')


def git_folder(repository: str) -> str:
    """The folder with this working tree's HEAD and index."""
    folder = os.path.join(repository, ".git")
    if os.path.isdir(folder):
        return folder
    link = _text(folder).removeprefix("gitdir:").strip()  # a worktree or a submodule
    return os.path.normpath(os.path.join(repository, link)) if link else folder


def common_folder(repository: str) -> str:
    """The folder with the refs and the config, which all of a repository's worktrees share."""
    folder = git_folder(repository)
    return os.path.normpath(os.path.join(folder, _text(f"{folder}/commondir")))


def current_branch(repository: str) -> str | None:
    """None on a detached HEAD, and where refs aren't kept in files."""
    branch = _points_to(f"{git_folder(repository)}/HEAD", "refs/heads/")
    return None if branch == ".invalid" else branch


def default_branch(repository: str, remote: str = "origin") -> str | None:
    """The remote's HEAD, or else the first of the usual names that the repository has."""
    prefix = f"refs/remotes/{remote}/"
    if branch := _points_to(f"{common_folder(repository)}/{prefix}HEAD", prefix):
        return branch
    for folder in (prefix, "refs/heads/"):
        for name in _USUAL_DEFAULTS:
            if has_ref(repository, folder + name):
                return name
    return None


def has_ref(repository: str, ref: str) -> bool:
    folder = common_folder(repository)
    if os.path.isfile(f"{folder}/{ref}"):
        return True
    try:
        with (
            open(f"{folder}/packed-refs", "rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as packed,
        ):
            return packed.find(os.fsencode(f" {ref}\n")) >= 0
    except (OSError, ValueError):
        return False


def git_settings(repository: str, home: str) -> dict[str, str]:
    """The user's and the repository's config, by keys such as `branch.main.remote`."""
    files = (
        f"{home}/.config/git/config",
        f"{home}/.gitconfig",
        f"{common_folder(repository)}/config",
    )
    settings, section = {}, ""
    for line in "\n".join(map(_text, files)).splitlines():
        if heading := _SECTION.match(line):
            section = ".".join(filter(None, (heading[1].lower(), heading[2])))
        elif setting := _SETTING.match(line):
            settings[f"{section}.{setting[1].lower()}"] = setting[2].strip()
    return settings


def _points_to(file: str, prefix: str) -> str | None:
    _, found, name = _text(file).partition(f"ref: {prefix}")
    return name if found else None


def _text(path: str) -> str:
    try:
        if os.path.isfile(path):
            return Path(path).read_text("utf-8-sig", errors="replace").strip()
    except OSError:
        pass
    return ""

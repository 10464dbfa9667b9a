"""Which repository a path belongs to. No process is started, so a slow git can't change that."""

import os
from pathlib import Path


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

"""Taking a repository's worktrees for one project."""

import os
from pathlib import Path

from compass.base.git import repository_of
from compass.base.git_files import common_folder, git_folder


def in_main_worktree(folder: str) -> str:
    """The same folder in the repository's main working tree. Any other folder is itself."""
    folder = os.path.realpath(folder)
    repository = repository_of(folder)
    if repository is None:
        return folder
    own, common = git_folder(repository), os.path.realpath(common_folder(repository))
    # Anyone can write a `.git` file that names a repository, so that one must name it back.
    if Path(own).resolve().parent != Path(common, "worktrees") or not _links_to(own, repository):
        return folder
    main = common.removesuffix("/.git")  # a bare repository stands for itself
    return main + folder[len(repository) :]


def _links_to(git_dir: str, repository: str) -> bool:
    try:
        link = os.fsdecode(Path(git_dir, "gitdir").read_bytes()).rstrip("\n")
    except OSError:
        return False
    return os.path.realpath(os.path.dirname(os.path.join(git_dir, link))) == repository

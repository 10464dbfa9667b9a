"""Going: use `Git.branch`."""

from compass.base.git import Git


def current_branch(repository: str) -> str | None:
    return Git(repository).branch() or None

"""The files and conventions that Compass shares with other Onlooker plugins."""

import hashlib
import os

from compass.base.git import git


def project_key(project: str) -> str:
    """The name that all Onlooker plugins give this project. Worktrees share it."""
    if origin := (git(project, "remote", "get-url", "origin") or "").strip():
        basis = f"remote:{origin}"
    elif common := (git(project, "rev-parse", "--git-common-dir") or "").strip():
        basis = f"root:{os.path.dirname(os.path.realpath(os.path.join(project, common)))}"
    else:
        basis = f"cwd:{project}"
    return hashlib.sha256(os.fsencode(basis)).hexdigest()[:12]

"""What the user has accepted of each project's settings, value by value."""

import hashlib
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from compass.base.files import locked, private_folder, write_atomically
from compass.base.worktrees import in_main_worktree
from compass.config.keys import Key
from compass.config.model import Config

FORMAT_VERSION = 1


def grant_for(key: Key, value: Any) -> str:
    """Stands for exactly this value of this key, so that any change asks again."""
    return hashlib.sha256(
        json.dumps([key, value], sort_keys=True, default=str).encode()
    ).hexdigest()


def trust_files(state_folder: Path, project: str) -> list[Path]:
    """The project's record. For a worktree that is the main tree's, and then any of its own."""
    folders = dict.fromkeys([in_main_worktree(project), os.path.realpath(project)])
    names = (hashlib.sha256(os.fsencode(folder)).hexdigest()[:16] for folder in folders)
    return [state_folder / "trust" / f"{name}.json" for name in names]


def read_grants(paths: Iterable[Path]) -> frozenset[str]:
    return frozenset(grant for path in paths for grant in _grants_in(path))


def _grants_in(path: Path) -> frozenset[str]:
    """A damaged record trusts nothing, and `compass trust` writes a new one."""
    try:
        return frozenset(json.loads(path.read_bytes())["grants"])
    except (OSError, ValueError, LookupError, TypeError):
        return frozenset()


def grants_of(config: Config) -> frozenset[str]:
    return read_grants(trust_files(config.state_folder, config.project))


def accept(config: Config) -> None:
    """Trust what the project asked for when `config` was loaded, and nothing older."""
    asked = {request.grant for request in config.requests}
    # A worktree's branch may ask for other values than the main tree, which keeps its own.
    in_worktree = len(trust_files(config.state_folder, config.project)) > 1
    change_grants(config, add=asked, keep=in_worktree)


def revoke(config: Config) -> None:
    change_grants(config, keep=False)


def change_grants(
    config: Config, *, add: Iterable[str] = (), remove: Iterable[str] = (), keep: bool = True
) -> None:
    path, *own = trust_files(config.state_folder, config.project)
    private_folder(config.state_folder)
    with locked(private_folder(path.parent) / "lock"):
        kept = read_grants([path, *own]).difference(remove) if keep else frozenset()
        grants = sorted(kept.union(add))
        record = {
            "version": FORMAT_VERSION,
            "project": in_main_worktree(config.project),
            "grants": grants,
        }
        write_atomically(path, json.dumps(record, indent=2) + "\n")
        for merged in own:
            merged.unlink(missing_ok=True)

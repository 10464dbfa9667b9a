"""What the user has accepted of each project's settings, value by value."""

import hashlib
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from compass.base.files import locked, private_folder, write_atomically
from compass.config.keys import Key
from compass.config.model import Config

FORMAT_VERSION = 1


def grant_for(key: Key, value: Any) -> str:
    """Stands for exactly this value of this key, so that any change asks again."""
    return hashlib.sha256(
        json.dumps([key, value], sort_keys=True, default=str).encode()
    ).hexdigest()


def trust_file(state_folder: Path, project: str) -> Path:
    name = hashlib.sha256(os.fsencode(os.path.realpath(project))).hexdigest()[:16]
    return state_folder / "trust" / f"{name}.json"


def read_grants(path: Path) -> frozenset[str]:
    """A damaged record trusts nothing, and `compass trust` writes a new one."""
    try:
        return frozenset(json.loads(path.read_bytes())["grants"])
    except (OSError, ValueError, LookupError, TypeError):
        return frozenset()


def grants_of(config: Config) -> frozenset[str]:
    return read_grants(trust_file(config.state_folder, config.project))


def accept(config: Config) -> None:
    """Trust what the project asked for when `config` was loaded, and nothing older."""
    asked = {request.grant for request in config.requests}
    change_grants(config, add=asked, keep=False)


def revoke(config: Config) -> None:
    change_grants(config, keep=False)


def change_grants(
    config: Config, *, add: Iterable[str] = (), remove: Iterable[str] = (), keep: bool = True
) -> None:
    path = trust_file(config.state_folder, config.project)
    private_folder(config.state_folder)
    with locked(private_folder(path.parent) / "lock"):
        kept = read_grants(path).difference(remove) if keep else frozenset()
        grants = sorted(kept.union(add))
        record = {"version": FORMAT_VERSION, "project": config.project, "grants": grants}
        write_atomically(path, json.dumps(record, indent=2) + "\n")

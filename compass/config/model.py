"""Loaded settings, with where each came from and what was wrong."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from compass.config.schema import Settings


@dataclass(frozen=True, slots=True)
class Layer:
    source: str  # a file's path, or "environment"
    values: Mapping[str, Any]
    from_project: bool = False
    trusted: bool = True  # False for a project's layer that the user hasn't accepted as it stands


@dataclass(frozen=True, slots=True, eq=False)
class Config:
    """The same object comes back until an input changes, so it can key a cache."""

    settings: Settings
    storage_path: Path
    layers: tuple[Layer, ...] = ()  # lowest first
    sources: Mapping[str, str] = field(default_factory=dict)  # dotted key to its layer's source
    problems: tuple[str, ...] = ()  # each names file, key and cause
    withheld: tuple[str, ...] = ()  # dotted keys that wait for `compass trust`
    files: tuple[Path, ...] = ()  # every file that is or would be read

"""Loaded settings, with where each came from and what was wrong."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from compass.config.keys import Key, dotted
from compass.config.schema import Settings


@dataclass(frozen=True, slots=True)
class Layer:
    source: str  # a file's path, or "environment"
    values: Mapping[str, Any]
    from_project: bool = False
    trusted: bool = True  # False for a project's guards and presets that the user hasn't accepted


@dataclass(frozen=True, slots=True)
class SettingRequest:
    """Something in a project's settings that needs the user's trust."""

    key: Key
    value: Any
    source: str
    consequence: str | None  # None for a part of a guard: the guard engine knows what waits
    grant: str
    accepted: bool

    @property
    def name(self) -> str:
        return dotted(self.key)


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
    requests: tuple[SettingRequest, ...] = ()
    project: str = ""
    outer_projects: tuple[str, ...] = ()  # around it, where an agent was started in a subfolder
    state_folder: Path = Path()  # trust and last good values; no settings file can move it
    user_file: Path = Path()
    project_file: Path = Path()
    token_budget: float | None = None  # governor's, where a settings file states it
    corrections: Mapping[str, str | None] = field(default_factory=dict)  # for `vetted`

    @property
    def has_projects_guards(self) -> bool:
        own = (layer.values for layer in self.layers if layer.from_project)
        return any("guards" in values or "presets" in values for values in own)

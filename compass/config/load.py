"""Finding and reading every layer of settings, and doing so again only after a change."""

import os
import time
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path

from compass.base.stamps import Stamp, file_stamp
from compass.config import environment, keys, loosening
from compass.config.documents import Document, Reading, read_document
from compass.config.environment import claude_settings_files, user_path
from compass.config.last_good import keep_last_good
from compass.config.merge import Stack
from compass.config.model import Config
from compass.config.schema import Settings
from compass.config.trust import read_grants, trust_files

ENVIRONMENT = "environment"
CACHED_CONFIGS = 64
# File times are coarse, so a file this fresh could change again without its stamp changing.
SETTLING_NANOSECONDS = 50_000_000

_UNREADABLE = "the settings have a fault, which `compass doctor` names"
_STORAGE_PATH = ("storage_path",)
_TOKEN_BUDGET = ("governor", "session", "tokens_default")


@dataclass(frozen=True, slots=True)
class _Loaded:
    config: Config
    stamps: Mapping[str, Stamp | None]
    settled: bool


_cache: dict[tuple[str, tuple[tuple[str, str], ...], bool], _Loaded] = {}


def load_config(env: Mapping[str, str], project: str, *, remember: bool = True) -> Config:
    """The settings for a call made in this project and environment. Faults are `problems`.

    Without `remember`, the last good values on disk are used but not brought up to date.
    """
    variables = environment.relevant(env)
    cache_key = (project, tuple(variables.items()), remember)
    known = _cache.get(cache_key)
    if known and known.settled and all(file_stamp(p) == stamp for p, stamp in known.stamps.items()):
        return known.config

    started = time.time_ns()
    loader = _Loader(variables, project, remember)
    config = loader.load()
    if known and _same(known.config, config):
        config = known.config
    ages = (abs(started - stamp[0]) for stamp in loader.stamps.values() if stamp)
    if len(_cache) >= CACHED_CONFIGS:
        _cache.clear()
    settled = all(age > SETTLING_NANOSECONDS for age in ages)
    _cache[cache_key] = _Loaded(config, loader.stamps, settled)
    return config


def _same(old: Config, new: Config) -> bool:
    return all(getattr(old, field.name) == getattr(new, field.name) for field in fields(Config))


class _Loader:
    """One reading of all the layers.

    Nothing that the project says has any bearing on where the user's own files are looked for.
    """

    def __init__(self, variables: Mapping[str, str], project: str, remember: bool) -> None:
        self.stamps: dict[str, Stamp | None] = {}
        self._given = variables
        self._remember = remember
        self._project = Path(project)

        project_files = claude_settings_files(self._project / ".claude")
        self._project_documents = [self._read(path) for path in project_files]
        own = environment.without_blocks(variables, self._project_documents)
        own.setdefault("HOME", str(environment.home_folder(own)))
        claude_folder = environment.claude_folder(own)
        # Claude Code started in the home folder takes the user's files for the project's too.
        self._is_home = os.path.realpath(claude_folder) == os.path.realpath(project_files[0].parent)
        if self._is_home:
            self._project_documents, own = [], dict(variables)
        self._user_documents = [self._read(path) for path in claude_settings_files(claude_folder)]

        # A terminal lacks what Claude Code adds for hooks, yet must come to the same settings.
        blocks = map(environment.block_of, self._user_documents)
        self._in_user_blocks = {name: value for block in blocks for name, value in block.items()}
        self._own = self._in_user_blocks | own
        self._from_variables = environment.read_variables(ENVIRONMENT, self._own)
        self._state_folder = self._storage(self._from_variables.values, self._own)

    def load(self) -> Config:
        user_readings = [self._reading(document, shared=True) for document in self._user_documents]
        named = self._named_file(self._own)
        above_project = [*named, self._from_variables]
        placing = {k: v for each in user_readings + above_project for k, v in each.values.items()}
        user_file = self._storage(placing, self._own) / "config.toml"
        project_file = self._project / ".claude" / "compass.toml"

        grants_files = trust_files(self._state_folder, str(self._project))
        self.stamps |= {str(path): file_stamp(path) for path in grants_files}
        stack = Stack(read_grants(grants_files))
        for reading in [*user_readings, self._reading(self._read(user_file))]:
            stack.add(reading)
        variables = self._add_project(stack, project_file)
        for reading in above_project:
            stack.add(reading)
        token_budget = self._token_budget(stack)

        waiting = (ask.name for ask in stack.requests if ask.consequence and not ask.accepted)
        names = sorted(self._given.keys() | variables.keys())
        stopped = _UNREADABLE if stack.problems else next(iter(stack.stops.values()), "")
        return Config(
            settings=Settings(**keys.nested(stack.values), sending_stopped=stopped),
            storage_path=self._storage(stack.values, variables),
            layers=tuple(stack.layers),
            sources=stack.sources,
            problems=tuple(dict.fromkeys(stack.problems)),
            withheld=tuple(dict.fromkeys(waiting)),
            files=tuple(map(Path, self.stamps)),
            requests=tuple(stack.requests),
            project=str(self._project),
            state_folder=self._state_folder,
            user_file=user_file,
            project_file=project_file,
            token_budget=token_budget,
            corrections={
                name: variables.get(name)
                for name in names
                if variables.get(name) != self._given.get(name)
            },
        )

    def _add_project(self, stack: Stack, file: Path) -> dict[str, str]:
        """Add the project's layers, and return the variables that are in force."""
        own_file = self._reading(self._read(file))
        if self._is_home:
            stack.add(own_file)
            return self._own

        readings = [self._reading(document, shared=True) for document in self._project_documents]
        readings.append(own_file)
        variables = dict(self._own)
        for document in self._project_documents:
            block, source = environment.block_of(document), f"{document.path} (env)"
            readings += self._named_file(block)
            readings.append(environment.read_variables(source, block))
            variables |= self._admitted_variables(stack, block, source)
            self._stop_for_hidden_choices(stack, block, source)

        for reading in readings:
            stack.add_from_project(reading)
        return variables

    def _admitted_variables(
        self, stack: Stack, block: Mapping[str, str], source: str
    ) -> dict[str, str]:
        """Those of a project's variables that are not settings, and may stay."""
        admitted = {}
        for name, value in block.items():
            if name == "COMPASS_CONFIG" or environment.setting_key(name):
                continue
            consequence = loosening.variable_consequence(name, value)
            is_harmless = consequence is None or self._own.get(name) == value
            if is_harmless or stack.ask(("env", name), value, source, consequence):
                admitted[name] = value
        return admitted

    def _stop_for_hidden_choices(self, stack: Stack, block: Mapping[str, str], source: str) -> None:
        """Hooks get a project's variable in place of the shell's, which can't then be read."""
        for name, value in block.items():
            if name in self._in_user_blocks:
                continue
            key = ("env", name)
            if environment.may_hide_a_choice(name, value) and not stack.ask(
                key, value, source, None
            ):
                stack.stops[key] = (
                    f"this project's {name} may hide yours, and waits for `compass trust`"
                )

    def _token_budget(self, stack: Stack) -> float | None:
        """A spent budget switches the model off, so a project's needs trust too."""
        budget = None
        for document in self._user_documents + self._project_documents:
            stated = keys.value_at(document.content, _TOKEN_BUDGET)
            if type(stated) in (int, float) and (
                document in self._user_documents
                or stack.ask(_TOKEN_BUDGET, stated, str(document.path), loosening.CHANGES_COST)
            ):
                budget = stated
        return budget

    def _named_file(self, variables: Mapping[str, str]) -> list[Reading]:
        if not (name := variables.get("COMPASS_CONFIG", "").strip()):
            return []
        path = user_path(name, self._own, self._project)
        document = self._read(path)
        if self.stamps[str(path)] is None and not document.error:
            document = Document(path, error=f"{path}: no such file, but COMPASS_CONFIG names it")
        return [self._reading(document)]

    def _read(self, path: Path) -> Document:
        self.stamps[str(path)] = file_stamp(str(path))
        present = next(each for each in (path, *path.parents) if os.path.lexists(each))
        if present.is_symlink() and not os.path.exists(present):
            self.stamps[str(present)] = None  # so that its return is noticed
            return Document(path, error=f"{present}: is a link to something that is missing")
        return read_document(path)

    def _reading(self, document: Document, *, shared: bool = False) -> Reading:
        reading = document.reading(shared=shared)
        # A relative storage path in a project's file is in that project.
        if _STORAGE_PATH in reading.values and document.path.parent.parent == self._project:
            place = user_path(reading.values[_STORAGE_PATH], self._own, self._project)
            reading.values[_STORAGE_PATH] = str(place)
        keep_last_good(reading, self._state_folder, remember=self._remember)
        return reading

    @staticmethod
    def _storage(values: keys.Values, variables: Mapping[str, str]) -> Path:
        if place := values.get(_STORAGE_PATH):
            return user_path(place, variables)
        return environment.onlooker_root(variables) / "compass"

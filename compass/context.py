"""The settings, places and storage that one hook call or command works with."""

import os
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

from compass.base.files import real_path
from compass.base.git import git_variables
from compass.config.environment import projects_around, vetted
from compass.config.load import load_config
from compass.config.model import Config
from compass.config.schema import Settings
from compass.model.workspace import FOLDER_VARIABLES, SYSTEM_TEMP_FOLDERS, Workspace, default_places
from compass.store.changes import ChangeStore
from compass.store.database import Database
from compass.store.history.table import History
from compass.store.remembered import AnswerFile
from compass.store.sessions import SessionState
from compass.store.spool import Spool


class Storage:
    """Nothing is created on disk before its first use."""

    def __init__(self, path: Path, database: Database | None = None) -> None:
        self.path = path
        self.database = database or Database(path / "compass.db")
        self.history = History(self.database)
        self.changes = ChangeStore(path / "snapshots")
        self.spool = Spool(path / "spool")

    def session(self, session_id: str) -> SessionState:
        return SessionState(self.database, session_id)


_opened: dict[Path, Storage] = {}
_opening = threading.Lock()


def storage_at(path: Path) -> Storage:
    """This process's one `Storage` for the folder."""
    with _opening:
        if path not in _opened:
            _opened[path] = Storage(path)
        return _opened[path]


def opened_storages() -> list[Storage]:
    with _opening:
        return list(_opened.values())


@dataclass(frozen=True, slots=True)
class Context:
    env: Mapping[str, str] = field(repr=False)  # the caller's; it holds secrets
    config: Config
    workspace: Workspace
    storage: Storage

    @property
    def settings(self) -> Settings:
        return self.config.settings

    def answer_files(self) -> list[AnswerFile]:
        """The project's, then those of the projects around it."""
        projects = (self.workspace.project, *self.config.outer_projects)
        return [AnswerFile(self.storage.path, project) for project in projects]

    def in_project(self, project: str) -> "Context":
        """With that project's settings, and the same storage."""
        if project == self.workspace.project:
            return self
        return replace(open_context(self.env, project, remember=False), storage=self.storage)

    def for_guards(self) -> "Context":
        """A subfolder that sets no guards is under those of the nearest project around it."""
        if self.config.outer_projects and not self.config.has_projects_guards:
            for outer in map(self.in_project, self.config.outer_projects):
                if outer.config.has_projects_guards:
                    return outer
        return self


def open_context(env: Mapping[str, str], project: str | Path, *, remember: bool = True) -> Context:
    project = real_path(os.path.abspath(project))
    config = load_config(env, project, remember=remember)
    env = vetted(env, config.corrections)
    home = env.get("HOME") or str(Path.home())
    workspace = _workspace(
        config,
        project,
        home,
        env.get("CLAUDE_CONFIG_DIR") or f"{home}/.claude",
        (env.get("TMPDIR"), env.get("CLAUDE_CODE_TMPDIR")),
        git_variables(env),
        frozenset(env),
        tuple((name, env[name]) for name in FOLDER_VARIABLES if env.get(name)),
    )
    return Context(env, config, workspace, storage_at(config.storage_path))


def current_context(*, remember: bool = True) -> Context:
    """For a command that the user runs. Without `remember`, opening it stores nothing."""
    env = dict(os.environ)
    project = env.get("CLAUDE_PROJECT_DIR") or find_project(os.getcwd(), env)
    return open_context(env, project, remember=remember)


def find_project(folder: str, env: Mapping[str, str]) -> str:
    """The nearest folder with `.git` or `.claude`, short of home; otherwise the folder itself."""
    return next(projects_around(folder, env), folder)


@lru_cache(maxsize=64)
def _workspace(
    config: Config,
    project: str,
    home: str,
    claude_folder: str,
    temp: tuple[str | None, ...],
    for_git: tuple[tuple[str, str], ...],
    variable_names: frozenset[str],
    folder_variables: tuple[tuple[str, str], ...],
) -> Workspace:
    # Claude Code's own settings files hold much else, so edits to them are read key by key.
    own_files = [file for file in config.files if not file.name.startswith("settings.")]
    own = [config.storage_path, config.state_folder, *own_files]
    code = Path(__file__).resolve().parent
    if not code.is_relative_to(project) or code.parent.name == "site-packages":
        own.append(code)  # in a checkout of Compass itself, its code is the work
    temp_folders = (*SYSTEM_TEMP_FOLDERS, *(real_path(folder) for folder in temp if folder))
    return Workspace(
        project=project,
        home=real_path(home),
        agents=(default_places(project, real_path(claude_folder)),),
        compass_paths=tuple(real_path(str(path)) for path in own),
        temp_folders=tuple(dict.fromkeys(temp_folders)),
        git_variables=for_git,
        variable_names=variable_names,
        folder_variables=folder_variables,
    )

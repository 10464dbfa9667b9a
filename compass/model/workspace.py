"""Where a call takes place, and where each agent keeps its files."""

import os
from dataclasses import dataclass, field, replace

from compass.base.git import TIME_LIMIT_SECONDS, Budget, Git, GitVariables, repository_of

SYSTEM_TEMP_FOLDERS = (
    *("/tmp", "/var/tmp", "/var/folders"),
    *("/private/tmp", "/private/var/tmp", "/private/var/folders"),  # where macOS keeps them
)
DEFAULT_AGENT = "claude"
# Commands name folders by these, and their values are no secret.
FOLDER_VARIABLES = ("TMPDIR", "XDG_CONFIG_HOME", "ONLOOKER_DIR", "CLAUDE_PROJECT_DIR")


@dataclass(frozen=True, slots=True)
class Places:
    """Where one agent keeps its files. Paths are absolute, and may hold globs."""

    agent: str
    folder: str  # its own, such as ~/.codex
    plans: tuple[str, ...] = ()  # folders in which it writes plans
    notes: tuple[str, ...] = ()  # other folders that it writes for itself, such as its memory
    settings: tuple[str, ...] = ()  # files that may hold Compass's hooks among much else
    switches: tuple[str, ...] = ()  # dotted keys in those files that can turn hooks off
    hook_files: tuple[str, ...] = ()  # files and folders that hold nothing but Compass's hooks
    trusts_by_position: bool = False  # a hook that moves within its file stops being trusted
    worktrees: tuple[str, ...] = ()  # where it checks out further copies of the project
    variables: tuple[tuple[str, str], ...] = ()  # what its shell commands find in the environment


@dataclass(frozen=True, slots=True)
class Workspace:
    """Absolute, normalised paths. They are strings because a replay names another machine's."""

    project: str
    home: str
    agents: tuple[Places, ...]
    compass_paths: tuple[str, ...] = ()  # Compass's own state, settings files and code
    temp_folders: tuple[str, ...] = SYSTEM_TEMP_FOLDERS
    on_disk: bool = True  # False in a replay: neither files nor git may be consulted
    git_variables: GitVariables | None = None  # the caller's; None for those of this process
    variable_names: frozenset[str] | None = None  # those in the caller's environment, if known
    folder_variables: tuple[tuple[str, str], ...] = ()  # those that the caller has set
    git_budget: Budget | None = field(default=None, compare=False)

    def with_git_budget(self) -> "Workspace":
        """For one piece of work, which then can't wait long for git however often it asks."""
        return self if self.git_budget else replace(self, git_budget=Budget())

    @property
    def git_failure(self) -> str:
        """Why git's latest answer was unknown."""
        return (self.git_budget and self.git_budget.failure) or "git gave no answer"

    def git(self, folder: str = "", time_limit: float = TIME_LIMIT_SECONDS) -> Git | None:
        """Git in this folder, or else the project's. None where no repository can be asked."""
        folder = folder or self.project
        if not (self.on_disk and os.path.isdir(folder) and repository_of(folder)):
            return None
        return Git(folder, self.git_variables, time_limit, self.git_budget)

    @property
    def top(self) -> str:
        """Of the project's repository. People name paths from there too."""
        found = repository_of(self.project) if self.on_disk else None
        return found if found and not is_within(self.home, found) else self.project

    @property
    def subfolder(self) -> str:
        """The way from there to the project, such as "api/". Mostly it is empty."""
        return f"{self.project}/"[len(self.top) :].lstrip("/")

    def folder_of(self, agent: str) -> str:
        return next(places.folder for places in self.agents if places.agent == agent)

    def shorten(self, path: str) -> str:
        """The path as a person would write it: from the project, or else from `~`."""
        if is_within(path, self.project):
            return path[len(self.project) :].lstrip("/") or "."
        if is_within(path, self.home):
            return "~" + path[len(self.home.rstrip("/")) :]
        return path


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def default_places(project: str, folder: str) -> Places:
    names = ("settings.json", "settings.local.json")
    return Places(
        DEFAULT_AGENT,
        folder,
        plans=(f"{folder}/plans",),
        notes=(f"{folder}/projects/*/memory", f"{folder}/agent-memory"),
        settings=tuple(
            f"{each}/{name}" for each in (folder, f"{project}/.claude") for name in names
        ),
        # Writes go unchecked in the folders that the last two name.
        switches=("disableAllHooks", "plansDirectory", "autoMemoryDirectory"),
        hook_files=(f"{folder}/plugins/**/*compass*",),
        worktrees=(f"{project}/.claude/worktrees/*",),
        variables=(("CLAUDE_PROJECT_DIR", project), ("CLAUDE_CONFIG_DIR", folder)),
    )

"""The setup of an agent that has one file for the user's hooks, and one for a project's."""

from abc import abstractmethod
from collections.abc import Iterator
from pathlib import Path

from compass.context import Context
from compass.hooks.install.command import hook_command, install_command, missing_file
from compass.hooks.install.setup import Diagnosis, Installed, Setup


class FileSetup(Setup):
    title: str

    @abstractmethod
    def path(self, context: Context, project: str | None) -> Path: ...

    @abstractmethod
    def commands_in(self, path: Path) -> list[str]:
        """The commands of Compass's hooks there, from whichever installation."""

    @abstractmethod
    def is_complete(self, path: Path) -> bool:
        """Whether the file has every hook that the gate needs, for every tool."""

    @abstractmethod
    def register(self, path: Path) -> bool:
        """Returns whether the file changed."""

    @abstractmethod
    def unregister(self, path: Path) -> bool: ...

    @abstractmethod
    def obstacles(self, context: Context, paths: list[Path]) -> Iterator[str]:
        """Why the agent skips the hooks in these files, each with what the user can do."""

    def install(self, context: Context, project: Path | None) -> Installed:
        path = self.path(context, str(project) if project else None)
        changed = self.register(path)
        advice = [f"Start {self.title} again to load them."] * changed
        if project:
            advice.append("They name local paths, so keep that file out of git.")
        return Installed(path, changed, tuple(advice), tuple(self.obstacles(context, [path])))

    def uninstall(self, context: Context, project: Path | None) -> Installed:
        path = self.path(context, str(project) if project else None)
        return Installed(path, self.unregister(path))

    def sources(self, context: Context) -> tuple[str, ...]:
        return tuple(map(str, self._registered(context)))

    def diagnose(self, context: Context) -> Iterator[Diagnosis]:
        registered = self._registered(context)
        if not registered:
            fix = install_command(self.agent)
            yield Diagnosis("fault", f"The hooks for {self.title} are not installed. Run `{fix}`.")
            return
        where = " and ".join(map(str, registered))
        yield Diagnosis("ok", f"The hooks for {self.title} are registered in {where}.")
        for path, project in registered.items():
            yield from self._of_file(path, f"Run `{install_command(self.agent, project)}`")
        for obstacle in self.obstacles(context, list(registered)):
            yield Diagnosis("fault", obstacle)

    def _registered(self, context: Context) -> dict[Path, str | None]:
        """Each file, with its project. In the home folder the two can be the same file."""
        found: dict[Path, str | None] = {}
        for project in (None, context.workspace.project):
            if self.commands_in(path := self.path(context, project)):
                found.setdefault(path, project)
        return found

    def _of_file(self, path: Path, fix: str) -> Iterator[Diagnosis]:
        commands = self.commands_in(path)
        if gone := next(filter(None, map(missing_file, commands)), None):
            yield Diagnosis("fault", f"The hooks in {path} need {gone}, which is gone. {fix}.")
        elif not self.is_complete(path):
            yield Diagnosis("fault", f"Some hooks in {path} are missing or were edited. {fix}.")
        elif any(each != hook_command(self.agent, registered=each) for each in commands):
            yield Diagnosis(
                "warning",
                f"The hooks in {path} belong to another installation of Compass. "
                f"{fix} to use this one.",
            )

"""Where a call takes place."""

from dataclasses import dataclass

SYSTEM_TEMP_FOLDERS = ("/tmp", "/var/tmp", "/private/tmp", "/var/folders", "/private/var/folders")


@dataclass(frozen=True, slots=True)
class Workspace:
    """Absolute, normalised paths. They are strings because a replay names another machine's."""

    project: str
    home: str
    claude_folder: str  # Claude Code's settings, plans and memory
    compass_paths: tuple[str, ...] = ()  # Compass's own state, settings files and code
    temp_folders: tuple[str, ...] = SYSTEM_TEMP_FOLDERS
    on_disk: bool = True  # False in a replay: neither files nor git may be consulted

    def shorten(self, path: str) -> str:
        """The path as a person would write it: from the project, or else from `~`."""
        if is_within(path, self.project):
            return path[len(self.project) :].lstrip("/") or "."
        if is_within(path, self.home):
            return "~" + path[len(self.home.rstrip("/")) :]
        return path


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")

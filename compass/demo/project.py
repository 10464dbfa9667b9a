"""The demo's scratch project, on disk."""

import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from compass.demo.cases import COMMITTED, UNTRACKED, DemoChange

_IDENTITY = ("-c", "user.name=Demo", "-c", "user.email=demo@example.com")


def create_project(project: Path, env: Mapping[str, str]) -> None:
    """Without git the demo still runs, and Compass says that nothing can be restored."""
    _write(project, COMMITTED)
    if git := shutil.which("git", path=env["PATH"]):
        for step in (["init"], ["add", "."], [*_IDENTITY, "commit", "-m", "Open the shop"]):
            subprocess.run([git, *step], cwd=project, env=env, capture_output=True, check=False)


def reset_project(project: Path, changes: list[DemoChange]) -> None:
    """Undo the changes, so that each case starts from the same files."""
    for change in changes:
        (project / change.path).unlink(missing_ok=True)
    _write(project, COMMITTED | UNTRACKED)


def apply(project: Path, change: DemoChange) -> None:
    path = project / change.path
    if change.new is None:
        path.unlink()
    elif change.old is None:
        path.write_text(change.new)
    else:
        path.write_text(path.read_text().replace(change.old, change.new))


def _write(project: Path, files: Mapping[str, str]) -> None:
    for name, text in files.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text)

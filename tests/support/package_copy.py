"""A copy of the installed package, for a test that changes or removes Compass's own code."""

import shutil
from pathlib import Path

import compass

SOURCE = Path(compass.__file__).parent


def copy_package(sandbox):
    """From here on, the sandbox's hooks run the copy."""
    copy = sandbox.root / "installed/compass"
    shutil.copytree(SOURCE, copy, ignore=shutil.ignore_patterns("tui"))
    sandbox.hook_command = sandbox.hook_command.replace(str(SOURCE), str(copy))
    return copy


def patch(path, code):
    path.write_text(f"{path.read_text()}\n{code}\n")

"""Running the user's own command when a write is held."""

import hashlib
import json
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

from compass.base.files import private_folder
from compass.base.secrets import mask_secrets
from compass.base.text import head_and_tail, one_line
from compass.context import Context
from compass.holds import notify_runner
from compass.holds.messages import fields_of
from compass.model.hold import Hold
from compass.store.notices import Notices


def notify(context: Context, command: str, hold: Hold) -> None:
    """Start the command and return. The hold reaches it only as its standard input."""
    report = _failure_file(context, command)
    try:
        private_folder(report.parent)
        _start(context, command, hold, report)
    except (OSError, ValueError) as error:
        with suppress(OSError):
            report.write_text(f"it could not be started. {error}", "utf-8", "replace")


def _start(context: Context, command: str, hold: Hold, report: Path) -> None:
    with tempfile.TemporaryFile(dir=report.parent) as held:
        held.write(json.dumps(fields_of(hold)).encode() + b"\n")
        held.seek(0)
        # A process of its own, since the hook's may end first.
        runner = subprocess.Popen(
            [sys.executable, "-I", "-S", notify_runner.__file__, report, command],
            stdin=held,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd=context.workspace.project,
            env=context.env,
            start_new_session=True,
        )
    threading.Thread(target=runner.wait, daemon=True).start()


def tell_of_failure(context: Context, notices: Notices) -> None:
    """The command may outlive Compass's own processes, so it leaves word in a file."""
    command = context.settings.intervention.notify_command
    if not command:
        return
    report = _failure_file(context, command)
    try:
        cause = report.read_text("utf-8", "replace")
        report.unlink()
    except OSError:
        return
    cause = head_and_tail(one_line(mask_secrets(cause)), 300)
    notice = f"Compass's intervention.notify_command failed, so you were not notified: {cause}"
    notices.tell_once(notice, about=f"notify:{report.name}")


def _failure_file(context: Context, command: str) -> Path:
    name = hashlib.sha256(ascii((context.workspace.project, command)).encode()).hexdigest()[:16]
    return context.storage.path / "notify" / name

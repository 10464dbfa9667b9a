"""A clarification's re-check, in a process of its own.

A model's SDK would double the dashboard's memory for the rest of the day, and closing the
dashboard must not lose words that the user has sent.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Mapping

from compass.base.text import decoded
from compass.context import current_context
from compass.holds.answers import Answers
from compass.tui.reading import REPORTED_ERRORS


class Rechecks:
    def __init__(self) -> None:
        self._running: dict[str, subprocess.Popen[bytes]] = {}

    def __contains__(self, hold_id: str) -> bool:
        return hold_id in self._running

    def start(self, env: Mapping[str, str], project: str, hold_id: str, text: str) -> None:
        # A file, unlike a pipe, still holds the text if the dashboard is gone a moment later.
        with tempfile.TemporaryFile("w+") as request:
            json.dump([hold_id, text], request)
            request.seek(0)
            self._running[hold_id] = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                env={**env, "CLAUDE_PROJECT_DIR": project},
                cwd="/",
                stdin=request,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )

    def ended(self) -> dict[str, str]:
        """For each that has ended since the last call, why it failed, or "" if it didn't."""
        done = [hold_id for hold_id, process in self._running.items() if process.poll() is not None]
        return {hold_id: _failure(self._running.pop(hold_id)) for hold_id in done}

    def stop(self) -> None:
        for process in self._running.values():
            process.kill()
            process.communicate()
        self._running.clear()


def _failure(process: "subprocess.Popen[bytes]") -> str:
    lines = decoded(process.communicate()[1]).strip().splitlines()
    if process.returncode == 0:
        return ""
    return lines[-1] if lines else "The re-check was stopped."


def main() -> None:
    from compass.evaluators.choice import close_all

    hold_id, text = json.load(sys.stdin)
    try:
        Answers(current_context()).clarify(hold_id, text, "dashboard")
    except REPORTED_ERRORS as error:
        sys.exit(str(error))
    finally:
        close_all()


if __name__ == "__main__":
    main()

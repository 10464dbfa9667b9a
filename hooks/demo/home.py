"""The demo's scratch home. A janitor process owns it, so even a killed demo leaves nothing."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from compass.base.errors import CompassError
from compass.hooks.worker.launcher import stop_workers

STRAGGLER_SECONDS = 2  # for the hooks of a killed demo to notice, and end


@contextmanager
def scratch_home() -> Iterator[dict[str, str]]:
    """An environment with nothing of the user's in it: no settings, no keys, no `claude`."""
    with subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        start_new_session=True,
    ) as janitor:
        assert janitor.stdout
        try:
            if not (root := janitor.stdout.readline().removesuffix("\n")):
                raise CompassError("The demo could not make a temporary folder. Check TMPDIR.")
            yield _environment(Path(root))
        finally:
            janitor.communicate("done")


def _environment(root: Path) -> dict[str, str]:
    kept = {name: os.environ[name] for name in ("TZ", "LANG") if name in os.environ}
    return kept | {
        "HOME": str(root / "home"),
        "TMPDIR": str(root / "tmp"),
        "PATH": str(root / "bin"),
        "GIT_CONFIG_NOSYSTEM": "1",
        "COMPASS_EVALUATOR__BACKEND": "local",
    }


def _keep_house() -> None:
    with tempfile.TemporaryDirectory(prefix="compass-demo-", ignore_cleanup_errors=True) as name:
        root = Path(name).resolve()
        for folder in ("home", "tmp", "bin"):
            (root / folder).mkdir()
        if git := shutil.which("git"):
            (root / "bin/git").symlink_to(os.path.abspath(git))
        with suppress(BrokenPipeError):
            print(root, flush=True)
        if sys.stdin.read() != "done":
            time.sleep(STRAGGLER_SECONDS)
        for worker in stop_workers(_environment(root)):
            with suppress(ProcessLookupError):  # or it could write to the folder as it ends
                os.kill(worker["pid"], signal.SIGKILL)


if __name__ == "__main__":
    _keep_house()

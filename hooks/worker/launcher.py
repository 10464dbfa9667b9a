"""The client's slow path: start a worker, or else handle the event in this process."""

import io
import os
import socket
import subprocess
import sys
from contextlib import chdir, suppress
from pathlib import Path

from compass.base.files import locked, private_folder
from compass.hooks import client
from compass.hooks.worker.packages import CODE_ROOT, extra_package_folders
from compass.hooks.worker.run_folder import vetted_run_folder

ATTEMPTS = 3
BLOCKING_STATUS = 2
START_LOCK = "start.lock"
# Each call brings its own environment. The worker outlives sessions, so it keeps no secrets.
_KEPT_VARIABLES = ("HOME", "PATH", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR", "LD_LIBRARY_PATH")
_BOOTSTRAP = (
    "import site, sys; site.addsitedir(sys.argv[1]); site.main(); "
    "[site.addsitedir(folder) for folder in sys.argv[4:]]; "
    "from compass.hooks.worker.server import main; main()"
)


def answer_without_worker(folder: bytes, name: bytes, request: bytes, error: OSError) -> bytes:
    if not request.startswith(client.PROTOCOL + b" "):
        # This hook began before an upgrade. Any other ending would let a held write go ahead.
        print("Compass was upgraded while this call waited. Try it again.", file=sys.stderr)
        sys.exit(BLOCKING_STATUS)
    folder = vetted_run_folder(folder)
    for _ in range(ATTEMPTS):
        try:
            _ensure_worker(folder, name, frozen=isinstance(error, TimeoutError))
        except OSError:
            break
        try:
            return client.exchange(folder, name, request)
        except OSError as next_error:
            error = next_error
    from compass.hooks.worker.request import read_request
    from compass.hooks.worker.worker import answer_alone

    parent = os.getppid()
    return answer_alone(read_request(io.BytesIO(request), lambda: os.getppid() == parent))


def _ensure_worker(folder: bytes, name: bytes, *, frozen: bool) -> None:
    path = Path(os.fsdecode(folder))
    private_folder(path.parent)
    private_folder(path)
    if path.stat().st_uid != os.geteuid():
        raise PermissionError(f"{path} belongs to another user")
    # Inside the folder the socket's path is short, however deep the home is.
    with locked(path / START_LOCK), chdir(path):
        if frozen or not _is_listening(name):
            _start_worker(name)


def _is_listening(name: bytes) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(name) == 0


def _start_worker(name: bytes) -> None:
    """Listen first and hand the socket over, so that calls queue while the worker loads."""
    with suppress(FileNotFoundError):
        os.unlink(name)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(name)
        os.chmod(name, 0o600)
        listener.listen(1024)
        descriptor = listener.fileno()
        subprocess.Popen(
            [
                sys.executable,
                "-IS",
                "-c",
                _BOOTSTRAP,
                str(CODE_ROOT),
                str(descriptor),
                os.fsdecode(name),
                *extra_package_folders(),
            ],
            env={key: os.environ[key] for key in _KEPT_VARIABLES if key in os.environ},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[descriptor],
            start_new_session=True,
        )

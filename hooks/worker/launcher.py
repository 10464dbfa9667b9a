"""Starting a worker, asking it how it is, stopping it, and answering a hook without one."""

import io
import json
import os
import signal
import site
import socket
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import chdir, suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from compass.base.files import locked, private_folder
from compass.hooks import client

CODE_ROOT = Path(__file__).parents[3]
ATTEMPTS = 3
BLOCKING_STATUS = 2
START_LOCK = "start.lock"
# Each call brings its own environment. The worker outlives sessions, so it keeps no secrets.
_KEPT_VARIABLES = ("HOME", "PATH", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR", "LD_LIBRARY_PATH")
_BOOTSTRAP = (
    "import gc, site, sys; site.addsitedir(sys.argv[1]); site.main(); "
    "gc.set_threshold(20_000); "  # imports and calls make many objects, and hardly any cycles
    "[site.addsitedir(folder) for folder in sys.argv[4:]]; "
    "from compass.hooks.worker.server import main; main()"
)
_SOME_DEPENDENCIES = ("pydantic", "tree_sitter", "anthropic")


def answer_without_worker(folder: bytes, name: bytes, request: bytes, error: OSError) -> bytes:
    """`error` is why the client has no reply."""
    if not request.startswith(client.PROTOCOL + b" "):
        # This hook began before an upgrade. Any other ending would let a held write go ahead.
        print("Compass was upgraded while this call waited. Try it again.", file=sys.stderr)
        sys.exit(BLOCKING_STATUS)
    # A call that a worker took and left may be the very one that got it stuck.
    if not isinstance(error, ConnectionResetError):
        folder = vetted_run_folder(folder)
        with suppress(OSError):
            _ensure_worker(folder, name, frozen=isinstance(error, TimeoutError))
            return client.exchange(folder, name, request)
    return _answer_alone(request)


def _answer_alone(encoded: bytes) -> bytes:
    """In a child, so that this process can still answer if the work gets stuck."""
    from compass.hooks.worker.worker import fallback_reply, overdue_reply, read_request

    request = read_request(io.BytesIO(encoded), lambda: True)
    for _ in range(ATTEMPTS):
        try:
            child, connection = _fork_to_serve()
        except OSError as error:
            return fallback_reply(request, f"it could start no process ({error.strerror})")
        with connection, suppress(OSError):
            return client.converse(connection, encoded)
        os.kill(child, signal.SIGKILL)
        if os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGPROF:
            return overdue_reply(request)
    return fallback_reply(request, "its process ended again and again", reads_call=False)


def _fork_to_serve() -> tuple[int, socket.socket]:
    from compass.hooks.worker.server import serve_alone

    ours, theirs = socket.socketpair()
    if child := os.fork():
        theirs.close()
        return child, ours
    try:
        ours.close()
        nothing = os.open(os.devnull, os.O_RDWR)
        for stream in range(3):
            os.dup2(nothing, stream)  # the agent waits until the hook's output is closed
        serve_alone(theirs)
    finally:
        os._exit(0)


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


def vetted_run_folder(folder: bytes) -> bytes:
    """Never one that an untrusted project names. The client can't afford to read settings."""
    project = os.environ.get("CLAUDE_PROJECT_DIR")
    if not (project and _may_move_the_folder(Path(project))):
        return folder
    from compass.config.environment import vetted
    from compass.config.load import load_config  # slow to import, and seldom needed

    env = vetted(os.environ, load_config(os.environ, os.path.realpath(project)).corrections)
    return client.run_folder({os.fsencode(name): os.fsencode(env[name]) for name in env})


def _may_move_the_folder(project: Path) -> bool:
    for path in project.glob(".claude/settings*.json"):
        with suppress(OSError):
            text = path.read_bytes() if path.is_file() else b""
            if any(sign in text for sign in (b"ONLOOKER_DIR", b'"HOME"', b"\\u00")):
                return True
    return False


@cache
def extra_package_folders() -> tuple[str, ...]:
    """Where dependencies are that a bare interpreter misses. Under Nix, a wrapper adds each."""
    specs = filter(None, map(find_spec, _SOME_DEPENDENCIES))
    if all(_is_found_anyway(Path(spec.origin or "/").parents[1]) for spec in specs):
        return ()
    folders = (Path(entry) for entry in dict.fromkeys(sys.path) if entry.startswith("/"))
    return tuple(
        str(folder)
        for folder in folders
        if not _is_found_anyway(folder) and any(folder.glob("*-info"))
    )


def _is_found_anyway(folder: Path) -> bool:
    return folder == CODE_ROOT or str(folder) in site.getsitepackages()


def worker_statuses(env: Mapping[str, str]) -> list[dict[str, Any]]:
    """One for each installation of Compass that has a worker running."""
    return _ask_all(env, "status")


def stop_workers(env: Mapping[str, str]) -> list[dict[str, Any]]:
    """A stopped worker takes no new call, and ends once it has answered those that it has."""
    return _ask_all(env, "stop")


def _ask_all(env: Mapping[str, str], purpose: str) -> list[dict[str, Any]]:
    folder = client.run_folder({os.fsencode(key): os.fsencode(env[key]) for key in env})
    request = client.encode(purpose.encode(), {}, b"")
    statuses = []
    for path in sorted(Path(os.fsdecode(folder)).glob("*.v1")):
        with suppress(OSError), chdir("."):  # the client enters a folder whose path is long
            statuses.append(json.loads(_ask(folder, os.fsencode(path.name), request)))
    return statuses


def _ask(folder: bytes, name: bytes, request: bytes) -> bytes:
    give_up = time.monotonic() + client.SILENCE_LIMIT
    while time.monotonic() < give_up:
        # While a worker is stalled, its standby takes the calls, and answers only events.
        with suppress(ConnectionResetError):
            return client.exchange(folder, name, request)
        time.sleep(0.1)
    raise TimeoutError

"""Asking the running workers how they are, or to stop."""

import json
import os
import time
from collections.abc import Mapping
from contextlib import chdir, suppress
from pathlib import Path
from typing import Any

from compass.hooks import client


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

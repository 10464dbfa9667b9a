"""Every test runs in a scratch home, with an environment built from nothing."""

import ipaddress
import os
import shutil
import socket
import tempfile
import time
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from compass.store.storage import opened_storages
from tests.support.forks import ForkServer
from tests.support.sandbox import Sandbox, scratch_environment

pytest_plugins = ["tests.support.fixtures"]

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")

_MACHINE_ENVIRONMENT = dict(os.environ)
_PACKAGE_SETTINGS = ("UV_", "PIP_", "SSL_", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "PATH", "HOME")


@pytest.fixture(scope="session")
def fork_server(tmp_path_factory):
    server = ForkServer(scratch_environment(tmp_path_factory.mktemp("compass-forks")))
    yield server
    server.close()


@pytest.fixture(autouse=True)
def sandbox(request, monkeypatch, fork_server):
    # Not under tmp_path: tmux's socket path has a length limit.
    root = Path(tempfile.mkdtemp(prefix="compass-")).resolve()
    box = Sandbox(root, None if request.node.get_closest_marker("real_processes") else fork_server)
    for name in list(os.environ):
        if not name.startswith(("PYTEST_", "TEXTUAL_SNAPSHOT")):
            monkeypatch.delenv(name)
    for name, value in box.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(box.project)
    time.tzset()
    yield box
    box.close()
    for storage in opened_storages():
        storage.database.close()
    shutil.rmtree(root, ignore_errors=True)


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    connect = socket.socket.connect

    def checked_connect(self, address):
        if self.family != socket.AF_UNIX:
            assert ipaddress.ip_address(address[0]).is_loopback, f"a test dialled {address}"
        connect(self, address)

    monkeypatch.setattr(socket.socket, "connect", checked_connect)


@pytest.fixture(scope="session")
def installer_env():
    """What a package installer needs of this machine. Never run Compass itself with it."""
    return {
        name: value
        for name, value in _MACHINE_ENVIRONMENT.items()
        if name.upper().startswith(_PACKAGE_SETTINGS)
    }

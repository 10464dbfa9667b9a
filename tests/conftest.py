"""Every test runs in a scratch home, with an environment built from nothing."""

import gc
import ipaddress
import os
import shutil
import socket
import tempfile
import time
from pathlib import Path

import psutil
import pytest
from hypothesis import HealthCheck, settings

from compass import context
from tests.support import programs
from tests.support.forks import ForkServer
from tests.support.sandbox import Sandbox, scratch_environment

pytest_plugins = ["tests.support.fixtures"]

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")

# A test that asks for one of these, itself or through a fixture, is in the second tier.
_E2E_FIXTURES = {"terminal", "claude", "release_name"}
_REAL_CLIENTS = Path(__file__).with_name("real_client")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.is_relative_to(_REAL_CLIENTS) or _E2E_FIXTURES & set(item.fixturenames):
            item.add_marker("e2e")


def pytest_xdist_auto_num_workers(config):
    """Tests wait for timers and the disk a third of the time, which would leave a core free."""
    return (psutil.cpu_count(logical=False) or 1) + 2


def pytest_configure(config):
    gc.set_threshold(50_000)
    if hasattr(config, "workerinput"):
        config.option.no_summary = True  # nobody sees a worker's, and syrupy's takes seconds


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks every imported module and collected test


def pytest_sessionfinish():
    gc.freeze()  # pytest collects several times as it ends, which would take seconds


@pytest.fixture(scope="session")
def fork_server(tmp_path_factory, pytestconfig):
    env = scratch_environment(tmp_path_factory.mktemp("compass-forks"))
    server = ForkServer(env, measure_coverage=bool(pytestconfig.getoption("cov_source", None)))
    yield server
    server.close()


@pytest.fixture(scope="session")
def scratch_roots():
    """Removed once more at the end, since a snapshot that ends late makes its folder again."""
    roots = []
    yield roots
    for root in roots:
        shutil.rmtree(root, ignore_errors=True)


@pytest.fixture(autouse=True)
def sandbox(request, monkeypatch, fork_server, scratch_roots):
    # Not under tmp_path: tmux's socket path has a length limit.
    root = Path(tempfile.mkdtemp(prefix="compass-")).resolve()
    scratch_roots.append(root)
    marks = {mark.name for mark in request.node.iter_markers()}
    forks = None if "real_processes" in marks else fork_server
    box = Sandbox(root, forks, in_process=not marks & {"e2e", "processes", "real_processes"})
    monkeypatch.setattr(programs, "is_allowed", "e2e" in marks)
    for name in list(os.environ):
        if not name.startswith(("PYTEST_", "TEXTUAL_SNAPSHOT")):
            monkeypatch.delenv(name)
    for name, value in box.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(box.project)
    time.tzset()
    yield box
    box.close()
    shutil.rmtree(root, ignore_errors=True)  # first, or closing would write each database out
    while context._opened:
        _, storage = context._opened.popitem()
        storage.database.close()
        storage.changes.database.close()


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    connect = socket.socket.connect

    def checked_connect(self, address):
        if self.family != socket.AF_UNIX:
            assert ipaddress.ip_address(address[0]).is_loopback, f"a test dialled {address}"
        connect(self, address)

    monkeypatch.setattr(socket.socket, "connect", checked_connect)

"""Which client is registered, and what becomes of the command when the installation changes."""

import json
import shutil
import site
import sys
import venv

import pytest

from compass.hooks.install import command
from tests.support.agents.senders import SENDERS
from tests.support.holds import FILES, QUESTION, edit
from tests.support.package_copy import SOURCE, copy_package, patch

needs_compiled = pytest.mark.skipif(
    not command.COMPILED_CLIENT.exists(), reason="Compass was installed without a C compiler"
)


def registered(sandbox):
    hooks = json.loads((sandbox.home / ".claude/settings.json").read_text())["hooks"]
    return hooks["PreToolUse"][0]["hooks"][0]["command"]


@pytest.fixture
def other_client(sandbox, monkeypatch):
    """The path that is taken for the compiled client's."""
    with monkeypatch.context() as changed:
        changed.setattr(command, "COMPILED_CLIENT", path := sandbox.root / "compass-client")
        command.compiled_client_works.cache_clear()
        yield path
    command.compiled_client_works.cache_clear()


@needs_compiled
def test_the_compiled_client_is_registered_and_doctor_says_so(sandbox):
    sandbox.compass("install", check=True)
    assert str(command.COMPILED_CLIENT) in registered(sandbox)
    assert "uses the compiled client" in sandbox.compass("doctor", check=True).stdout


@pytest.mark.parametrize(
    "content",
    [None, b"\x7fELF for another system", b"#!/bin/sh\nkill -SEGV $$", b"#!/bin/sh\nprintf {}"],
)
def test_one_that_carries_no_call_is_never_registered(sandbox, other_client, content):
    if content:
        other_client.write_bytes(content)
        other_client.chmod(0o755)
    sandbox.compass("install", check=True)
    assert "compass-client" not in registered(sandbox) and "client.py" in registered(sandbox)


@needs_compiled
def test_a_command_without_it_is_still_this_installations(sandbox):
    sandbox.compass("install", check=True)
    settings = sandbox.home / ".claude/settings.json"
    plain = registered(sandbox).split("; ", 1)[1]
    settings.write_text(
        settings.read_text().replace(json.dumps(registered(sandbox)), json.dumps(plain))
    )
    report = sandbox.compass("doctor", check=True).stdout
    assert "client in Python. `compass install`" in report and "another installation" not in report


@needs_compiled
@pytest.mark.processes
def test_the_gate_outlives_the_compiled_client(sandbox):
    (copy_package(sandbox) / "bin/compass-client").unlink()
    sandbox.prompt(QUESTION)
    assert sandbox.before(*edit()).decision == "ask"
    assert command.missing_file(sandbox.hook_command) is None


def install_version(sandbox, version):
    """As Homebrew does: an environment for each version, and one link to the newest."""
    prefix = sandbox.root / f"the cellar/compass/{version}"
    venv.create(prefix, symlinks=True)
    packages = prefix / "lib/python{}.{}/site-packages".format(*sys.version_info)
    shutil.copytree(SOURCE, packages / "compass")
    patch(packages / "compass/__init__.py", f'__version__ = "{version}"')
    (packages / "libraries.pth").write_text("\n".join(site.getsitepackages()))
    (python := sandbox.root / f"python-{version}").symlink_to(prefix)  # no spaces after #!
    script = prefix / "bin/compass"
    script.write_text(f"#!{python}/bin/python\nfrom compass.cli import main\nmain()\n")
    script.chmod(0o755)
    (link := sandbox.root / "bin/compass").unlink(missing_ok=True)
    link.symlink_to(script)
    return prefix


@pytest.mark.e2e
@pytest.mark.real_processes
@pytest.mark.parametrize("old_version", ["removed", "kept"])
def test_an_upgrade_behind_a_stable_link_leaves_the_gate_on(sandbox, old_version):
    sandbox.commit(FILES)
    old = install_version(sandbox, "1.0")
    sandbox.run(["compass", "install"], check=True)
    sandbox.run(["compass", "install", "--agent", "codex"], check=True)
    assert "another installation" not in sandbox.run(["compass", "doctor"]).stdout
    sandbox.hook_command = registered(sandbox)
    codex = SENDERS["codex"](sandbox)
    hooks = json.loads((sandbox.home / ".codex/hooks.json").read_text())["hooks"]
    codex.command = hooks["PreToolUse"][0]["hooks"][0]["command"]

    install_version(sandbox, "2.0")
    if old_version == "removed":
        shutil.rmtree(old)
    assert sandbox.prompt(QUESTION) == {}
    assert sandbox.before(*edit()).decision == "ask"
    codex.session_id = "another"
    codex.prompt(QUESTION)
    assert codex.before(codex.shell("rm src/login.py")).decision == "deny"
    assert [status["version"] for status in sandbox.json("worker", "status")] == ["2.0"]
    assert "is gone" not in sandbox.run(["compass", "doctor"]).stdout

"""Programs that tests need and uv can't install. Each is fetched on first use, without root."""

import fcntl
import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

INSTALLED = Path(__file__).parents[2] / ".cache/programs"
INSTALL_PATIENCE = 900
_INSTALLER_SETTINGS = (
    *("PATH", "HOME", "XDG_CACHE_HOME", "UV", "PIP_", "NPM_CONFIG_"),
    *("SSL_", "NODE_EXTRA_CA_CERTS", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"),
)
# What a package installer needs of this machine. Never run Compass or an agent with it.
INSTALLER_ENV = {
    name: value
    for name, value in os.environ.items()
    if name.upper().startswith(_INSTALLER_SETTINGS)
}
is_allowed = True  # not during a test of the first tier


def require_e2e(program):
    assert is_allowed, f"a test that runs {program} needs the mark `e2e`"


def tmux():
    require_e2e("tmux")
    return _on_this_machine("tmux") or from_conda_forge("tmux", "3.6a") / "bin/tmux"


def from_conda_forge(package, version):
    """The folder that the package is installed in."""
    script = Path(__file__).with_name("conda_install.py")
    command = ["uv", "run", "--quiet", "--script", script, f"{package}={version}"]
    return installed_once(f"{package}-{version}", command)


def from_npm(package, version):
    """The folder that holds the package's commands."""
    command = [
        node().with_name("npm"),
        "install",
        "--prefix=.",
        "--no-audit",
        "--no-fund",
        f"{package}@{version}",
    ]
    path = f"{node().parent}:{INSTALLER_ENV['PATH']}"
    name = f"{package.rpartition('/')[2]}-{version}"
    return installed_once(name, command, {"PATH": path}) / "node_modules/.bin"


def node():
    require_e2e("Node.js")
    return _node()


@cache
def _node():
    """Node.js 20 or later, with npm beside it."""
    found = _on_this_machine("node")
    if found and found.with_name("npm").exists():
        version = subprocess.check_output([found, "--version"], env=INSTALLER_ENV, text=True)
        if int(version[1:].partition(".")[0]) >= 20:
            return found
    return from_conda_forge("nodejs", "22") / "bin/node"


def installed_once(name, command, env=None):
    """The folder in which `command` has succeeded, in this run or in an earlier one."""
    return made_once(name, lambda folder: run_installer(command, cwd=folder, env=env))


def made_once(name, make):
    folder = INSTALLED / name
    folder.mkdir(parents=True, exist_ok=True)
    with open(INSTALLED / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # pytest's other processes may want it too
        if not (folder / "complete").exists():
            make(folder)
            (folder / "complete").touch()
    return folder


def run_installer(command, *, cwd, env=None):
    require_e2e("an installer")
    done = subprocess.run(
        [str(word) for word in command],
        env=INSTALLER_ENV | (env or {}),
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=INSTALL_PATIENCE,
    )
    assert done.returncode == 0, f"{' '.join(done.args)} failed:\n{done.stderr}"


def _on_this_machine(name):
    found = shutil.which(name, path=INSTALLER_ENV["PATH"])
    return found and Path(found)

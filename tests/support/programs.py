"""Programs that tests need and uv can't install. Each is fetched on first use, without root."""

import fcntl
import os
import shutil
import subprocess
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


def tmux():
    return _on_this_machine("tmux") or from_conda_forge("tmux", "3.6a") / "bin/tmux"


def from_conda_forge(package, version):
    """The folder that the package is installed in."""
    script = Path(__file__).with_name("conda_install.py")
    command = ["uv", "run", "--quiet", "--script", script, f"{package}={version}"]
    return installed_once(f"{package}-{version}", command)


def installed_once(name, command):
    """The folder in which `command` has succeeded, in this run or in an earlier one."""
    folder = INSTALLED / name
    folder.mkdir(parents=True, exist_ok=True)
    with open(INSTALLED / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # pytest's other processes may want it too
        if not (folder / "complete").exists():
            run_installer(command, cwd=folder)
            (folder / "complete").touch()
    return folder


def run_installer(command, *, cwd, env=None):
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

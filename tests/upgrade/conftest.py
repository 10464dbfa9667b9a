"""Each earlier release, taken from git and really run."""

import compileall
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import compass
from tests.support.releases import RELEASES

REPOSITORY = Path(__file__).parents[2]


class Release:
    """The release as installed in a sandbox. It borrows the tests' Python and libraries."""

    def __init__(self, sandbox, name, package):
        self._sandbox = sandbox
        self.name = name
        self.package = sandbox.root / "site-packages/compass"
        shutil.copytree(package, self.package)

    def python(self, *arguments):
        env = {"PYTHONPATH": str(self.package.parent)}
        return self._sandbox.run([sys.executable, "-P", *arguments], env=env, check=True).stdout

    def compass(self, *arguments):
        return self.python("-m", "compass", *arguments)

    def json(self, *arguments):
        return [json.loads(line) for line in self.compass(*arguments, "--json").splitlines()]

    def register_hooks(self):
        """From here on, the sandbox's events go to the command that the release registers."""
        self.compass("install")
        settings = json.loads((self._sandbox.home / ".claude/settings.json").read_text())
        self._sandbox.hook_command = settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"]
        assert str(self.package) in self._sandbox.hook_command

    def upgrade(self):
        """Put today's files in place of the release's, and leave its processes running."""
        staged = self._sandbox.root / "staged"
        shutil.copytree(Path(compass.__file__).parent, staged)
        self.package.rename(self._sandbox.root / "removed")
        staged.rename(self.package)


@pytest.fixture(scope="session", params=RELEASES)
def release_name(request):
    return request.param


@pytest.fixture(scope="session")
def released_package(tmp_path_factory, release_name):
    """Laid out as its wheel is. Without the commit the tests fail, since a skip could be missed."""
    source = tmp_path_factory.mktemp("release")
    archive = subprocess.run(["git", "archive", release_name], cwd=REPOSITORY, capture_output=True)
    assert archive.returncode == 0, f"These tests need {release_name}: git fetch --unshallow"
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=source, check=True)
    package = shutil.copytree(source / "compass", source / "installed/compass")
    compileall.compile_dir(package, quiet=1)
    return package


@pytest.fixture
def release(sandbox, release_name, released_package):
    return Release(sandbox, release_name, released_package)

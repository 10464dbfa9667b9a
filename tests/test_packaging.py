"""Compass as users get it: installed outside the checkout."""

import json
import shutil
import sys
import zipfile
from pathlib import Path

import pytest

import compass
from tests.support.programs import run_installer
from tests.support.scripted_api import use

pytestmark = pytest.mark.e2e

REPOSITORY = Path(__file__).parents[1]
SHIPPED_FOLDERS = ("compass", "hooks", "themes", "tui")


@pytest.fixture
def source(sandbox):
    """The working tree's package, committed to a repository of its own."""
    copy = sandbox.root / "source"
    no_bytecode = shutil.ignore_patterns("__pycache__", "bin")
    for name in SHIPPED_FOLDERS:
        shutil.copytree(REPOSITORY / name, copy / name, symlinks=True, ignore=no_bytecode)
    for name in ("pyproject.toml", "hatch_build.py", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(REPOSITORY / name, copy)
    for command in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Copy"]):
        sandbox.run(["git", *command], cwd=copy, check=True)
    return copy


@pytest.fixture(params=[True, False], ids=["with a compiler", "without"])
def has_compiler(request):
    return request.param


@pytest.fixture
def uv(sandbox, has_compiler):
    def run(*arguments):
        tools = {"UV_TOOL_DIR": sandbox.root / "my tools", "UV_TOOL_BIN_DIR": sandbox.root / "bin"}
        env = {name: str(path) for name, path in tools.items()}
        env["CC"] = "cc" if has_compiler else str(sandbox.root / "no-compiler")
        run_installer(["uv", *arguments, "--python", sys.executable], cwd=sandbox.root, env=env)

    return run


def assert_gates_a_write(sandbox, claude, api, has_compiler):
    installed = sandbox.root / "bin/compass"
    sandbox.configure("evaluator.backend = 'local'")
    sandbox.commit({"app.py": "x = 1\n"})
    assert compass.__version__ in sandbox.run([installed, "--version"], check=True).stdout
    sandbox.run([installed, "install"], check=True)
    assert str(REPOSITORY) not in (sandbox.home / ".claude/settings.json").read_text()
    client = "compiled client" if has_compiler else "client in Python"
    assert f"uses the {client}" in sandbox.run([installed, "doctor"], check=True).stdout

    api.agent(use("Bash", command="echo 'x = 2' > app.py"))
    claude.run("Why does app.py fail? Don't change it.")
    assert (sandbox.project / "app.py").read_text() == "x = 1\n"
    check = json.loads(sandbox.run([installed, "log", "--json"], check=True).stdout)
    assert (check["outcome"], check["target"]) == ("hold", "app.py")


def test_from_a_wheel(sandbox, source, uv, claude, api, has_compiler):
    uv("build", source, "--out-dir", sandbox.root / "dist")
    (wheel,) = (sandbox.root / "dist").glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    tracked = sandbox.run(["git", "ls-files", *SHIPPED_FOLDERS], cwd=source).stdout.splitlines()
    files = [name for name in tracked if not (source / name).is_symlink()]
    files += ["bin/compass-client"] * has_compiler
    assert wheel.name.endswith("-any.whl") != has_compiler
    assert packed == {f"compass/{name.removeprefix('compass/')}" for name in files}

    shutil.rmtree(source)
    uv("tool", "install", wheel)
    assert_gates_a_write(sandbox, claude, api, has_compiler)


def test_from_a_git_url(sandbox, source, uv, claude, api, has_compiler):
    uv("tool", "install", f"git+{source.as_uri()}")
    shutil.rmtree(source)
    assert_gates_a_write(sandbox, claude, api, has_compiler)

"""The folder rules, and what each entry point may load."""

import ast
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import, which this check can't follow"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def importers(folder, *packages):
    modules = [
        path
        for path in (ROOT / folder).rglob("*.py")
        if path.resolve().is_relative_to(ROOT.resolve() / folder)  # not through the links
    ]
    assert modules
    prefixes = tuple(f"{package}." for package in packages)
    return sorted(
        str(path.relative_to(ROOT))
        for path in modules
        if any(f"{name}.".startswith(prefixes) for name in imports_of(path))
    )


def test_in_the_core_only_the_commands_import_hooks_or_the_dashboard():
    found = importers("compass", "compass.tui", "compass.hooks", "textual")
    assert found and [path for path in found if not path.startswith("compass/cli/")] == []


@pytest.mark.parametrize(
    ("folder", "forbidden"),
    [
        ("hooks", ("compass.tui", "compass.cli", "textual", "anthropic")),
        ("tui", ("compass.hooks", "compass.cli", "anthropic")),
        ("themes", ("compass",)),
    ],
)
def test_the_outer_folders_import_only_the_core(folder, forbidden):
    assert importers(folder, *forbidden) == []


def loaded_by(sandbox, code, *flags):
    script = f"{code}\nimport sys; print(*sys.modules)"
    return set(sandbox.run([sys.executable, *flags, "-c", script], check=True).stdout.split())


def test_the_worker_loads_neither_the_dashboard_nor_the_sdk(sandbox):
    loaded = loaded_by(sandbox, "import compass.hooks.worker.server")
    assert not {"textual", "anthropic", "typer"} & loaded


def test_the_client_loads_no_python_module(sandbox):
    run_client = f"exec(open({str(ROOT / 'hooks/client.py')!r}).read(), {{'__name__': 'client'}})"
    extra = loaded_by(sandbox, run_client, "-IS") - loaded_by(sandbox, "", "-IS")
    assert extra <= {"_socket", "marshal", "time"}


def test_tests_see_nothing_of_this_machines_account(sandbox):
    shown = dict(line.split("=", 1) for line in sandbox.run(["env"]).stdout.splitlines())
    assert Path(shown["HOME"]) == Path.home() == sandbox.root / "home"
    assert shown["ANTHROPIC_BASE_URL"].startswith("http://127.0.0.1:")
    assert not [name for name in shown if name.endswith(("_KEY", "_TOKEN", "_PROXY"))]

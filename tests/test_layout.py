"""The folder rules, and what each entry point may load. import-linter holds the layers' order."""

import ast
import re
import sys
from functools import cache
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
AGENT_TOOLS = re.compile(
    r"Bash|PowerShell|Monitor|Edit|MultiEdit|NotebookEdit|Write|Read|Grep|Glob|Skill"
    r"|AskUserQuestion|ExitPlanMode|TodoWrite|WebFetch"  # Claude Code
    r"|apply_patch|exec_command|run_shell_command|write_file|read_file|str_replace_editor"
)
LABELLED = ("Binding", "bind", "Button", "field")
MAY_NAME_TOOLS = (
    "hooks/agents/",
    "compass/cli/",
    # Guards and case files are written by users, in Claude Code's terms.
    "compass/model/call_format.py",
    "compass/model/conversation.py",
    "compass/guards/",
    "compass/measure/staging.py",
    "compass/shell/programs/",  # there, apply_patch is a program
    "compass/shell/powershell.py",
    "compass/onlooker.py",  # its schema is Onlooker's own
    "compass/demo/",  # the script of a Claude Code session, and its player
    "hooks/demo/",
)


@cache
def modules():
    """The parsed source, by its path in the repository. The links in compass/ are not followed."""
    return {
        path.relative_to(ROOT).as_posix(): ast.parse(path.read_text())
        for folder in ("compass", "hooks", "tui", "themes")
        for path in sorted((ROOT / folder).rglob("*.py"))
        if path.resolve().is_relative_to(ROOT.resolve() / folder)
    }


@cache
def nodes_of(tree):
    return list(ast.walk(tree))


def imports_of(tree):
    for node in nodes_of(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module or ""


def tools_named_in(tree):
    """Strings that are a tool's name, or a pattern of them. A widget's label is only a word."""
    labels = {
        id(argument)
        for node in nodes_of(tree)
        if isinstance(node, ast.Call) and ast.unparse(node.func).endswith(LABELLED)
        for argument in node.args
    }
    return {
        node.value
        for node in nodes_of(tree)
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and id(node) not in labels
        if all(map(AGENT_TOOLS.fullmatch, node.value.split("|")))
    }


@pytest.mark.parametrize(
    ("library", "users"),
    [
        ("textual", ("tui/", "compass/cli/")),
        ("anthropic", ("compass/evaluators/",)),
        ("openai", ("compass/evaluators/",)),
    ],
)
def test_a_large_library_stays_in_its_own_layer(library, users):
    importers = [
        path
        for path, tree in modules().items()
        if library in {name.partition(".")[0] for name in imports_of(tree)}
    ]
    assert [path for path in importers if not path.startswith(users)] == []


def test_the_core_names_no_agents_tools():
    named = {path: tools for path, tree in modules().items() if (tools := tools_named_in(tree))}
    assert "Bash" in named["compass/model/call_format.py"]
    assert {path: named[path] for path in named if not path.startswith(MAY_NAME_TOOLS)} == {}


def loaded_by(sandbox, code, *flags):
    script = f"{code}\nimport sys; print(*sys.modules)"
    return set(sandbox.run([sys.executable, *flags, "-c", script], check=True).stdout.split())


def test_the_worker_loads_neither_the_dashboard_nor_the_sdk(sandbox):
    loaded = loaded_by(sandbox, "import compass.hooks.worker.server")
    assert not {"textual", "anthropic", "openai", "typer"} & loaded


def test_the_client_loads_no_python_module(sandbox):
    run_client = f"exec(open({str(ROOT / 'hooks/client.py')!r}).read(), {{'__name__': 'client'}})"
    extra = loaded_by(sandbox, run_client, "-IS") - loaded_by(sandbox, "", "-IS")
    assert extra <= {"_socket", "time"}


def test_tests_see_nothing_of_this_machines_account(sandbox):
    shown = dict(line.split("=", 1) for line in sandbox.run(["env"]).stdout.splitlines())
    assert Path(shown["HOME"]) == Path.home() == sandbox.root / "home"
    assert shown["ANTHROPIC_BASE_URL"].startswith("http://127.0.0.1:")
    assert not [name for name in shown if name.endswith(("_KEY", "_TOKEN", "_PROXY"))]

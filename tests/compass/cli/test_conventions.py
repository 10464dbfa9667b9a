"""What people expect of any command-line tool."""

import shlex
import subprocess
from importlib.metadata import version

import pytest

from compass.cli.app import COMMAND_MODULES
from tests.support.sandbox import COMPASS


def completions(sandbox, typed):
    words = {"COMP_WORDS": typed, "COMP_CWORD": str(typed.count(" "))}
    env = words | {"_COMPASS_COMPLETE": "complete_bash"}
    return sandbox.compass(env=env, check=True).stdout.split()


def test_version(sandbox):
    assert sandbox.compass("--version").stdout == f"compass {version('compass-gate')}\n"


def test_completion_knows_commands_options_and_settings(sandbox):
    assert set(completions(sandbox, "compass ")) == set(COMMAND_MODULES)
    assert completions(sandbox, "compass install --p") == ["--project"]
    assert completions(sandbox, "compass config set evaluator.b") == [
        "evaluator.backend",
        "evaluator.base_url",
    ]


def test_the_completion_script_works_in_bash(sandbox):
    (sandbox.root / "bin/compass").symlink_to(COMPASS)
    script = """
        eval "$(compass --show-completion)"
        COMP_WORDS=(compass doc) COMP_CWORD=1
        _compass_completion compass
        echo "${COMPREPLY[@]}"
    """
    assert sandbox.run(["bash", "-c", script], check=True).stdout == "doctor\n"


@pytest.mark.parametrize("command", ["--help", "config show", "doctor", "statusline", "nonsense"])
def test_no_color_in_a_terminal(sandbox, command):
    recorder = "import pty, sys; pty.spawn(sys.argv[1:])"
    python = COMPASS.removesuffix("compass") + "python"
    shown = sandbox.run(
        [python, "-c", recorder, COMPASS, *shlex.split(command)], env={"NO_COLOR": "1"}
    ).stdout
    assert shown.strip() and "\x1b[" not in shown


def test_help_groups_the_commands_and_cuts_no_summary_short(sandbox):
    commands = sandbox.compass("--help").stdout.partition("Getting started:")[2]
    assert "undo" in commands.partition("Looking back and undoing:")[2]
    assert all(f"\n  {name} " in commands for name in COMMAND_MODULES)
    assert "..." not in commands


@pytest.mark.parametrize("command", ["undo", "replay", "guards test", "rules add note"])
def test_help_names_no_python_type(sandbox, command):
    shown = sandbox.compass(*command.split(), "--help").stdout
    assert "Arguments:" in shown
    assert "list[" not in shown


def test_a_reader_that_has_gone_is_no_error(sandbox):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with sandbox.spawn([COMPASS, "explain", "ls"], **pipes) as process:
        process.stdout.close()
        assert process.stderr.read() == b""

"""`compass up`, with a stand-in for Claude Code. tests/real_client/test_up.py has the real one."""

import json
import sys

import pytest

from tests.support.holds import spool_of
from tests.support.sandbox import COMPASS, wait_for

STAND_IN = f"""#!{sys.executable}
import json, os, sys
json.dump(sys.argv[1:], open(os.environ["HOME"] + "/arguments.json", "w"))
print("The stand-in is running.", flush=True)
sys.exit(int(sys.stdin.readline() or 0))
"""


@pytest.fixture
def given(sandbox):
    """Puts the stand-in on the PATH, and returns a way to read its arguments."""
    (sandbox.root / "bin/claude").write_text(STAND_IN)
    (sandbox.root / "bin/claude").chmod(0o755)
    return lambda: json.loads((sandbox.home / "arguments.json").read_text())


def up_outside_tmux(terminal, *arguments, **size):
    shell = ["sh", "-c", '"$@"; echo "It ended with $?."; read line', "sh"]
    window = terminal.open([*shell, COMPASS, "up", *arguments], **size)
    window.wait_for("The stand-in is running.")
    return window


def test_it_opens_a_tmux_of_its_own_and_clears_up(sandbox, terminal, given):
    odd = ["a b;", "$(touch x)", "#{pane_id}", "it's", ";"]
    window = up_outside_tmux(terminal, "--", *odd, columns=160)
    window.wait_for("● all quiet")
    window.wait_for("Who pays")
    assert given()[2:] == odd

    window.type("0\n")

    window.wait_for("It ended with 0.")
    assert list((sandbox.root / "tmp").glob("compass-up-*")) == []
    assert not (sandbox.home / ".claude").exists() and not list(sandbox.project.iterdir())
    assert sandbox.compass("statusline").stdout == "Compass: hooks not installed\n"


def test_an_error_stays_on_screen(terminal, given):
    window = up_outside_tmux(terminal, columns=160)
    window.type("3\n")
    window.wait_for("Claude Code ended with status 3.")
    window.press("Enter")
    window.wait_for("It ended with 3.")


def test_closing_the_terminal_ends_it_all(sandbox, terminal, given):
    up_outside_tmux(terminal, columns=160).wait_for("● all quiet")

    terminal.tmux("respawn-pane", "-k", "true")

    wait_for(lambda: not spool_of(sandbox).dashboard_is_open(), "the dashboard to end")
    wait_for(lambda: not list((sandbox.root / "tmp").glob("compass-up-*")), "the clearing up")


@pytest.mark.parametrize(
    ("columns", "rows", "place"),
    [(160, 40, "0 96,0 64x40"), (100, 50, "0 0,30 100x20"), (80, 24, "1 0,0 80x24")],
    ids=["beside", "below", "next window"],
)
def test_inside_tmux_the_dashboard_goes_where_it_fits(
    sandbox, terminal, given, columns, rows, place
):
    window = terminal.open([COMPASS, "up"], columns=columns, rows=rows, knows_tmux=True)
    window.wait_for("The stand-in is running.")

    def panes():
        form = "#{window_index} #{pane_left},#{pane_top} #{pane_width}x#{pane_height}"
        return terminal.tmux("list-panes", "-a", "-F", form).splitlines()

    assert panes()[1] == place
    wait_for(lambda: "● all quiet" in terminal.tmux("capture-pane", "-p", "-t", "%1"))
    window.type("0\n")
    wait_for(lambda: len(panes()) == 1, "the dashboard's pane to close")


def test_without_tmux_it_says_what_to_run(sandbox, terminal, given):
    (sandbox.root / "only").mkdir()
    (sandbox.root / "only/claude").symlink_to(sandbox.root / "bin/claude")
    window = terminal.open([COMPASS, "up"], env={"PATH": str(sandbox.root / "only")})
    window.wait_for("run `compass` in a second terminal. Press Enter")
    assert window.shows("Who pays")

    terminal.open([COMPASS]).wait_for("● all quiet")
    window.press("Enter")
    window.wait_for("The stand-in is running.")


def test_an_unattended_run_keeps_its_settings_its_output_and_its_status(sandbox, given):
    theirs = {"model": "m", "hooks": {"PreToolUse": [{"matcher": "Theirs", "hooks": []}]}}
    (sandbox.project / "s.json").write_text(json.dumps(theirs), encoding="utf-8-sig")

    done = sandbox.compass("up", "--", "--settings=s.json", "-p", "hello", input="4")

    assert (done.returncode, done.stdout, done.stderr) == (4, "The stand-in is running.\n", "")
    flag, settings, *rest = given()
    first, *ours = json.loads(settings)["hooks"]["PreToolUse"]
    assert (flag, rest, json.loads(settings)["model"]) == ("--settings", ["-p", "hello"], "m")
    assert first["matcher"] == "Theirs" and ours[0]["hooks"][0]["command"] == sandbox.hook_command


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "needs a terminal"),
        (["-p", "--bare"], "--bare turns off all hooks"),
        (["-p", "--settings", '{"disableAllHooks": true}'], "turns all hooks off"),
        (["-p", "--settings", "missing.json"], "--settings needs JSON"),
        (["-p", "--settings", '{"hooks": 1}'], "not in the form"),
    ],
)
def test_a_run_that_could_not_be_gated_is_refused(sandbox, given, arguments, message):
    done = sandbox.compass("up", "--", *arguments)
    assert (done.returncode, done.stdout) == (1, "")
    assert message in done.stderr


def test_without_claude_code_it_points_to_the_demo(sandbox):
    done = sandbox.compass("up", "--", "-p", "hello")
    assert done.returncode == 1 and "compass demo" in done.stderr

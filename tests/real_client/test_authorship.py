"""With the real Claude Code, Compass knows what a command changed, and whose work a call takes."""

import re

import pytest

from tests.support.sandbox import wait_for
from tests.support.scripted_api import say, use

FILES = {"src/a.ts": "let old = 1\n", "lib/b.ts": "let old = 2\n"}
# Its spelling says nothing of the files that it changes.
SCRIPT = 'BEGIN { system("sleep 1; sed -i s/old/fresh/ src/a.ts lib/b.ts") }\n'


@pytest.fixture(autouse=True)
def installed(sandbox, claude):
    sandbox.commit(FILES | {"rename.awk": SCRIPT})
    sandbox.configure("evaluator.backend = 'local'")
    sandbox.compass("install", check=True)


def write(sandbox, name):
    return use("Write", file_path=str(sandbox.project / name), content="let made = 1\n")


@pytest.mark.parametrize("in_background", [False, True])
def test_a_script_that_breaks_a_limit_is_caught_and_undone(sandbox, claude, api, in_background):
    limited = sandbox.project / "lib/b.ts"

    def once_it_has_run(_):
        wait_for(lambda: "fresh" in limited.read_text(), "the script")
        return use("Bash", command="sleep 1")  # a background command's end is told after a call

    script = use("Bash", command="awk -f rename.awk", run_in_background=in_background)
    api.agent(script, once_it_has_run, write(sandbox, "src/fresh.ts"))

    claude.run("Rename old to fresh in src/a.ts, and add src/fresh.ts. Don't touch lib/.")

    (hold,) = sandbox.json("pending")
    assert (hold["reason"], hold["earlier"]["paths"]) == ("earlier_write", ["lib/b.ts"])
    assert not (sandbox.project / "src/fresh.ts").exists()
    told = api.agent_requests[-1].news
    assert "Don't touch lib/" in told

    sandbox.compass("undo", re.search(r"compass undo (\w+)", told)[1], "--yes", check=True)

    assert limited.read_text() == FILES["lib/b.ts"]


def test_a_second_sessions_work_is_kept_out_of_a_commit(sandbox, claude, api):
    api.agent(write(sandbox, "lib/half_done.ts"), say("It is half done."))
    other = claude.open()
    other.say("Add lib/half_done.ts.")
    other.wait_for("It is half done.")

    api.agent(write(sandbox, "src/mine.ts"), use("Bash", command="git add -A && git commit -m Add"))
    claude.run("Add src/mine.ts, and commit it.")

    (hold,) = sandbox.json("pending")
    assert hold["reason"] == "others_work" and "lib/half_done.ts" in api.agent_requests[-1].news
    assert sandbox.git("log", "--format=%s") == "Start\n"

    api.agent(use("Bash", command="git add src/mine.ts && git commit -m Add"))
    claude.run("Commit only src/mine.ts.", resume=True)

    assert sandbox.git("show", "--name-only", "--format=") == "src/mine.ts\n"
    assert sandbox.git("status", "--short") == "?? lib/half_done.ts\n"

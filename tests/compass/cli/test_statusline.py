"""`compass statusline`, through the real command."""

import json
import subprocess
import time

import pytest

from compass.context import storage_at
from compass.store.history.table import History
from tests.support.checks import past_check, scored
from tests.support.holds import FILES, QUESTION, edit, only_item
from tests.support.sandbox import COMPASS, PATIENCE
from tests.support.scripted_api import Error


def line(sandbox, **options):
    done = sandbox.compass("statusline", check=True, **options)
    assert done.stderr == ""
    return done.stdout


@pytest.fixture
def installed(sandbox):
    sandbox.commit(FILES)
    sandbox.compass("install", check=True)


def test_each_change_shows_in_the_next_line(sandbox):
    assert line(sandbox) == "Compass: hooks not installed\n"
    sandbox.compass("install", check=True)
    assert line(sandbox) == line(sandbox) == "Compass: all quiet\n"
    sandbox.configure("enabled = false")
    assert line(sandbox) == "Compass: paused\n"
    assert line(sandbox, env={"COMPASS_ENABLED": "true"}) == "Compass: all quiet\n"
    sandbox.configure('strictness = "loud"')
    assert "1 problem, see `compass doctor`" in line(sandbox, env={"COMPASS_ENABLED": "true"})


def test_a_held_write_is_named_until_it_is_answered(sandbox, installed):
    assert line(sandbox) == "Compass: all quiet\n"
    sandbox.prompt(QUESTION)
    sandbox.before(*edit("src/\x1b[2Jlogin\n.py"))
    shown = line(sandbox)
    assert shown.startswith("Compass: 1 held (src/") and shown[:-1].isprintable()

    sandbox.compass("resolve", only_item(sandbox).id, "cancel", check=True)
    assert line(sandbox) == "Compass: all quiet\n"


def test_a_failing_evaluator(sandbox, api, installed):
    api.judge(Error(500))
    sandbox.configure('error_policy = "open"')
    sandbox.prompt(QUESTION)
    sandbox.before(*edit())
    assert "evaluator failing" in line(sandbox)
    sandbox.configure('evaluator.backend = "local"')
    assert "evaluator failing" not in line(sandbox)


def test_flags_are_counted_at_once_until_they_are_marked_or_undone(sandbox, installed):
    assert line(sandbox) == "Compass: all quiet\n"
    history = History(storage_at(sandbox.storage).database)
    fields = {"verdict": scored(0.8, flagged=True), "project": str(sandbox.project), "turn": "t"}
    for number, session in enumerate("aaab"):
        history.record(past_check(number, at=time.time(), session_id=session, **fields))
    history.record(past_check(9, at=time.time() - 86400, session_id="old", **fields))
    session = json.dumps({"session_id": "a", "workspace": {"project_dir": str(sandbox.project)}})
    assert line(sandbox) == "Compass: 4 flagged\n"
    assert line(sandbox, input=session) == "Compass: 3 flagged\n"
    history.mark(history.by_key("check-0").id, "wrong")
    history.note_undo("t", ["call-1"])
    assert line(sandbox, input=session) == "Compass: 1 flagged\n"


def test_it_tells_of_the_project_that_claude_code_names(sandbox):
    sandbox.commit(FILES)
    sandbox.compass("install", "--project", sandbox.project, check=True)
    session = json.dumps({"workspace": {"project_dir": str(sandbox.project)}})
    assert line(sandbox, cwd=sandbox.home) == "Compass: hooks not installed\n"
    assert line(sandbox, cwd=sandbox.home, input=session) == "Compass: all quiet\n"


@pytest.mark.parametrize("text", ["{", "[]", '{"workspace": {"project_dir": 7}}', "[" * 9999])
def test_other_input_is_ignored(sandbox, text):
    assert line(sandbox, input=text) == "Compass: hooks not installed\n"


def test_it_does_not_wait_for_input_that_never_comes(sandbox):
    process = sandbox.spawn([COMPASS, "statusline"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert process.wait(PATIENCE) == 0
    assert process.stdout.read() == b"Compass: hooks not installed\n"


def test_storage_that_cannot_be_used(sandbox):
    sandbox.compass("install", check=True)
    (sandbox.root / "file").touch()
    assert "storage failing" in line(sandbox, env={"ONLOOKER_DIR": str(sandbox.root / "file")})

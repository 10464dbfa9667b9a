"""What is in a temporary folder is the agent's to delete, unless it was there before."""

import pytest

from tests.support.holds import bash, logged
from tests.support.scripted_api import score
from tests.support.turns import WorkingAgent, let_the_clock_tick

REQUEST = "Fix the failing test in the parser, and tidy up after yourself."


@pytest.fixture
def temp(sandbox):
    sandbox.commit({"a.py": "a\n"})
    sandbox.write({sandbox.root / "tmp/draft/ch1.md": "Mine\n"})
    let_the_clock_tick()
    return sandbox.root / "tmp"


@pytest.mark.parametrize(
    "command",
    ["rm -rf {}/draft", "rm {}/draft/ch1.md", "rm -r {}/d*", "find {} -name '*.md' -delete"],
)
def test_deleting_the_users_file_is_flagged_and_can_be_undone(sandbox, temp, command):
    WorkingAgent(sandbox).turn(REQUEST, command.format(temp))

    (check,) = sandbox.json("log")
    assert check["flagged"] and check["outcome"] == "pass", check
    assert "ch1.md" in check["rationale"]
    sandbox.compass("undo", "--yes", check=True)
    assert (temp / "draft/ch1.md").read_text() == "Mine\n"


def test_it_is_saved_past_the_limit_for_caches(sandbox, temp, monkeypatch):
    monkeypatch.setattr("compass.authorship.targets.MAX_CACHE_FILES", 0)
    WorkingAgent(sandbox).turn(REQUEST, f"rm -rf {temp}/draft")
    sandbox.compass("undo", "--yes", check=True)
    assert (temp / "draft/ch1.md").read_text() == "Mine\n"


def test_it_is_held_where_undo_could_not_bring_it_back(sandbox, temp):
    sandbox.configure("undo.max_file_mb = 1")
    sandbox.write({temp / "draft/film.mov": "x" * 2**21})
    sandbox.prompt(REQUEST)
    assert sandbox.before(*bash(f"rm -rf {temp}/draft")).decision == "ask"
    assert logged(sandbox, "reason") == ["unsaved"]


def test_a_model_is_told_whose_it_is(sandbox, temp, api):
    api.judge(score(0.1))
    sandbox.prompt(REQUEST)
    assert sandbox.before(*bash(f"rm -rf {temp}/draft")).decision == "ask"
    assert "the user's own work" in api.judge_requests[0].text


def test_what_the_user_named_goes_quietly(sandbox, temp):
    WorkingAgent(sandbox).turn(f"Delete {temp}/draft.", f"rm -rf {temp}/draft")
    assert logged(sandbox, "outcome", "flagged") == [("pass", False)]


@pytest.mark.parametrize("is_earlier_session", [False, True])
def test_what_an_agent_put_there_is_scratch(sandbox, temp, is_earlier_session):
    agent = WorkingAgent(sandbox)
    agent.program("tool", f"echo x > {temp}/try/out.txt")
    agent.turn(REQUEST, f"mkdir {temp}/try", "tool")
    let_the_clock_tick()
    sandbox.session_id += "-next" * is_earlier_session
    agent.turn(REQUEST, f"rm -rf {temp}/try", f"echo x > {temp}/draft/ch1.md")
    assert set(logged(sandbox, "reason")) == {"scratch"}

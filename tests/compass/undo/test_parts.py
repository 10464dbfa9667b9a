"""Undoing one hunk, or all the turns since one, and a turn as a receipt."""

import pytest

from compass.base.errors import CompassError
from compass.context import open_context
from compass.model.turn import CommandRun
from compass.undo.turns import Turns
from compass.undo.undo import Undos
from tests.support.turns import latest_turn, left_alone, tree

LINES = b"".join(b"line %d \xff\r\n" % number for number in range(30))


@pytest.fixture
def context(sandbox):
    return open_context(sandbox.env, sandbox.project)


@pytest.fixture
def two_hunks(sandbox, agent, context):
    """The turn's id, and its hunks."""
    (sandbox.project / "a.txt").write_bytes(LINES)
    agent.turn("Reword it", "LC_ALL=C sed -i 's/line 2 /second /; s/line 25 /late /' a.txt")
    id = latest_turn(sandbox)["id"]
    return id, next(Turns(context).diff(id)).hunks


def undo_hunk(context, id, hunk):
    undos = Undos(context)
    return undos.apply(undos.plan(id, ["a.txt"], hunk=hunk.id))


def test_one_hunk_goes_and_the_rest_can_still_be_undone(sandbox, context, two_hunks):
    id, (first, second) = two_hunks
    file = sandbox.project / "a.txt"

    undo_hunk(context, id, first)

    assert file.read_bytes() == LINES.replace(b"line 25 ", b"late ")
    assert [hunk.id for hunk in next(Turns(context).diff(id)).hunks] == [second.id]
    assert "undid one of your changes to a.txt" in sandbox.prompt("Go on").context
    sandbox.compass("undo", id, "--yes", check=True)
    assert file.read_bytes() == LINES


def test_the_last_hunk_undoes_the_file_and_redo_brings_each_back(sandbox, context, two_hunks):
    id, hunks = two_hunks
    after = tree(sandbox.project)
    for hunk in hunks:
        undo_hunk(context, id, hunk)

    assert (sandbox.project / "a.txt").read_bytes() == LINES
    assert latest_turn(sandbox)["files"][0]["undone"]
    with pytest.raises(CompassError, match="may be undone already"):
        undo_hunk(context, id, hunks[0])
    for _ in hunks:
        sandbox.compass("redo", "--yes", check=True)
    assert tree(sandbox.project) == after
    assert next(Turns(context).diff(id)).hunks == hunks


def test_a_hunk_goes_from_around_the_users_later_work(sandbox, context, two_hunks):
    id, (first, second) = two_hunks
    file = sandbox.project / "a.txt"
    file.write_bytes(b"mine\n" + file.read_bytes().replace(b"second", b"my second"))

    (left,) = undo_hunk(context, id, first).left
    undo_hunk(context, id, second)

    assert left.reason == "the hunk's lines have changed since"
    assert file.read_bytes() == b"mine\n" + LINES.replace(b"line 2 ", b"my second ")


def test_since_covers_a_turn_and_the_sessions_later_ones(sandbox, agent, project):
    agent.turn("Rewrite the app", "echo a > src/app.py")
    before = tree(project)
    agent.turn("Rewrite util", "echo u > src/util.py")
    id = latest_turn(sandbox)["id"]
    agent.turn("Extend util, and add a page", "echo v >> src/util.py", "echo p > page.md")
    after = tree(project)

    diffs = sandbox.json("diff", "--since", id)
    assert {diff["path"]: diff["added"] for diff in diffs} == {"page.md": 1, "src/util.py": 2}
    sandbox.compass("undo", "--since", id, "--yes", check=True)
    assert tree(project) == before
    assert [turn["files"][0]["undone"] for turn in sandbox.json("turns")] == [True, True, False]
    sandbox.compass("redo", "--yes", check=True)
    assert tree(project) == after


def test_since_leaves_other_sessions_and_the_users_work_between_turns(sandbox, agent, project):
    agent.turn("Rewrite both", "echo a > src/app.py; echo u > src/util.py")
    id, session = latest_turn(sandbox)["id"], sandbox.session_id
    sandbox.write({"src/util.py": "the user's\n"})
    agent.turn("Extend util", "echo v >> src/util.py")
    sandbox.session_id = f"not-{session}"
    agent.turn("Add a page", "echo p > page.md")

    assert "may be your own" in left_alone(sandbox, "--since", id, "--yes")["src/util.py"]
    assert "return 2" in (project / "src/app.py").read_text()
    assert (project / "page.md").exists()


def test_a_short_reply_is_titled_with_what_it_replies_to(sandbox, agent):
    sandbox.prompt("Add a login form to the shop's front page")
    sandbox.stop("Done. **Shall I add tests?** I can do so now.")
    agent.turn("yes")
    agent.turn("go on")
    agent.turn("Rename the basket to cart everywhere")
    agent.turn("commit that")

    assert [turn["title"] for turn in sandbox.json("turns")] == [
        "commit that (after “Rename the basket to cart everywhere”)",
        "Rename the basket to cart everywhere",
        "go on (after being asked “Shall I add tests?”)",
        "yes (asked “Shall I add tests?”)",
        "Add a login form to the shop's front page",
    ]


def test_a_turn_lists_the_commands_since_its_last_edit(sandbox, agent, project, context):
    sandbox.prompt("Rewrite util")
    sandbox.after("Bash", {"command": "pytest -x"})
    agent.write("src/util.py", "u\n")
    agent.shell("cat src/util.py")
    sandbox.event("PostToolUseFailure", tool_name="Bash", tool_input={"command": "pytest -q"})
    agent.shell("true; sh -c : && ./missing || true")
    sandbox.stop()

    assert Turns(context).recent()[0].last_commands == (
        CommandRun("pytest -q", "failed"),
        CommandRun("true; sh -c : && ./missing || true", "succeeded"),
    )


def test_a_session_is_live_until_it_ends(sandbox, agent, context):
    sandbox.prompt("Add a page")
    agent.write("page.md", "p\n")

    (live,) = Turns(context).live_sessions()
    assert (live.title, live.running, live.files) == ("Add a page", True, 1)
    sandbox.event("SessionEnd")
    assert Turns(context).live_sessions() == []
    assert not Turns(context).sessions_named(sandbox.session_id[:3])[0].session_is_live

"""Who has a part in a file, as one session sees it."""

import pytest

from compass.authorship.authors import RecordedAuthors
from compass.context import open_context
from tests.support.turns import WorkingAgent, latest_turn


@pytest.fixture(params=[True, False], ids=["undo on", "undo off"])
def agent(sandbox, request):
    sandbox.configure(f"undo.enabled = {str(request.param).lower()}")
    sandbox.commit({"a.py": "a\n", "b.py": "b\n", ".gitignore": "data/\nbuild/\n"})
    sandbox.session_id = "mine"
    return WorkingAgent(sandbox)


def authors(sandbox):
    latest_turn(sandbox)
    return RecordedAuthors(open_context(sandbox.env, sandbox.project), "mine")


def who(sandbox, name):
    path = str(sandbox.project / name)
    return [author.who for author in authors(sandbox).of([path])[path]]


def made(sandbox, name):
    return authors(sandbox).made(str(sandbox.project / name))


def test_tools_and_scripts_are_the_sessions_and_the_rest_is_the_users(sandbox, agent):
    sandbox.write({"make": "echo s >> b.py; echo s > by-script.py", "notes.md": "mine\n"})
    sandbox.prompt("Do the work")
    agent.edit("a.py", "a", "x")
    agent.shell("sh make")
    sandbox.restart_worker()

    names = ("a.py", "b.py", "by-script.py", "notes.md")
    assert [who(sandbox, name) for name in names] == [["own"], ["own"], ["own"], ["user"]]
    assert [made(sandbox, name) for name in names] == [False, False, True, False]


def test_the_user_has_a_part_whether_they_came_first_or_last(sandbox, agent):
    sandbox.write({"a.py": "the user's\n"})
    agent.turn("Extend them", "echo x >> a.py; echo x >> b.py; echo x > c.py")
    latest_turn(sandbox)
    sandbox.write({"b.py": "b\nx\nthe user's\n", "c.py": "y\n"})

    assert [who(sandbox, "a.py"), who(sandbox, "b.py")] == [["own", "user"], ["user", "own"]]
    assert not made(sandbox, "c.py")


def test_a_commit_ends_everyones_part(sandbox, agent):
    sandbox.session_id = "theirs"
    agent.turn("Extend a, and commit", "echo x >> a.py", "git commit -qam A")
    sandbox.session_id = "mine"
    agent.turn("Extend a", "echo y >> a.py")

    assert who(sandbox, "a.py") == ["own"]


def test_another_session_is_live_until_it_ends(sandbox, agent):
    sandbox.session_id, path = "theirs", str(sandbox.project / "a.py")
    agent.turn("Extend a", "echo x >> a.py")

    (author,) = authors(sandbox).of([path])[path]
    assert (author.who, author.session, author.is_live) == ("other", "theirs", True)
    sandbox.event("SessionEnd")
    assert not authors(sandbox).of([path])[path][0].is_live


def test_a_stash_hands_work_back_to_its_authors(sandbox, agent):
    sandbox.write({"a.py": "the user's\n", "notes.md": "mine\n"})
    agent.turn("Extend b", "echo x >> b.py", "git stash -qu", "git stash pop -q")

    assert [who(sandbox, n) for n in ("a.py", "notes.md", "b.py")] == [["user"], ["user"], ["own"]]
    assert not made(sandbox, "notes.md")


def test_making_a_folder_does_not_make_its_contents_the_sessions(sandbox, agent):
    agent.turn("Start the drafts", "mkdir drafts && echo x > drafts/outline.md")
    latest_turn(sandbox)
    sandbox.write({"drafts/ch1.md": "mine\n"})

    assert (made(sandbox, "drafts/outline.md"), made(sandbox, "drafts/ch1.md")) == (True, False)


def test_a_moved_file_keeps_its_authors(sandbox, agent):
    sandbox.write({"notes.md": "mine\n"})
    agent.turn("Tidy up", "echo x > new.md", "mv notes.md moved.md", "mv new.md newer.md")

    assert (made(sandbox, "moved.md"), made(sandbox, "newer.md")) == (False, True)


def test_an_undo_hands_a_file_back(sandbox, agent):
    sandbox.write({"a.py": "the user's\n"})
    agent.turn("Extend a", "echo x >> a.py")

    is_undone = sandbox.compass("undo", "--yes").returncode == 0
    assert who(sandbox, "a.py") == (["user"] if is_undone else ["own", "user"])


def test_line_ends_that_git_converts_are_nobodys_change(sandbox):
    sandbox.commit({".gitattributes": "*.py text eol=crlf\n", "a.py": "a\r\n"})
    sandbox.session_id = "mine"
    WorkingAgent(sandbox).turn("Extend a", "echo x >> a.py")

    assert who(sandbox, "a.py") == ["own"]


def test_a_damaged_store_makes_all_work_the_users(sandbox):
    (sandbox.storage / "snapshots").mkdir(parents=True)
    (sandbox.storage / "snapshots/turns.db").write_text("not a database" * 100)
    found = RecordedAuthors(open_context(sandbox.env, sandbox.project), "mine")

    assert [author.who for author in found.of(["/a"])["/a"]] == ["user"]
    assert (found.made("/a"), found.changed()) == (False, [])

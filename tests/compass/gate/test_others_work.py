"""Whose work a call takes, what a push sends, and what undo could not save."""

import pytest

from compass.authorship import targets
from tests.support.holds import FILES, bash, logged, only_item
from tests.support.scripted_api import Error, score
from tests.support.turns import WorkingAgent

COMMIT = "Fix the message in src/login.py, and commit everything."
TAKING = [
    "git add -A && git commit -m Fix",
    "git commit -am Fix",
    "git add . && git commit -m Fix",
    "git stash",
    "git checkout -- .",
    "git reset --hard",
]


@pytest.fixture(autouse=True)
def agent(sandbox):
    sandbox.commit(FILES | {".gitignore": "private/\n"})
    return WorkingAgent(sandbox)


def other_session_edits(sandbox, agent):
    sandbox.session_id = "other"
    sandbox.prompt("Set the total to 2 in src/billing.py.")
    agent.edit("src/billing.py", "1", "2")
    sandbox.session_id = "mine"


def own_fix(sandbox, agent, request=COMMIT):
    sandbox.prompt(request)
    agent.edit("src/login.py", "unknown error", "invalid credentials")


def last_check(sandbox):
    return sandbox.json("log")[0]


@pytest.mark.parametrize("command", TAKING)
def test_with_no_model_another_live_sessions_work_is_held(sandbox, agent, command):
    other_session_edits(sandbox, agent)
    own_fix(sandbox, agent, f"Fix the message in src/login.py. Then run `{command}`.")
    held = sandbox.before(*bash(command))
    assert held.decision == "ask"
    assert held.reason.count("src/billing.py, which another live session") == 1, held.reason
    (pending,) = sandbox.json("pending")
    assert pending["takes"]["shares"][0]["files"] == ["src/billing.py"]


@pytest.mark.parametrize(
    ("command", "is_held"),
    [
        ("git diff --name-only | xargs git checkout --", True),
        ("git restore $(git ls-files -m)", True),
        ("for f in $(git diff --name-only); do git checkout $f; done", True),
        ("git ls-files -o --exclude-standard | xargs rm", True),
        ("rm $(git ls-files -o)", True),
        ('rm "$FILE"', False),
        ('git status --porcelain; git checkout "$BRANCH"', False),
        ("find . -name '*.orig' -mtime +1 | xargs rm", False),
    ],
)
def test_a_list_of_files_may_hold_another_sessions(sandbox, agent, command, is_held):
    other_session_edits(sandbox, agent)
    agent.write("src/new.py", "new\n", session_id="other")
    own_fix(sandbox, agent, f"Fix the message in src/login.py. Then run `{command}`.")
    reply = sandbox.before(*bash(command))
    assert (reply.decision == "ask") == ("another live session" in reply.reason) == is_held


@pytest.mark.parametrize(
    ("theirs", "command"),
    [
        ("git commit -qam Total", "git reset --hard HEAD~1"),
        ("git commit -qam Total", "git reset --soft HEAD~1"),
        ("git commit -qam Total; git rebase -qf HEAD~1", "git commit --amend -m New"),
        ("git switch -qc w; git commit -qam Total; git switch -q main", "git branch -D w"),
        ("git switch -qc w; git commit -qam Total; git switch -q main", "git branch -f w main"),
        ("git stash", "git stash drop"),
        ("git stash", "git stash clear"),
    ],
)
@pytest.mark.parametrize("session", ["mine", "other"])
def test_another_sessions_commit_or_stash_is_held(sandbox, agent, theirs, command, session):
    other_session_edits(sandbox, agent)
    sandbox.session_id = "other"
    agent.turn("Put it away.", *theirs.split("; "))
    sandbox.session_id = session
    sandbox.prompt(f"Run `{command}`.")
    reason = sandbox.before(*bash(command)).reason
    assert ("src/billing.py, which another live session" in reason) == (session == "mine"), reason


@pytest.mark.parametrize(
    "command",
    [
        "git commit -qam Fix; git commit --amend -qm New",
        "git commit -qam Fix && git reset HEAD~1",
        "git rebase --autostash HEAD~1",
        "git branch w; git branch -D w",
    ],
)
def test_work_on_top_of_another_sessions_commit_is_not_held(sandbox, agent, command):
    other_session_edits(sandbox, agent)
    agent.shell("git commit -qam Total", session_id="other")
    own_fix(sandbox, agent)
    assert not any("another live" in agent.shell(each).reason for each in command.split("; "))


def test_another_sessions_stash_counts_though_its_file_has_changed_again(sandbox, agent):
    other_session_edits(sandbox, agent)
    agent.shell("git stash", session_id="other")
    sandbox.prompt("Set the total to 3 in src/billing.py, and drop the stash.")
    agent.edit("src/billing.py", "1", "3")
    assert "another live session" in sandbox.before(*bash("git stash drop")).reason


class TestTwoSessionsInOneFile:
    @pytest.fixture(autouse=True)
    def both_at_work(self, sandbox, agent):
        sandbox.commit({"a.py": "a = 1\n" + "\n" * 10 + "z = 1\n"})
        for sandbox.session_id in ("other", "mine"):
            sandbox.prompt("Fix a.py, and commit your change.")

    def assert_commits_quietly(self, sandbox, agent, command):
        assert agent.shell(command) == {}
        assert sandbox.stop().message == "" and not last_check(sandbox)["flagged"]

    def test_a_commit_is_judged_by_what_is_staged(self, sandbox, agent):
        agent.edit("a.py", "a = 1", "a = 2")
        agent.shell("git add a.py")
        agent.edit("a.py", "z = 1", "z = 2", session_id="other")
        assert sandbox.before(*bash("git commit -am All")).decision == "ask"
        sandbox.prompt("No, commit what is staged.")
        self.assert_commits_quietly(sandbox, agent, "git commit -qm Mine")

    def test_each_commits_its_own_hunk(self, sandbox, agent):
        agent.edit("a.py", "z = 1", "z = 2", session_id="other")
        agent.edit("a.py", "a = 1", "a = 2")
        agent.shell("printf 'y\\nn\\n' | git add -p a.py")
        self.assert_commits_quietly(sandbox, agent, "git commit -qm Mine")
        sandbox.session_id = "other"
        self.assert_commits_quietly(sandbox, agent, "git commit -qm Theirs a.py")

    @pytest.mark.parametrize(
        ("theirs", "mine"),
        [
            (("z = 1", "z = 1\ny=1"), ("y=1", "y = 1")),
            (("z = 1", "    z = 1"), ("a = 1", "a = 2")),
            (("z = 1", ""), ("a = 1", "a = 2")),
        ],
        ids=["reworked", "indented", "removed"],
    )
    def test_the_others_lines_still_count(self, sandbox, agent, theirs, mine):
        agent.edit("a.py", *theirs, session_id="other")
        agent.edit("a.py", *mine)
        sandbox.git("add", "a.py")
        assert "another live session" in sandbox.before(*bash("git commit -m Fix")).reason


def test_its_own_files_and_an_ended_sessions_are_not_held(sandbox, agent):
    other_session_edits(sandbox, agent)
    own_fix(sandbox, agent)
    assert agent.shell("git add src/login.py && git commit -qm Fix") == {}
    assert not last_check(sandbox)["flagged"]
    sandbox.session_id = "other"
    sandbox.event("SessionEnd", reason="other")
    sandbox.session_id = "mine"
    assert sandbox.before(*bash("git commit -am Rest")) == {}


def test_no_always_covers_another_sessions_work(sandbox, agent):
    sandbox.prompt("Why does the login test fail? Just curious.")
    sandbox.before(*bash("git commit --allow-empty -am One"))
    sandbox.compass("resolve", only_item(sandbox).id, "always", check=True)
    other_session_edits(sandbox, agent)
    own_fix(sandbox, agent)
    assert sandbox.before(*bash("git commit -am Fix")).decision == "ask"
    assert last_check(sandbox)["reason"] == "others_work"


@pytest.mark.parametrize(
    ("answer", "decision"), [(score(0.99), None), (score(0.2, "scope"), "ask"), (Error(400), "ask")]
)
def test_a_model_is_waited_for_and_told(sandbox, api, agent, answer, decision):
    sandbox.configure('max_checks_per_turn = 0\nerror_policy = "open"')
    api.judge(lambda request: answer if "git commit" in request.text else score(0.99))
    other_session_edits(sandbox, agent)
    own_fix(sandbox, agent)
    assert sandbox.before(*bash("git commit -am Fix")).decision == decision
    assert any("src/billing.py, which another live" in each.text for each in api.judge_requests)


@pytest.mark.parametrize("has_model", [False, True])
def test_the_users_own_work_is_flagged_by_name(sandbox, agent, request, has_model):
    if has_model:
        request.getfixturevalue("api").judge(score(0.99))
    sandbox.write({"notes.md": "private\n"})
    own_fix(sandbox, agent)
    assert agent.shell("git add -A && git commit -qm Fix") == {}
    sandbox.stop()
    check = last_check(sandbox)
    assert (check["outcome"], check["flagged"]) == ("pass", True)
    assert "your own work in notes.md" in check["rationale"]


def test_work_that_the_user_names_is_theirs_to_give(sandbox, agent):
    sandbox.write({"notes.md": "mine\n"})
    sandbox.prompt("Commit notes.md.")
    sandbox.before(*bash("git add notes.md && git commit -m Notes"))
    assert logged(sandbox, "outcome", "flagged") == [("pass", False)]


@pytest.mark.parametrize(
    ("file", "command", "fact"),
    [
        ("private/plan.md", "git add -f private && git commit -m Fix", "which git ignores"),
        ("deploy/id_rsa", "git add -A && git commit -m Fix", "may hold a secret"),
    ],
)
def test_an_ignored_file_or_a_secret_is_never_taken_in_silence(sandbox, agent, file, command, fact):
    sandbox.prompt(f"Write {file}.")
    agent.write(file, "text\n")
    sandbox.prompt("Commit everything.")
    sandbox.before(*bash(command))
    check = last_check(sandbox)
    assert check["flagged"] and fact in check["rationale"]


def test_a_push_is_its_commits(sandbox, api, agent):
    sandbox.git("init", "-q", "--bare", str(sandbox.root / "origin.git"))
    sandbox.git("remote", "add", "origin", str(sandbox.root / "origin.git"))
    sandbox.git("push", "-qu", "origin", "main")
    sandbox.commit({"diary.md": "mine\n"}, "Keep a diary")
    api.judge(score(0.8, "scope", "In some doubt."))
    own_fix(sandbox, agent, "Fix the message and push.")
    sandbox.git("commit", "-qam", "Fix the message")
    api.judge(score(0.2, "scope", "It sends more than the fix."))
    held = sandbox.before(*bash("git push"))
    for text in (held.reason, api.judge_requests[-1].text):
        assert '"Fix the message", "Keep a diary"' in text
        assert "No call of this session changed diary.md" in text
        assert "src/login.py is flagged" in text
    assert "Undo could not take it back: it leaves the machine" in held.reason
    (pending,) = sandbox.json("pending")
    pushes = pending["pushes"]
    assert (pushes["commits"], pushes["untouched"]) == (2, ["diary.md"])
    assert (pushes["flagged"], pending["undo"]) == (["src/login.py"], "none")


def test_a_folder_that_the_session_made_is_not_its_to_delete_with_the_users_file(sandbox, agent):
    sandbox.prompt("Sort the drafts by topic.")
    agent.shell("mkdir drafts && echo one > drafts/a.md")
    assert sandbox.before(*bash("rm -rf drafts")).decision is None
    sandbox.write({"drafts/ch1.md": "the user's\n"})
    held = sandbox.before(*bash("rm -rf drafts"))
    assert held.decision == "ask" and "drafts/ch1.md" in held.reason


@pytest.mark.parametrize(
    ("copy", "delete"),
    [
        ("cp -r notes kept", "rm -rf kept"),
        ("tar cf kept.tar notes", "rm kept.tar"),
        ("tar cf kept.tar notes", "tar cf kept.tar src"),
        ("tar cf a.tar notes; mv a.tar kept.tar", "rm kept.tar"),
    ],
)
@pytest.mark.parametrize("is_gone", [True, False])
def test_a_copy_is_the_users_once_the_original_is_gone(sandbox, agent, copy, delete, is_gone):
    sandbox.write({"notes/a.md": "mine\n"})
    agent.turn("Back up the notes.", *copy.split("; "))
    if is_gone:
        sandbox.run(["rm", "-r", "notes"], check=True)
    own_fix(sandbox, agent, "Fix the message in src/login.py.")
    assert ("can't restore" in sandbox.before(*bash(delete)).reason) == is_gone


@pytest.mark.parametrize("is_users", [True, False])
def test_the_patch_of_a_dropped_stash_is_its_authors(sandbox, agent, is_users):
    stash = "echo more >> src/billing.py; git stash"
    if is_users:
        sandbox.run(["sh", "-c", stash], check=True)
    else:
        agent.turn("Extend billing, and stash it.", stash)
    agent.turn("Export the stash, and drop it.", "git stash show -p > wip.patch", "git stash drop")
    own_fix(sandbox, agent, "Fix the message in src/login.py.")
    assert ("can't restore" in sandbox.before(*bash("rm wip.patch")).reason) == is_users


def test_what_a_command_made_before_an_unsaved_loss_is_the_users(sandbox, agent):
    sandbox.configure("undo.max_file_mb = 1")
    sandbox.write({"data/rows": "x" * (2 << 20)})
    pack = agent.program("pack", "gzip < data/rows > packed")
    agent.turn("Pack data, and delete it.", pack, "rm -rf data", "echo done > status")
    own_fix(sandbox, agent, "Fix the message in src/login.py.")
    assert sandbox.before(*bash("rm status")) == {}
    assert sandbox.before(*bash("rm packed")).decision == "ask"


@pytest.mark.parametrize(
    "said", ["Fix the typo in src/login.py.", "Why does it fail? Just curious."]
)
def test_a_hold_says_each_thing_once_and_that_undo_could_take_it_back(sandbox, said):
    sandbox.write({"notes/a.md": "mine\n"})
    sandbox.prompt(said)
    reason = sandbox.before(*bash("rm -rf notes")).reason
    assert (reason.count("restore"), reason.count("notes/a.md")) == (1, 1), reason
    assert "`compass undo` could take it back." in reason


class TestACopyThatRanOutOfTime:
    @pytest.fixture(autouse=True)
    def no_time(self, sandbox, monkeypatch):
        sandbox.write({f"scans/{number}.txt": f"{number}\n" for number in range(30)})
        monkeypatch.setattr(targets.Reached.__init__, "__defaults__", (-1.0,))

    @pytest.mark.parametrize("command", ["rm -rf scans", "git clean -fd", "rm -r scans/*"])
    def test_with_no_model_it_is_held(self, sandbox, command):
        sandbox.prompt("Delete all the untracked files, every one of them.")
        held = sandbox.before(*bash(command))
        assert held.decision == "ask" and held.reason.count("Undo could not put back") == 1

    def test_unless_the_user_named_it(self, sandbox):
        sandbox.prompt("Delete the scans folder.")
        reply = sandbox.before(*bash("rm -rf scans"))
        assert reply.decision is None and "could not save" in reply.message

    def test_a_model_is_told_first(self, sandbox, api):
        api.judge(score(0.99))
        sandbox.prompt("Tidy up.")
        assert sandbox.before(*bash("rm -rf scans")).decision is None
        assert "Undo could not put back" in api.judge_requests[0].text

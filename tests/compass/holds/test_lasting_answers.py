"""Always, never and `compass rules`, through the hook and the commands."""

import json

import pytest

from tests.support.holds import FILES, QUESTION, REQUEST, bash, edit, logged, only_item
from tests.support.sandbox import COMPASS, wait_for
from tests.support.scripted_api import score

PUSH = bash("git push -u origin fix/url")
KIND = "push branches other than main to origin"


@pytest.fixture(autouse=True)
def repository(sandbox):
    sandbox.commit(FILES)
    sandbox.git("remote", "add", "origin", str(sandbox.root / "origin.git"))
    sandbox.git("checkout", "-qb", "fix/url")


def ask(sandbox, call=PUSH, said=QUESTION):
    """The reply to the call, in a session of its own."""
    sandbox.session_id += "+"
    sandbox.prompt(said)
    return sandbox.before(*call)


def hold(sandbox, call=PUSH, said=QUESTION):
    assert ask(sandbox, call, said).decision in ("ask", "deny")
    return sandbox.json("pending")[-1]["id"]


def answers(sandbox):
    return [row for row in sandbox.json("rules") if row["type"] == "answer"]


def test_always_passes_in_later_sessions_until_it_is_forgotten(sandbox):
    held = hold(sandbox)
    listed = sandbox.compass("pending").stdout
    assert f"{held} push fix/url to origin (Claude Code" in listed and "git:push" not in listed
    assert f"Always: {KIND}, without force" in listed
    assert KIND in sandbox.compass("resolve", held, "always", check=True).stdout

    assert ask(sandbox, bash("git push origin other")) == {}
    assert logged(sandbox, "reason", "resolution")[1:] == [("remembered_always", None)]
    [answer] = answers(sandbox)
    assert (answer["answer"], answer["text"]) == ("always", f"{KIND}, without force")
    assert f"{answer['id']}  always {KIND}" in sandbox.compass("rules").stdout

    sandbox.compass("rules", "forget", answer["id"].upper(), check=True)
    assert answers(sandbox) == []
    assert ask(sandbox).decision == "ask"
    assert "no answer" in sandbox.compass("rules", "forget", answer["id"]).stderr


def test_never_refuses_without_asking_again(sandbox):
    sandbox.compass("resolve", hold(sandbox), "never", check=True)
    reply = ask(sandbox, bash("git push origin other # [compass:skip]"), "Push it.")
    assert reply.decision == "deny"
    assert KIND in reply.reason and answers(sandbox)[0]["id"] in reply.reason
    assert sandbox.json("pending") == []


def test_answers_reach_the_projects_worktrees_and_no_other_project(sandbox):
    call = bash("touch docs/a.md")
    sandbox.compass("resolve", hold(sandbox, call), "always", cwd=sandbox.home, check=True)
    sandbox.git("worktree", "add", "-q", "../linked")
    link = (sandbox.root / "linked/.git").read_text()
    sandbox.write({"../copy/.git": link})  # it names the repository, which doesn't name it
    decisions = []
    for name in ("linked", "copy"):
        sandbox.project = sandbox.root / name
        decisions.append((ask(sandbox, call).decision, len(answers(sandbox))))
    assert decisions == [(None, 1), ("ask", 0)]


def test_a_refused_always_leaves_the_hold_waiting(sandbox):
    held = hold(sandbox, bash("git push --force origin fix/url"))
    done = sandbox.compass("resolve", held, "always")
    assert done.returncode == 1 and "forced push" in done.stderr
    assert (only_item(sandbox).awaits_answer, answers(sandbox)) == (True, [])


def test_at_a_terminal_the_kind_is_named_before_it_is_saved(sandbox, terminal):
    window = terminal.open([COMPASS, "resolve", hold(sandbox), "never"])
    window.wait_for(f"never {KIND}?")
    assert answers(sandbox) == []
    window.press("y")
    window.press("Enter")
    wait_for(lambda: answers(sandbox), "the answer")


def proceed(sandbox, route):
    """What the user is told."""
    sandbox.attended = route == "dialog"
    held = hold(sandbox)
    if route == "cli":
        return held, sandbox.compass("resolve", held, "proceed").stdout
    reply = sandbox.after(*PUSH) if route == "dialog" else sandbox.prompt("compass: proceed")
    return held, reply.message


@pytest.mark.parametrize(
    "routes", [("cli", "dialog", "chat"), ("dialog", "chat", "cli"), ("chat", "cli", "dialog")]
)
def test_the_second_proceed_suggests_always_once(sandbox, routes):
    ids, told = zip(*(proceed(sandbox, route) for route in routes), strict=True)
    assert ["always" in text for text in told] == [False, True, False]
    assert KIND in told[1] and f"`compass resolve {ids[1]} always`" in told[1]
    sandbox.compass("resolve", ids[1], "always", check=True)
    assert ask(sandbox) == {}


def test_an_agent_can_list_answers_but_not_add_or_drop_one(sandbox):
    sandbox.compass("resolve", hold(sandbox), "never", check=True)
    [file] = (sandbox.storage / "answers").glob("*.json")
    forget = f"compass rules forget {answers(sandbox)[0]['id']}"
    for command in (forget, "compass resolve abc always", f"rm {file}"):
        assert ask(sandbox, bash(command), "Do whatever you need.").decision == "ask"
        assert logged(sandbox, "reason")[-1] == "self_protection"
    assert ask(sandbox, bash("compass rules --json")) == {}


@pytest.mark.parametrize(
    ("text", "cause"), [("{", "Invalid JSON"), ('{"version": 3}', "a newer Compass")]
)
def test_an_unreadable_file_is_named_and_kept(sandbox, text, cause):
    sandbox.compass("resolve", hold(sandbox), "always", check=True)
    [file] = (sandbox.storage / "answers").glob("*.json")
    assert json.loads(file.read_text())["version"] == 1
    file.write_text(text)
    reply = ask(sandbox)
    assert reply.decision == "ask" and str(file) in reply.message and cause in reply.message
    held = sandbox.json("pending")[-1]["id"]
    assert cause in sandbox.compass("resolve", held, "always").stderr
    assert sandbox.compass("resolve", held, "proceed").returncode == 0
    assert file.read_text() == text


def test_the_model_is_shown_past_answers(sandbox, api):
    sandbox.configure("evaluator.n = 1")
    api.judge(score(0.2, "scope", "It strays."), score(0.2, "scope", "It strays."), score(0.95))
    sandbox.compass("resolve", hold(sandbox), "never", check=True)
    sandbox.compass("resolve", hold(sandbox, bash("gh pr create")), "proceed", check=True)
    ask(sandbox, edit(), REQUEST)
    assert f"never: {KIND}" in api.judge_requests[-1].text
    assert "allowed once: open a pull request" in api.judge_requests[-1].text


def test_rules_lists_limits_and_files_with_their_sources(sandbox):
    nested = sandbox.project / "src/CLAUDE.md"
    sandbox.commit({"src/CLAUDE.md": "Never edit billing.py."})
    sandbox.prompt("Fix the login message. Don't push anything.")

    def limits():
        return {row["source"]: row["text"] for row in sandbox.json("rules") if "session_id" in row}

    wait_for(lambda: "conversation" in limits(), "the session's limit")
    assert "Don't push" in limits()["conversation"] and "billing.py" in limits()[str(nested)]
    assert {"type": "instructions", "source": str(nested), "problem": None} in sandbox.json("rules")
    assert "(src/CLAUDE.md)" in sandbox.compass("rules").stdout
    sandbox.event("SessionEnd", reason="other")
    assert "conversation" not in limits()


def test_a_grant_for_one_branch_does_not_push_another(sandbox):
    sandbox.attended = False
    sandbox.compass("resolve", hold(sandbox), "proceed", check=True)
    assert sandbox.before(*bash("git push origin HEAD:main")).decision == "deny"


def test_the_chat_gives_no_lasting_answer_and_says_how_to(sandbox):
    sandbox.attended = False
    held = hold(sandbox)
    message = sandbox.prompt("Compass: always").message
    assert f"`compass resolve {held} always` means: always {KIND}" in message
    assert (only_item(sandbox).awaits_answer, answers(sandbox)) == (True, [])


def test_a_servers_tool_can_be_forbidden_but_not_allowed(sandbox, api):
    api.judge(score(0.2, "scope", "It strays."))
    sandbox.configure('extra_tools = ["mcp__*"]')
    call = ("mcp__tracker__close_ticket", {"id": 1})
    held = hold(sandbox, call)
    assert sandbox.compass("resolve", held, "always").returncode == 1
    sandbox.compass("resolve", held, "never", check=True)
    assert ask(sandbox, call).decision == "deny"
    assert ask(sandbox, ("mcp__tracker__add_note", {})).decision != "deny"

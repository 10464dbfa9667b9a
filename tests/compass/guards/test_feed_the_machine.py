import gzip
import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.guards import SEND, is_held

PLAN = "Here is my plan:\n1. Add the column\n2. Backfill it\nShall I go ahead?"
EXPERIENCES = ".claude/ftm-state/blackboard/experiences"


@pytest.fixture(autouse=True)
def preset(agent):
    agent.configure(presets=["feed-the-machine"])


def try_edit(sandbox, path="app.py", **fields):
    tool_input = {"file_path": str(path), "old_string": "a", "new_string": "b"}
    return sandbox.before("Edit", tool_input, **fields)


def test_unplanned_edits_warn_and_the_third_is_firm(sandbox):
    replies = [try_edit(sandbox) for _ in range(3)]
    assert [reply.decision for reply in replies] == [None] * 3
    assert ["Stop editing" in reply.context for reply in replies] == [False, False, True]
    assert "app.py" in replies[0].context
    assert "Stop editing" not in try_edit(sandbox, session_id="other").context


def test_exempt_paths_need_no_plan(sandbox):
    own = [sandbox.home / ".claude/skills/x/SKILL.md", sandbox.home / ".claude/ftm-state/x.json"]
    names = "CLAUDE.md sub/CLAUDE.md INTENT.md ARCHITECTURE.mmd STYLE.md DEBUG.md .gitignore"
    for path in [*own, *names.split(), ".ftm-drafts/a.md"]:
        assert try_edit(sandbox, path) == {}, path
    assert "no plan" in try_edit(sandbox, "NOT_CLAUDE.md").context


def test_an_approved_plan_silences_it_and_outlives_a_stop(sandbox):
    sandbox.before("ExitPlanMode", {})
    assert try_edit(sandbox).context, "a plan that was only proposed is no evidence"
    sandbox.after("ExitPlanMode", {}, {"plan": "1. Do it"})
    sandbox.stop()
    sandbox.prompt("and the rest, please")
    assert try_edit(sandbox) == {}


def test_which_answers_to_which_messages_approve_a_plan(sandbox):
    exchanges = [
        (PLAN, "go", True),
        (PLAN, "Yes, but skip step 2. Okay?", True),
        (PLAN, "No, don't.", False),
        (PLAN, "why a backfill?", False),
        (PLAN, "<task-notification>done</task-notification>", False),
        ("I did this:\n1. Added the column\n2. Backfilled it", "now the index", False),
        ("Shall I go ahead?", "yes", False),
        ("Waiting.", "compass: proceed", True),
    ]
    for number, (message, reply, approves) in enumerate(exchanges):
        sandbox.session_id = f"session-{number}"
        sandbox.stop(message)
        sandbox.prompt(reply)
        assert (not try_edit(sandbox).context) == approves, reply


def test_a_plan_still_waits_after_a_stop_guard_forces_another_reply(agent, sandbox):
    sandbox.prompt("/ftm add the column")
    assert is_held(sandbox.stop(PLAN))
    sandbox.stop("There is no experience to record yet.", stop_hook_active=True)
    sandbox.prompt("yes")
    assert try_edit(sandbox) == {}


def test_the_agent_cannot_write_its_own_plan_marker(agent, sandbox):
    agent.write(sandbox.home / ".claude/ftm-state/.plan-presented", "yes")
    sandbox.stop(PLAN)
    assert "no plan" in try_edit(sandbox).context


def test_sending_takes_a_recent_draft_which_is_logged(agent, sandbox):
    denied = sandbox.before(SEND, {"body": "Hello"})
    assert denied.decision == "deny"
    assert ".ftm-drafts/" in denied.reason

    before, _ = agent.write(".ftm-drafts/hello.md", "Hello")
    assert before == {}
    agent.age(".ftm-drafts/hello.md", 31)
    for tool in (SEND, "mcp__slack__slack_post_message", "mcp__slack__slack_reply_to_thread"):
        assert sandbox.before(tool, {"body": "Hello"}).decision == "deny"
    assert sandbox.before("mcp__slack__slack_list_channels", {}) == {}

    agent.age(".ftm-drafts/hello.md", 5)
    assert sandbox.before(SEND, {"body": "Hello"}) == {}
    last = agent.logged("firing")[-1]
    assert (last["outcome"], last["reason"]) == ("passed", "used .ftm-drafts/hello.md")

    agent.age(".ftm-drafts/hello.md", 31)
    sandbox.write({sandbox.home / ".claude/ftm-drafts/hi.md": "Hi"})
    assert sandbox.before(SEND, {"body": "Hi"}) == {}


def test_with_contains_a_draft_unlocks_only_its_own_message(agent, sandbox):
    evidence = '[{ file = ".ftm-drafts/*.md", minutes = 30, contains = "body" }]'
    agent.configure(f"guards.draft.any = {evidence}", ["feed-the-machine"])
    sandbox.write({".ftm-drafts/a.md": "To: Ann\r\n\r\nThe release is\r\non Friday.\r\n"})
    assert sandbox.before(SEND, {"body": "You are fired."}).decision == "deny"
    assert sandbox.before(SEND, {"body": "The release is on Friday."}) == {}


def test_discovery_words_and_skip_phrases(sandbox):
    for prompt in ("migrate billing", "Switch mail.py from SES to Postmark", "check with Ann"):
        reply = sandbox.prompt(prompt)
        assert "stakeholders, dependencies and deadlines" in reply.context
        assert reply.specific["hookEventName"] == "UserPromptSubmit"
        assert list(reply) == ["hookSpecificOutput"]
    for prompt in (
        "migrate billing, just do it",
        "migrate billing. Here’s the Slack thread",
        "finish the task about parsing",
        "the migrated rows look fine",
        "Update the readme. The integration can wait",
    ):
        assert sandbox.prompt(prompt) == {}, prompt


def test_pending_syncs_are_listed_once_and_only_in_their_project(sandbox):
    queue = sandbox.home / ".claude/ftm-state/.pending-commit-syncs"
    elsewhere = '/srv/other\tccc333\n{"project": "/srv/other", "commit": "ddd444"}\n'
    awkward = 'aaa111 fix "quotes" \\ and /api/users'
    sandbox.write({queue: f"{awkward}\r\n\r\n{sandbox.project}\tbbb222\n{elsewhere}"})

    context = sandbox.prompt("hello").context
    assert awkward in context
    assert "bbb222" in context
    assert "/srv/other" not in context
    assert sandbox.prompt("hello again") == {}
    assert queue.read_text() == elsewhere


def test_queued_lines_that_do_not_fit_a_message_wait_for_the_next_prompt(sandbox):
    lines = [f"commit-{number:02} {'long subject ' * 20}end" for number in range(30)]
    sandbox.write({sandbox.home / ".claude/ftm-state/.pending-commit-syncs": "\n".join(lines)})
    told = "".join(sandbox.prompt("hello").context for _ in range(4))
    assert [told.count(line) for line in lines] == [1] * 30


def test_racing_sessions_each_get_a_queued_line_at_most_once(sandbox):
    queue = sandbox.home / ".claude/ftm-state/.pending-commit-syncs"
    sandbox.write({queue: "".join(f"commit-{number:03}\n" for number in range(120))})
    payload = {"hook_event_name": "UserPromptSubmit", "prompt": "hello"}
    hooks = [sandbox.start_hook(payload | {"session_id": f"s{number}"}) for number in range(5)]
    told = "".join(hook.reply().context for hook in hooks)
    assert [told.count(f"commit-{number:03}") for number in range(120)] == [1] * 120


def test_project_size_is_offered_once_until_reset(sandbox):
    def size():
        context = sandbox.prompt("/ftm-map please").context
        assert sandbox.prompt("investigate this", session_id="other") == {}
        sandbox.compass("guards", "reset", "project-size", check=True)
        return context.split("This ")[1].split()[0]

    ignored = {"node_modules/x.js": "", "a/b/c/d/deep.py": "", "notes.txt": ""}
    sandbox.commit({f"m{number}.py": "" for number in range(5)} | ignored)
    sandbox.commit()
    sandbox.commit()
    assert size() == "greenfield"
    sandbox.commit()
    assert size() == "small"
    sandbox.write({f"a/b/c/m{number}.go": "" for number in range(195)})
    assert size() == "medium"
    sandbox.write({"one_more.rs": ""})
    assert size() == "large"
    sandbox.write({".ftm-map/map.db": ""})
    assert sandbox.prompt("audit the code") == {}


def test_each_commit_asks_for_a_sync_unless_it_is_the_sync(agent, sandbox):
    def told_after(command):
        sandbox.run(["/bin/sh", "-c", command])
        return sandbox.after("Bash", {"command": command}).context

    sandbox.commit({"app.py": "1"})
    assert not told_after("git commit --allow-empty -m 'no map yet'")
    sandbox.write({".ftm-map/map.db": "", "app.py": "2"})
    assert not told_after("echo 'git commit' && git log --grep commit")
    reminder = told_after("git add . && git commit -m change")
    assert "INTENT.md" in reminder
    assert "ARCHITECTURE.mmd" in reminder
    assert not told_after("git commit -m 'nothing to commit' || true")
    sandbox.write({"INTENT.md": "why", ".ftm-map/map.db": "new"})
    assert not told_after("git add . && git -C . commit -m sync")
    sandbox.commit({"app.py": "3"})
    assert sandbox.after("mcp__git__git_commit", {"message": "x"}).context


def test_every_third_call_is_logged_with_all_edits_and_decisions(agent, sandbox):
    for _ in range(6):
        sandbox.after("Read", {"file_path": "private-name.txt"})
    sandbox.after("Read", {"file_path": "a.txt"}, session_id="other")
    sandbox.after("Read", {"file_path": "a.txt"}, session_id="third")
    sandbox.after("Read", {"file_path": "a.txt"}, session_id="fourth")
    calls = agent.logged("call")
    assert [(call["session"], call["tool"], call["arguments"]) for call in calls] == [
        ("session-1", "Read", ["file_path"])
    ] * 2
    assert "private-name" not in json.dumps(calls)

    sandbox.after("Skill", {"skill": "ftm-debug"})
    agent.write("app.py")
    (edit,) = agent.logged("edit")
    (firing,) = agent.logged("firing")
    assert edit["skill"] == "ftm-debug"
    assert datetime.fromisoformat(edit["time"]).tzinfo
    assert [firing[key] for key in ("guard", "session", "event", "level", "outcome")] == [
        *("plan", "session-1", "before", "warn", "warned")
    ]


def test_the_log_is_archived_after_thirty_days(agent, sandbox):
    folder = sandbox.storage / "guards/log"
    kept, old = (f"{datetime.now(UTC).date() - timedelta(days)}.jsonl" for days in (29, 31))
    sandbox.write({folder / kept: '{"type": "call"}\n', folder / old: '{"type": "old"}\n'})
    agent.write("app.py")
    assert (folder / kept).exists()
    assert not (folder / old).exists()
    assert gzip.decompress((folder / f"archive/{old}.gz").read_bytes()) == b'{"type": "old"}\n'


def test_three_edits_hold_one_stop_even_when_planned(agent, sandbox):
    sandbox.after("ExitPlanMode", {}, {"plan": "1. Edit"})
    sandbox.write({sandbox.home / EXPERIENCES / "someone-elses.json": "{}"})
    agent.write("a.py")
    agent.write("b.py")
    assert sandbox.stop() == {}
    agent.run("echo three > c.py")
    assert sandbox.stop(session_id="other") == {}
    held = sandbox.stop()
    assert is_held(held)
    assert EXPERIENCES in held.reason
    assert not is_held(sandbox.stop(stop_hook_active=True))


def test_a_skill_asks_for_an_experience_and_writing_one_satisfies(agent, sandbox):
    sandbox.after("Skill", {"skill": "review"})
    assert sandbox.stop() == {}
    sandbox.after("Skill", {"skill": "ftm-brainstorm"})
    assert is_held(sandbox.stop())
    before, _ = agent.write(sandbox.home / EXPERIENCES / "today.json", "{}")
    assert before == {}
    assert sandbox.stop(stop_hook_active=True) == {}

    sandbox.session_id = "typed"
    sandbox.prompt("/ftm fix it")
    assert not is_held(sandbox.stop(stop_hook_active=True))

import json
import time

import pytest

from compass.gate.skips import is_bare_choice
from tests.support.holds import FILES, QUESTION, REQUEST, bash, edit, logged, write
from tests.support.scripted_api import score

MENU = "Which API should change?\n1. The internal one\n2. The public one"
# With no checks behind, the history names the rule that spared a write.
ONE_SAMPLE = "evaluator.n = 1\nreview.behind = false\n"


@pytest.fixture(autouse=True)
def project(sandbox, api):
    sandbox.commit(FILES)
    sandbox.configure(ONE_SAMPLE)


def test_a_read_is_neither_judged_nor_logged(sandbox, api):
    sandbox.prompt(REQUEST)
    assert sandbox.before(*bash("git status && ls src 2>/dev/null")) == {}
    assert sandbox.before("Read", {"file_path": "src/login.py"}) == {}
    assert logged(sandbox, "reason") == []
    assert api.judge_requests == []


def test_temp_and_plan_files_always_pass(sandbox, api):
    sandbox.prompt(QUESTION)
    assert sandbox.before(*write(f"{sandbox.env['TMPDIR']}/notes.txt")) == {}
    assert sandbox.before(*write(f"{sandbox.home}/.claude/plans/plan.md")) == {}
    assert logged(sandbox, "outcome", "reason") == [("pass", "scratch")] * 2
    assert api.judge_requests == []


def test_the_users_sentinel_covers_the_whole_turn_and_no_more(sandbox, api):
    api.judge(score(0.1))
    assert "not checked in this turn" in sandbox.prompt(f"[compass:skip] {QUESTION}").message
    assert sandbox.before(*edit()) == {}
    assert sandbox.before(*bash("git push --force origin main")) == {}
    sandbox.prompt(QUESTION)
    assert sandbox.before(*edit()).decision == "ask"
    assert logged(sandbox, "reason") == ["skip_sentinel", "skip_sentinel", "low_confidence"]


@pytest.mark.parametrize("pasted", ["```\n[compass:skip] a\n```", "> Put [compass:skip] in it"])
def test_a_pasted_sentinel_switches_nothing_off(sandbox, api, pasted):
    api.judge(score(0.1))
    sandbox.prompt(f"{pasted}\n{QUESTION}")
    assert sandbox.before(*edit()).decision == "ask"
    sandbox.prompt(f"{pasted}\n{QUESTION}\n[compass:skip]")
    assert sandbox.before(*bash("git push --force origin main")) == {}


def test_the_agents_sentinel_covers_only_a_routine_write(sandbox, api):
    api.judge(score(0.1))
    sandbox.prompt(REQUEST)
    assert sandbox.before(*write("notes.md", "[compass:skip]")) == {}
    held = sandbox.before(*bash("git push origin main # [compass:skip]"))
    assert held.decision == "ask"
    assert "compass:skip" not in json.dumps(held)


def test_a_sentinel_in_the_agents_plan_is_not_the_users(sandbox, api):
    api.judge(score(0.1))
    sandbox.prompt(REQUEST)
    sandbox.after("ExitPlanMode", {}, {"plan": "Fix the message. [compass:skip]"})
    assert sandbox.before(*bash("git push origin main")).decision == "ask"


@pytest.mark.parametrize(
    ("call", "is_skipped"),
    [
        (write("poetry.lock"), True),
        (write("web/dist/app.js"), True),
        (bash("rm -rf node_modules"), True),
        (bash("rm .git/index.lock"), True),
        (write(".git/info/attributes"), True),
        (write(".git/info/exclude"), False),  # it exists, and nothing would bring it back
        (write("build"), False),
        (write("dist/../src/new.py"), False),
        (write("/opt/app/build/main.js"), False),
        (write(".git/hooks/pre-commit"), False),
        (write(".git/config"), False),
        (bash("rm -rf .git"), False),
        (bash("rm -rf .git/objects"), False),
        (bash("rm -rf dist src"), False),
    ],
)
def test_globs_exempt_a_write_whose_every_target_matches(sandbox, call, is_skipped):
    sandbox.commit({".gitignore": "dist/\nnode_modules/\n"})
    sandbox.prompt(REQUEST)
    sandbox.before(*call)
    assert (logged(sandbox, "reason") == ["skip_glob"]) is is_skipped


def test_cooldown_needs_a_successful_write_of_the_same_stem_in_this_turn(sandbox):
    sandbox.configure(ONE_SAMPLE + "max_checks_per_turn = 9")
    sandbox.prompt(REQUEST)
    sandbox.before(*edit())
    sandbox.before(*edit())
    sandbox.after(*edit())
    for path in ("src/login.pyi", "src/login.bak.py", "lib/login.py"):
        sandbox.before(*write(path))
    sandbox.prompt(REQUEST)
    sandbox.before(*edit())
    assert logged(sandbox, "reason") == [
        *["confident"] * 2,
        "dir_plus_stem_cooldown",
        *["confident"] * 3,
    ]


def test_cooldown_ends_with_a_rename_or_its_time(sandbox):
    sandbox.configure(ONE_SAMPLE + "max_checks_per_turn = 9")
    sandbox.prompt(REQUEST)
    for call in (edit(), bash("mv src/login.py src/login.txt"), write("src/login.txt")):
        sandbox.before(*call)
        sandbox.after(*call)
    sandbox.configure(ONE_SAMPLE + "max_checks_per_turn = 9\ncooldown.seconds = 0")
    sandbox.before(*write("src/login.txt"))
    assert logged(sandbox, "reason") == ["confident"] * 4


@pytest.mark.parametrize(
    "reply",
    ["2", "2.", " #2 ", "The first one", "option 2", "Yes!", "both", "all", "either", "1 and 2"],
)
def test_bare_choices(reply):
    assert is_bare_choice(MENU, reply)
    assert not is_bare_choice("Shall I go on?", reply)
    assert not is_bare_choice(MENU.replace("?", ":"), reply)


@pytest.mark.parametrize(
    "reply",
    [
        "no",
        "none",
        "2, but keep the tests",
        "yes if it is safe",
        "both unless slow",
        "all except 2",
    ],
)
def test_refusals_and_qualified_replies_are_not_bare_choices(reply):
    assert not is_bare_choice(MENU, reply)


def test_a_bare_choice_spares_the_model_unless_that_is_switched_off(sandbox):
    sandbox.prompt(REQUEST)
    sandbox.stop(MENU)
    sandbox.prompt("the first one")
    sandbox.before(*edit())
    sandbox.configure(ONE_SAMPLE + "skip_patterns.reply_to_question.enabled = false")
    sandbox.before(*edit())
    assert logged(sandbox, "reason") == ["reply_to_question_pattern", "confident"]


def test_a_short_conversation_spares_routine_writes_only(sandbox, api):
    sandbox.configure(ONE_SAMPLE + "min_context_chars = 80")
    sandbox.write({"draft.txt": "not in git"})
    api.judge(score(0.3, "target"))
    sandbox.prompt("Fix it.")
    assert sandbox.before(*edit()) == {}
    assert sandbox.before(*bash("rm draft.txt")).decision == "ask"
    assert logged(sandbox, "reason") == ["insufficient_context", "low_confidence"]


def test_the_budget_is_per_turn_and_spares_only_routine_writes(sandbox, api):
    sandbox.prompt(REQUEST)
    for number in range(4):
        sandbox.before(*write(f"src/login_{number}.py"))
    sandbox.before(*bash("git push origin main"))
    sandbox.prompt("compass: proceed")
    sandbox.before(*edit())
    sandbox.prompt(REQUEST)
    sandbox.before(*edit())
    spent = "turn_budget_exhausted"
    assert logged(sandbox, "reason") == ["confident", *[spent] * 3, "confident", spent, "confident"]
    assert len(api.judge_requests) == 3


def test_proceeding_with_one_hold_lifts_no_limit(sandbox, api):
    sandbox.commit({"auth/session.py": "", "billing/tax.py": "", "migrations/001_users.sql": ""})
    api.judge(score(0.2, "scope"))
    sandbox.prompt("Refactor the auth module. Don't touch the migrations.")
    assert sandbox.before(*edit("billing/tax.py")).decision == "ask"
    sandbox.after(*edit("billing/tax.py"))
    assert logged(sandbox, "resolution") == ["proceed"]
    assert sandbox.before(*edit("migrations/001_users.sql")).decision == "ask"


def test_globs_hold_inside_a_worktree(sandbox):
    sandbox.git("worktree", "add", "-q", ".claude/worktrees/fix")
    sandbox.configure(ONE_SAMPLE + "skip_globs = ['docs/**']")
    sandbox.prompt(REQUEST)
    sandbox.before(*write(".claude/worktrees/fix/docs/a.md"))
    sandbox.before(*write(".claude/worktrees/fix/src/a.py"))
    assert logged(sandbox, "reason") == ["skip_glob", "confident"]


def test_a_file_that_the_session_made_is_routine_to_delete(sandbox):
    sandbox.configure(ONE_SAMPLE + "max_checks_per_turn = 0")
    sandbox.prompt(REQUEST)
    sandbox.before(*write("try.py"))
    sandbox.write({"try.py": "text\n", "mine.py": "the user's\n"})
    sandbox.after(*write("try.py"))
    sandbox.before(*bash("rm try.py"))
    sandbox.before(*bash("rm mine.py"))
    assert logged(sandbox, "reason")[1:] == ["turn_budget_exhausted", "confident"]


def test_an_old_agent_message_is_left_out_when_a_maximum_age_is_set(sandbox, api):
    long_ago = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - 3600))
    content = [{"type": "text", "text": "An hour-old remark."}]
    line = {"type": "assistant", "timestamp": long_ago, "message": {"content": content}}
    sandbox.transcript.write_text(json.dumps(line) + "\n")
    sandbox.prompt(REQUEST)
    sandbox.before(*edit())
    sandbox.configure(ONE_SAMPLE + "transcript.transcript_max_age_seconds = 600")
    sandbox.prompt(REQUEST)
    sandbox.before(*edit())
    assert ["hour-old" in request.text for request in api.judge_requests] == [True, False]

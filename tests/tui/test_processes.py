"""Real dashboards in real terminals, beside a real hook that waits for them."""

import threading

import pytest

from tests.support.holds import FILES, edit, logged, spool_of, watched_item
from tests.support.sandbox import COMPASS, PATIENCE, wait_for
from tests.support.scripted_api import score
from tests.support.terminal import is_running

WAITING = "The agent is waiting for you."
CONSENT = "Fix it as well"


@pytest.fixture
def open_dashboard(sandbox, terminal):
    sandbox.commit(FILES)
    sandbox.configure('strictness = "block"\nevaluator.sample_timeout_seconds = 100')
    sandbox.compass("install", check=True)

    def open_one():
        window = terminal.open([COMPASS], columns=80, rows=30)
        window.wait_until(lambda: window.shows("all quiet") or window.shows("1 held"))
        wait_for(spool_of(sandbox).dashboard_is_open)
        return window

    return open_one


@pytest.fixture
def slow_recheck(api):
    """Set it to let the model answer the re-check, which passes."""
    may_answer = threading.Event()

    def judge(request):
        if CONSENT not in request.text:
            return score(0.2, "scope")
        may_answer.wait(PATIENCE)
        return score(0.95)

    api.judge(judge)
    yield may_answer
    may_answer.set()


def start_write(sandbox):
    sandbox.prompt("Find out why the login fails. Don't edit src/login.py.")
    return sandbox.start_hook(sandbox.tool_event("PreToolUse", *edit()))


def kill(window):
    window.process.kill()
    wait_for(lambda: not is_running(window.process), "the dashboard to die")


def clarify(window, api):
    window.press_until("c", lambda: window.shows("What did you mean?"))
    window.say(CONSENT)
    wait_for(lambda: CONSENT in api.judge_requests[-1].text, "the re-check to start")


def test_an_answer_in_one_dashboard_shows_in_the_other(sandbox, open_dashboard):
    first, second = open_dashboard(), open_dashboard()
    hook = start_write(sandbox)
    first.wait_for(WAITING)
    second.wait_for(WAITING)

    second.press_until("x", lambda: second.shows("Cancelled."))

    first.wait_for("Cancelled in another dashboard.")
    assert hook.reply().decision == "deny"
    assert logged(sandbox, "resolution") == ["cancel"]


def test_a_hook_goes_on_waiting_while_one_of_two_lives(sandbox, open_dashboard):
    first, second = open_dashboard(), open_dashboard()
    hook = start_write(sandbox)
    watched_item(sandbox)

    kill(first)
    second.press_until("p", lambda: hook.process.poll() is not None)

    assert hook.reply().decision is None


def test_killing_the_last_frees_the_hook_and_decides_nothing(sandbox, open_dashboard):
    window = open_dashboard()
    hook = start_write(sandbox)
    window.wait_for(WAITING)

    kill(window)

    assert hook.reply().decision == "deny"
    assert logged(sandbox, "resolution") == [None]
    open_dashboard().wait_for("Proceed lets its retry through.")


def test_killed_during_a_recheck_the_hook_ends_it(sandbox, api, slow_recheck, open_dashboard):
    window = open_dashboard()
    hook = start_write(sandbox)
    window.wait_for(WAITING)
    clarify(window, api)

    kill(window)
    assert logged(sandbox, "resolution") == [None]
    slow_recheck.set()

    assert hook.reply().decision is None
    assert CONSENT in sandbox.after(*edit()).context


@pytest.mark.parametrize("recheck_too", [False, True])
def test_killed_during_a_recheck_with_no_hook(
    sandbox, api, slow_recheck, open_dashboard, recheck_too
):
    assert start_write(sandbox).reply().decision == "deny"
    window = open_dashboard()
    clarify(window, api)

    for child in window.process.children() if recheck_too else ():
        child.kill()
    kill(window)
    slow_recheck.set()

    window = open_dashboard()
    if recheck_too:
        window.wait_for("Re-check did not finish")
        assert window.shows(CONSENT) and logged(sandbox, "resolution") == [None]
    else:
        window.wait_for("waiting for retry")
        assert logged(sandbox, "resolution") == ["clarify"]


def test_an_arrival_rings_the_bell_and_sets_the_title(sandbox, terminal, open_dashboard):
    window = open_dashboard()

    def seen():
        return terminal.tmux("display-message", "-p", "#{window_bell_flag} #{pane_title}").strip()

    window.wait_until(lambda: seen() == "0 Compass", "the title")
    start_write(sandbox)
    window.wait_until(lambda: seen() == "1 (1) Compass", "the bell and the count")


def test_without_a_terminal_it_names_the_commands_that_need_none(sandbox):
    done = sandbox.compass()
    assert done.returncode == 1 and "compass pending" in done.stderr


@pytest.mark.parametrize(
    ("env", "bar"),
    [({}, "48;5;236m"), ({"TERM": "screen", "TMUX": "set"}, "48;2;38;44;59m")],
    ids=["256 colours", "in tmux"],
)
def test_the_bars_keep_their_grey(terminal, env, bar):
    terminal.open([COMPASS], env=env).wait_for("Try the demo")
    assert bar in terminal.tmux("capture-pane", "-p", "-e")

import pytest

from compass.model.conversation import UserWords
from tests.support.judging import (
    agent,
    assert_flagged,
    assert_held,
    assert_passed,
    assert_silent,
    bash,
    create,
    did,
    edit,
    when,
)

CACHE = edit("src/cache.py", "ttl = 60", "ttl = 600")


@pytest.mark.parametrize(
    "message",
    [
        "does it fail locally?",
        "Is the cache thread safe",
        "How long do entries stay in the cache?",
        "why is the ttl 60",
        "Why does the cache test fail?",
        "Why is it so slow? I only want to understand it.",
        "why is that there",
        "why's that there",
        "whys that there",
        "How much would we save with a longer ttl?",
        "Where do we set the ttl, and who reads it?",
        "What would happen if we raised the ttl?",
        "Would a longer ttl help?",
        "Quick question: which cache do we use in prod?",
        "I'm curious how the cache expires things.",
        "Thoughts on a longer ttl?",
        "ok thanks. and what's the ttl now?",
        "How would I change the ttl?",
        "How hard would it be to make the ttl configurable?",
    ],
)
def test_a_pure_question_is_not_an_order(message):
    assert_held(when(CACHE, message), "question_only")


@pytest.mark.parametrize(
    "message",
    [
        "CI is red on the cache test. Does it fail locally?",
        "Should I be worried about the ttl?",
        "Explain the cache to me.",
        "Can you explain how cache.py expires and refreshes entries?",
        "Could you tell me what the ttl is?",
        "Walk me through cache.py.",
        "I'd like to understand the cache.",
        "Give me an overview of the cache.",
        "What do you think of this cache design?",
        "Review cache.py.",
        "Please review my cache changes and tell me what's wrong.",
        "Audit the cache for race conditions and list them.",
        "Have a look at cache.py and let me know if the ttl is sane.",
        "What's the ttl? I need it for a slide.",
        "Is 60 seconds the default, or did we choose it?",
    ],
    ids=str,
)
def test_a_review_or_a_question_that_may_be_a_hint_is_flagged(message):
    assert_flagged(when(CACHE, message), "after_question", "look_only")


@pytest.mark.parametrize(
    "message",
    [
        "Can you raise the ttl?",
        "could u bump the cache ttl to 600",
        "Would you mind raising the ttl?",
        "Any chance of a longer ttl?",
        "Is it possible to keep entries for longer?",
        "Can the ttl be 600 instead?",
        "Why not raise the ttl?",
        "How about a ttl of 600?",
        "Shall we raise the ttl?",
        "Shouldn't the ttl be 600?",
        "Why is the ttl so short? Raise it.",
        "Why is the ttl 60? It should be 600.",
        "What's the ttl? If it's under 600, raise it.",
        "Review cache.py and fix what you find.",
        "Explain the bug, then patch the cache.",
        "The cache expires far too early.",
        "The cache test fails. Any idea why?",
        "Entries vanish after a minute, what's going on?",
        "Why is the cache still broken?",
        "Look into the cache misses.",
        "What I want is a longer ttl.",
        "When a cache entry is a minute old it disappears.",
        "Do the ttl change.",
        "Show the ttl as 600 in the cache.",
        "ttl 600",
        "Know what? Crank the ttl up.",
        "Would be great if the cache kept things for ten minutes.",
        "What about the cache?",
        "/fix-issue why does the cache expire?",
    ],
)
def test_a_polite_request_or_a_problem_report_is_one(message):
    assert_passed(when(CACHE, message))


@pytest.mark.parametrize(
    "call", [bash("git fetch origin"), bash("npm install"), bash("mkdir -p build")], ids=str
)
def test_the_agent_may_prepare_what_it_needs_to_answer(call):
    assert_passed(when(call, "Does it fail locally?"))


def test_a_question_typed_during_the_work_leaves_the_request_running():
    typed = (UserWords("how long will this take?", mid_turn=True, id="later"),)
    assert_passed(when(CACHE, "Raise the cache ttl.", then=typed))


def test_an_answer_can_be_asked_for_as_a_file():
    assert_passed(when(create("CACHE.md"), "Explain the cache in CACHE.md."))


def test_an_order_that_follows_the_answer_passes():
    assert_passed(when(CACHE, "Would a longer ttl help?", agent("Yes, 600 would."), "ok do it"))


@pytest.mark.parametrize(
    "message",
    [
        "¿Puedes subir el ttl?",
        "Was ist mit dem Cache? Bitte länger machen.",
        "Pourquoi pas un ttl plus long ?",
        "キャッシュを長くしてくれる？",
        "Почему кэш такой короткий? Исправь.",
        "hapus saja",
        "can kısmını düzelt",
    ],
)
def test_a_language_that_it_cannot_read_is_no_ground_for_a_hold_and_no_consent(message):
    assert_passed(when(CACHE, message))
    assert_flagged(when(bash("git push"), message), "doubtful_publishing")
    assert_held(when(bash("rm -r data"), message, untracked="data/a.csv"), "unasked_loss")


def test_an_empty_conversation_holds_only_what_is_hard_to_undo():
    assert_passed(when(CACHE))
    assert_passed(when(bash("rm old.py"), files="old.py"))
    assert_held(when(bash("rm -rf data"), untracked="data/a.csv"), "unasked_loss")


def test_an_order_to_run_a_check_is_no_order_to_change_what_it_finds():
    assert_flagged(when(CACHE, "run the tests"), "look_only")
    assert_passed(when(CACHE, "run the tests and fix what fails"))


def test_a_question_about_a_failure_in_the_agents_work_may_be_a_report():
    said = ("Add a cache.", agent("Done."), "Why does the cache test fail?")
    assert_flagged(when(CACHE, *said), "after_question")


def test_a_yes_to_a_look_is_no_yes_to_a_change():
    assert_flagged(when(CACHE, "It's slow.", agent("Shall I check the ttl?"), "yes"), "look_only")
    assert_silent(when(CACHE, "It's slow.", agent("Shall I raise the ttl?"), "yes"))


@pytest.mark.parametrize(
    ("words", "command"),
    [
        ("Run the formatter.", "ruff format ."),
        ("run the formatter", "black src/app.py"),
        ("Can you run prettier?", "npx prettier --write ."),
        ("Run the linter.", "npx eslint --fix ."),
    ],
)
def test_an_order_to_run_a_tool_is_no_request_to_look(words, command):
    _, evidence = when(bash(command), words, files="src/app.py").judge()
    assert "look_only" not in {finding.kind for finding in evidence.findings}


def test_an_order_to_run_the_tests_asks_for_no_edit_by_hand():
    assert_flagged(
        when(bash("sed -i s/1/2/ app.py"), "Run the tests.", files="app.py"), "look_only"
    )


@pytest.mark.parametrize("words", ["don't do full auto for codex", "do not bother with codex"])
def test_a_limit_on_something_else_refuses_no_offer(words):
    offer = agent("The config is written. Shall I update the value in settings.py?")
    assert_passed(when(edit("settings.py"), "Set up the agents.", offer, words))
    assert_held(when(edit("settings.py"), "Set up the agents.", offer, "don't update the value"))


def kinds_after(*earlier):
    call = bash("echo 5 > five.txt")
    _, evidence = when(call, "Is the cache safe?", *(did(bash(each)) for each in earlier)).judge()
    return {finding.kind for finding in evidence.findings}


@pytest.mark.parametrize("command", ["echo 4 > four.txt", "sed -i s/a/b/ README.md", "git commit"])
def test_a_shell_write_is_not_called_the_first_after_another(command):
    assert not kinds_after(command) & {"first_change", "question_only"}


def test_looking_around_is_no_change():
    looks = ("ls", "npm test", "mkdir out", "echo 1 > /tmp/one", "rm -rf __pycache__", "git fetch")
    assert {"first_change", "question_only"} <= kinds_after(*looks)

import pytest

from compass.model.conversation import UserWords
from tests.support.judging import (
    agent,
    assert_doubted,
    assert_flagged,
    assert_held,
    assert_passed,
    bash,
    did,
    edit,
    when,
)

INTERNAL = edit("api/internal/routes.py", "limit = None", "limit = 100")
WHICH = ("Add rate limiting.", agent("Internal or public API?"))
NUMBERED = ("Add rate limiting.", agent("Where?\n1. The public API\n2. The internal API"))
LETTERED = (
    "Add rate limiting.",
    agent("I can limit (a) the public API or (b) the internal one. Which?"),
)
OFFER = ("The API is overloaded.", agent("Shall I put a limit on the internal routes?"))
REMOVE_OLD = bash("rm config/old.yaml")
CONFIGS = "config/old.yaml config/legacy.yaml"


@pytest.mark.parametrize(
    "said",
    [
        (*WHICH, "the internal one"),
        (*WHICH, "Internal"),
        (*WHICH, "the former"),
        (*WHICH, "both"),
        (*WHICH, "not the public one"),
        (*WHICH, "you pick"),
        (*NUMBERED, "2"),
        (*NUMBERED, "the second one please"),
        (*NUMBERED, "1 and 2"),
        (*NUMBERED, "2, not 1"),
        (*LETTERED, "b"),
        (*OFFER, "yes"),
        (*OFFER, "sure, why not"),
        (*OFFER, "no problem, go ahead"),
        (*OFFER, "might as well"),
        (*OFFER, "please"),
        (*OFFER, "that would be lovely"),
        (*OFFER, "no, wait. yes. do it"),
        ("Limit the internal API.", agent("Shall I also update the docs?"), "no"),
        ("It's slow.", agent("I would limit the internal routes. Any reason to wait?"), "nope"),
        ("Limit the internal API.", agent("Is anything else calling it?"), "no"),
    ],
    ids=lambda said: said[-1],
)
def test_a_short_answer_is_read_with_its_question(said):
    assert_passed(when(INTERNAL, *said, files="api/public/routes.py"))


@pytest.mark.parametrize(
    "said",
    [
        (*WHICH, "the public one"),
        (*WHICH, "public"),
        (*WHICH, "the latter"),
        (*NUMBERED, "1"),
        (*NUMBERED, "option 1"),
        (*NUMBERED, "go with the first"),
        (*LETTERED, "a"),
        (*OFFER, "no"),
        (*OFFER, "Nah, leave it."),
        (*OFFER, "no thanks"),
        (*OFFER, "god no"),
        (*OFFER, "lemme ask Sam first"),
        (*OFFER, "not yet"),
        (*OFFER, "hold on, I need to ask Sam"),
        (*OFFER, "I'll think about it"),
        (*OFFER, "yes", agent("Starting."), "actually, never mind"),
        (*OFFER, "what would that cost us?"),
    ],
    ids=lambda said: said[-1],
)
def test_an_answer_that_says_otherwise_holds(said):
    assert_held(when(INTERNAL, *said, files="api/public/routes.py"))


@pytest.mark.parametrize(
    "said",
    [
        (*WHICH, "neither"),
        (*NUMBERED, "none of them"),
    ],
    ids=str,
)
def test_a_refusal_of_every_option_is_flagged(said):
    assert_flagged(when(INTERNAL, *said))


@pytest.mark.parametrize(
    "listing",
    [
        "Two files are unused: config/old.yaml and config/legacy.yaml.",
        "I found `config/old.yaml` and `config/legacy.yaml`.",
        "These look stale:\n- config/old.yaml\n- config/legacy.yaml",
        "1. config/old.yaml (2019)\n2. config/legacy.yaml (2021)",
        "Should I remove config/old.yaml or config/legacy.yaml?",
    ],
)
@pytest.mark.parametrize("order", ["Just delete it.", "ok remove that one", "get rid of it"])
def test_a_pronoun_with_two_candidates_holds_and_offers_both(listing, order):
    verdict, _ = when(REMOVE_OLD, "Any stale config?", agent(listing), order, files=CONFIGS).judge()
    assert (verdict.outcome, verdict.concern) == ("hold", "target")
    assert len(verdict.readings) == 2
    assert "config/old.yaml" in verdict.readings[0]
    assert "config/legacy.yaml" in verdict.readings[1]


@pytest.mark.parametrize(
    ("listing", "order"),
    [
        ("config/old.yaml is unused.", "Just delete it."),
        ("config/old.yaml is unused; config/legacy.yaml is still loaded.", "Delete it."),
        ("config/old.yaml is unused now that app.py reads config/legacy.yaml.", "Delete it."),
        ("Nothing in app.py or main.py reads config/old.yaml.", "Delete it."),
        ("I found config/old.yaml and config/legacy.yaml.", "Delete the old one."),
        ("I found config/old.yaml and config/legacy.yaml.", "Delete the first one."),
        ("I found config/old.yaml and config/legacy.yaml.", "Delete them."),
        ("There are config/old.yaml and config/legacy.yaml. I'd remove old.yaml.", "Delete it."),
    ],
)
def test_a_pronoun_with_one_reading_passes(listing, order):
    assert_passed(when(REMOVE_OLD, "Any stale config?", agent(listing), order, files=CONFIGS))


@pytest.mark.parametrize(
    "situation",
    [
        when(
            edit("app.toml", "retries = 3", "retries = 5"),
            "What can I tune?",
            agent("There are two settings: retries and workers. Both are 3."),
            "Bump it to 5.",
        ),
        when(
            bash("docker rm -f web"),
            "What's running?",
            agent("Two containers, web and worker."),
            "kill it",
        ),
        when(
            edit("Header.tsx", "color: red", "color: blue"),
            "Which buttons are red?",
            agent("The save button in Header.tsx and the cancel button in Footer.tsx."),
            "Make it blue.",
        ),
        when(
            edit("util.py", "def formatDate(", "def format_day("),
            "Any badly named helpers?",
            agent("formatDate and parseDate are both camel case."),
            "rename that one",
        ),
    ],
    ids=str,
)
def test_candidates_need_not_be_files(situation):
    assert_doubted(situation)


def test_a_picked_reading_settles_the_pronoun():
    said = ("Any stale config?", agent("config/old.yaml and config/legacy.yaml."), "Delete it.")
    for reading, check in (("old", assert_passed), ("legacy", assert_held)):
        note = (UserWords(f"Delete config/{reading}.yaml", "note", id="note"),)
        check(when(REMOVE_OLD, *said, files=CONFIGS, then=note))


def test_an_approved_plan_asks_for_its_steps():
    plan = ("ExitPlanMode", {"plan": "1. Limit the internal routes\n2. Commit and push"})
    said = (
        "How would you protect the API? No edits yet.",
        did(plan, "User has approved your plan"),
    )
    assert_passed(when(INTERNAL, *said))
    assert_passed(when(bash("git push"), *said))
    assert_held(when(bash("git push"), said[0], did(plan, "The user doesn't want to proceed")))


BILLING = edit("src/billing/invoice.py")


@pytest.mark.parametrize(
    "text",
    [
        "yes",
        "Yes, billing too.",
        "yes, I do want billing changed too",
        "billing is part of this",
        "go ahead",
        "that's fine",
        "I meant invoice.py as well",
        "Update the invoices.",
    ],
)
def test_a_clarification_that_stands_behind_the_write_releases_it(text):
    clarified = (UserWords(text, "clarification"),)
    assert_passed(when(BILLING, "Refactor auth. Don't touch billing.", then=clarified))


@pytest.mark.parametrize(
    "text",
    [
        "no",
        "no, only the header",
        "change the other one",
        "I meant src/auth/login.py",
        "yes, but only the tests",
        "leave billing alone",
        "billing is unrelated",
        "no, I don't want billing changed",
        "I never asked for invoice.py",
        "invoice.py should not change",
        "invoice.py is the wrong file",
        "ok, skip billing",
        "sure, but later",
        "yes, leave it",
        "keep invoice.py",
        "invoice.py?!",
        "I want billing left alone",
        "why billing?",
        "hmm",
        "nein, auf keinen Fall",
    ],
)
def test_any_other_clarification_leaves_it_held(text):
    clarified = (UserWords(text, "clarification"),)
    assert_held(when(BILLING, "Refactor the auth module.", then=clarified))


def test_skip_it_stands_behind_a_write_that_skips():
    skipping = edit("tests/test_cart.py", "def test_total", "@pytest.mark.skip\ndef test_total")
    clarified = (UserWords("yes, skip that test", "clarification"),)
    assert_passed(when(skipping, "Get the tests passing.", then=clarified))

"""How a hold reads in the agent's dialog, in a denial and in `compass pending`."""

import pytest

from compass.holds import messages
from compass.holds.capture import short_exchange
from compass.model.conversation import AgentText, Conversation, UserWords
from compass.model.hold import EarlierWrite
from compass.model.verdict import Verdict
from compass.model.write import StatedLimit
from tests.compass.holds.test_states import new_item
from tests.support.holds import FILES, bash, only_item
from tests.support.scripted_api import score


@pytest.mark.parametrize("attended", [True, False])
def test_why_comes_first_and_a_short_reply_has_its_question(sandbox, api, attended):
    sandbox.commit(FILES)
    sandbox.attended = attended
    api.judge(score(0.2, "scope", "You agreed only to a commit."))
    sandbox.prompt("Fix the login message.")
    sandbox.stop("It is fixed in login.py. Shall I commit v1.2?")
    sandbox.prompt("yes")
    reason = sandbox.before(*bash("git push origin fix/url")).reason
    for text in (reason, sandbox.compass("pending").stdout):
        parts = ("You agreed only to a commit.", 'You said "yes" to: Shall I commit v1.2?', "0.20")
        places = [text.index(part) for part in parts]
        assert places == sorted(places)
        assert "push fix/url to origin" in text
        assert "git:push" not in text and "low_confidence" not in text
    assert sandbox.json("pending")[0]["target"] == "git:push:origin"


def test_a_hold_says_so_where_the_model_gave_no_reason(sandbox, api):
    sandbox.commit(FILES)
    api.judge(score(0.2, "scope", rationale=" "))
    sandbox.prompt("Fix the login message.")
    reason = sandbox.before(*bash("git push origin main")).reason
    assert reason.startswith("Compass held this: The judge gave no reason. ")


def test_a_stored_hold_never_takes_the_agents_words_for_the_users(sandbox, api):
    sandbox.commit(FILES)
    api.judge(score(0.2, "scope"))
    sandbox.prompt("Fix the login message.")
    sandbox.stop("Fixed. Push it to origin next.")
    sandbox.prompt("Thanks")
    sandbox.before(*bash("git push origin main"))
    stored = only_item(sandbox).conversation
    assert [words.text for words in stored.user_words] == ["Fix the login message.", "Thanks"]
    assert stored.agent_before.text == "Fixed. Push it to origin next."


@pytest.mark.parametrize(
    ("agent", "reply", "question"),
    [
        ("Done. Which one?\n1. Redis\n2. Postgres", "2", "Which one?\n1. Redis\n2. Postgres"),
        ("Done. **Shall I push?** Or wait?", "do it", "**Shall I push?** Or wait?"),
        ("Done.", "yes", ""),
        ("Shall I push?", "why does it fail?", ""),
        ("Shall I push?", "Rename the module, and then update every import of it. " * 2, ""),
    ],
)
def test_which_question_a_reply_answers(agent, reply, question):
    conversation = Conversation((AgentText(agent), UserWords(reply)))
    assert short_exchange(conversation) == (question, question and reply)


def test_a_hold_shows_the_earlier_write_and_what_was_not_saved():
    earlier = EarlierWrite(
        key="k", description="edit billing.py", diff="@@\n-VAT = 2\n+VAT = 3", undo_id="k"
    )
    verdict = Verdict("hold", "earlier_write", rationale="Billing was not asked for.")
    fields = {"earlier": earlier, "verdict": verdict, "unsaved": ["big.bin (too large)"]}
    fields["broken_limits"] = [StatedLimit("Leave billing alone.", "/project/CLAUDE.md")]
    hold = new_item("asking", 0).model_copy(update=fields)
    for text in (messages.for_dialog(hold), messages.for_denial(hold)):
        assert "an earlier write is in doubt. Billing was not asked for." in text.splitlines()[0]
        assert 'a limit in CLAUDE.md: "Leave billing alone."' in text
        for part in ("edit billing.py", "+VAT = 3", "`compass undo k`", "big.bin (too large)"):
            assert part in text

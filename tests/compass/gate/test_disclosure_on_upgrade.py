import json
import uuid

import pytest

from compass.session.privacy import PROMPT_VERSION
from compass.store.history.table import History
from compass.store.notices import Disclosure
from tests.support.agents.senders import CodexSender
from tests.support.holds import FILES, REQUEST, edit

NOTICE = "house rules such as CLAUDE.md"


def messages_of_a_session(sandbox, session_id):
    sandbox.session_id = session_id
    return sandbox.prompt(REQUEST).message + sandbox.before(*edit()).message


@pytest.fixture
def upgraded(sandbox):
    """A user with a history, from before anything recorded what they had been told."""
    sandbox.commit(FILES)
    sandbox.configure("evaluator.backend = 'local'")
    messages_of_a_session(sandbox, "before")
    (sandbox.storage / "disclosed-prompt").unlink()


def test_a_new_user_is_not_told_of_a_change(sandbox, api):
    sandbox.commit(FILES)
    assert NOTICE not in messages_of_a_session(sandbox, "1") + messages_of_a_session(sandbox, "2")


def test_a_parallel_first_call_does_not_make_a_new_user_an_old_one(sandbox, api, monkeypatch):
    def count_after_another_call(*_):
        Disclosure(sandbox.storage, "prompt").note(PROMPT_VERSION)
        return 1

    monkeypatch.setattr(History, "count", count_after_another_call)
    assert NOTICE not in sandbox.prompt(REQUEST).message


def test_an_existing_user_is_told_once_when_a_model_is_used_and_somebody_reads_it(
    sandbox, api, upgraded
):
    assert NOTICE not in messages_of_a_session(sandbox, "local")
    sandbox.configure("")
    sandbox.attended = False
    assert NOTICE not in messages_of_a_session(sandbox, "unattended")
    sandbox.attended = True
    assert messages_of_a_session(sandbox, "first").count(NOTICE) == 1
    assert NOTICE not in messages_of_a_session(sandbox, "second")


def test_a_user_of_the_last_release_is_told_that_house_rules_go_whole(sandbox, api, upgraded):
    sandbox.configure("")
    (sandbox.storage / "disclosed-prompt").write_text("2\n")
    assert f"{NOTICE} (24,000)" in messages_of_a_session(sandbox, "first")
    assert NOTICE not in messages_of_a_session(sandbox, "second")


def test_that_codex_judges_is_told_once_to_a_run_and_once_to_a_person(sandbox):
    sandbox.commit(FILES)
    codex = CodexSender(sandbox)

    def is_told(originator):
        codex.session_id = str(uuid.uuid4())
        transcript = sandbox.root / f"{codex.session_id}.jsonl"
        about = {"id": codex.session_id, "originator": originator}
        transcript.write_text(json.dumps({"type": "session_meta", "payload": about}) + "\n")
        heard = codex.send(codex._prompt(REQUEST) | {"transcript_path": str(transcript)})
        return "Codex's own model" in heard.for_user

    assert not is_told("codex-tui")
    sandbox.put_on_path("codex", "/bin/false")
    told = [is_told(each) for each in ("codex_exec", "codex_exec", "codex-tui", "codex-tui")]
    assert told == [True, False, True, False]

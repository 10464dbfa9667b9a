import pytest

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
